"""What the journal knows of the project around it: its workflows' names, its files and its code."""
