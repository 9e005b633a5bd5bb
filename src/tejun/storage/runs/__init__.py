"""The rows of a run: its attempts, steps and tool calls, and how they are ended or removed."""
