"""Fuzzing of our own parsers. `make fuzz` drives the targets with atheris; the tests drive them with a seed."""
