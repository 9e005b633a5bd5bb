"""Which texts are secrets, and how they are found and masked wherever they turn up."""
