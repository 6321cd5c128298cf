"""Find events that are listed more than once, which would be detected as clusters."""
