"""The local runtime with a journal: runs are written as they go, and resumed by replay."""
