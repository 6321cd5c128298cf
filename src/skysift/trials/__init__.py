"""Compute the test statistics of background-only pseudo-experiments, and store them."""
