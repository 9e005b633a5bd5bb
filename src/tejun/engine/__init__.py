"""What a workflow means: the interpreter, and the interface that it asks of a runtime."""
