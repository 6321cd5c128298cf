"""Sky map files."""
