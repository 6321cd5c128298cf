"""P-values, null distributions and tail fits, on plain arrays of test statistics."""
