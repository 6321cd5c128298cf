"""A whole search: from events and settings, through stored trials, to a result."""
