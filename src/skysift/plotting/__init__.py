"""Figures and HTML reports, for every kind of result."""
