"""Text tables as they are published, parsed in blocks by NumPy."""
