"""What triggers and requests remember between runs."""
