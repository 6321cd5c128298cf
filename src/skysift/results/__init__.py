"""The typed results of a search and of a sensitivity study."""
