"""Energy as a mixture variable that needs no detector response."""

import numpy as np

from skysift.arrays import Floats
from skysift.events.table import Events

_MIN_BAND_EVENTS = 500
_MAX_BANDS = 100


def compute_hardness(events: Events) -> Floats:
    """-ln(the fraction of its sample with a higher energy) for each event; 0 with no energy.

    That is exponential with mean 1 for background, and with a larger mean for a harder power law.
    """
    hardness = np.zeros(len(events))
    if events.energy is None:
        return hardness
    for sample in range(len(events.samples)):
        indices = np.flatnonzero((events.sample == sample) & (events.energy > 0))
        values = np.log(events.energy[indices])
        if len(indices) and values.min() < values.max():
            values = _remove_declination_trend(values, events.dec_deg[indices])
            _, inverse, ties = np.unique(values, return_inverse=True, return_counts=True)
            higher = len(values) - np.cumsum(ties) + ties / 2
            hardness[indices] = -np.log(higher / len(values))[inverse]
    return hardness


def _remove_declination_trend(values: Floats, dec_deg: Floats) -> Floats:
    """Shift and scale, so that the median and the 90th centile are alike at all declinations."""
    band_count = min(len(values) // _MIN_BAND_EVENTS, _MAX_BANDS)
    if band_count < 2:
        return values
    band_size = len(values) // band_count
    banded = np.argsort(dec_deg)[: band_count * band_size].reshape(band_count, band_size)
    ranked, centres = np.sort(values[banded], axis=1), dec_deg[banded[:, band_size // 2]]
    median = ranked[:, band_size // 2]
    scale = np.maximum(ranked[:, band_size * 9 // 10] - median, 0.1 * values.std())
    return (values - np.interp(dec_deg, centres, median)) / np.interp(dec_deg, centres, scale)
