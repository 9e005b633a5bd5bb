"""The places where the interpreter runs, and what they have in common."""
