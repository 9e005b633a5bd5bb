"""What a workflow means: the interpreter, and the narrow door through which it reaches a runtime."""
