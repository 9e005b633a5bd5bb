"""A plugin for an imaginary service, which adds one of each thing that a plugin can."""
