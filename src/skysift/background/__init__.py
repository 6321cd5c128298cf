"""Background-only trials and their expected density."""
