"""Sensitivity, discovery potential and upper limits, from pseudo-experiments."""
