"""The table of events, and how files become one."""
