"""What a task is, how one is found by name, and how one is called."""
