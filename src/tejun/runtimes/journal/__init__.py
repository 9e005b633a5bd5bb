"""The SQLite journal: runs are written as they go, read by `Store`, and resumed by replay."""
