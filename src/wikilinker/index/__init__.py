"""The indexes that retrieve concepts by name and by context."""
