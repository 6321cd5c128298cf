"""The unbinned likelihood: density ratios, their compiled kernels, and fits."""
