"""The threshold of both segmentations (figure 11 of the paper)."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from skysift.arrays import Floats

BINS = 100
_SMEARING_BINS = 5.8


def compute_thresholds(histograms: Floats, medians: Floats, third_largest: Floats) -> Floats:
    """Where the line through each smeared histogram's peak and half height reaches zero.

    A histogram is a row of `BINS` counts, of the values from the median to the third largest.
    """
    curves = gaussian_filter1d(histograms.astype(float), _SMEARING_BINS, mode="reflect")
    rows, peak = np.arange(len(curves)), curves.argmax(axis=1)
    half = curves[rows, peak] / 2
    fallen = (curves <= half[:, None]) & (np.arange(BINS) > peak[:, None])
    after = np.where(fallen.any(axis=1), fallen.argmax(axis=1), BINS - 1)
    above, below = curves[rows, after - 1], curves[rows, after]
    crossing = after - np.clip((half - below) / np.maximum(above - below, 1e-300), 0, 1)
    return medians + (2 * crossing - peak + 0.5) * (third_largest - medians) / BINS


def compute_threshold(values: Floats) -> float:
    middle = len(values) // 2
    upper = np.partition(values, middle)[middle:]
    median, third = upper[:1], np.partition(upper, -3)[-3:-2]
    if third[0] <= median[0]:
        return float(median[0])
    histogram, _ = np.histogram(values, BINS, (median[0], third[0]))
    return float(compute_thresholds(histogram[None], median, third)[0])
