"""The built-in tasks: one module per family, imported on first use and written on the public API."""
