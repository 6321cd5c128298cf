"""The measurement of one source: best fit, intervals, contours and spectrum."""
