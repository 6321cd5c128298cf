"""Energy thresholds, which serve as further channels where there is no detector response."""

from collections.abc import Sequence

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.events.observables import require_energies
from skysift.events.table import Events
from skysift.methods.counting.thresholds import Thresholds

TOP_FRACTIONS = (0.1, 0.01)
# With fewer events nearly every trial's hot spot is a single event, and no tail can be fitted.
_MIN_EVENT_COUNT = 20
_EVENTS_PER_BAND, _MAX_BAND_COUNT = 300, 360


def select_above_thresholds(background: Background, thresholds: Sequence[float]) -> dict[str, Ints]:
    cuts = Thresholds(background, thresholds)
    return {cuts.format_channel(i): np.sort(cuts.select_events(i)) for i in range(len(cuts))}


def select_top_fractions(events: Events) -> dict[str, Ints]:
    """The top fractions in energy of each sample and declination band, by channel name.

    A detector's threshold can differ a thousandfold across the sky, so one cut for all would
    only select a part of the sky. Ties are cut by value, as a file's order may follow RA.
    """
    energy = require_energies(events, "energy_threshold")
    thresholds = np.empty((len(TOP_FRACTIONS), len(events)))
    for sample in np.unique(events.sample):
        members = np.flatnonzero(events.sample == sample)
        band_count = min(max(len(members) // _EVENTS_PER_BAND, 1), _MAX_BAND_COUNT)
        for band in _split_by_quantile(events.dec_deg[members], band_count):
            top_counts = np.rint(np.multiply(TOP_FRACTIONS, len(band))).astype(int)
            thresholds[:, members[band]] = np.sort(energy[members[band]])[-1 - top_counts, None]
    selections = (np.flatnonzero(energy > threshold) for threshold in thresholds)
    return {
        f"top {fraction:.0%} in energy": indices[: None if len(indices) >= _MIN_EVENT_COUNT else 0]
        for fraction, indices in zip(TOP_FRACTIONS, selections, strict=True)
    }


def _split_by_quantile(values: Floats, group_count: int) -> list[Ints]:
    order = np.argsort(values)
    ascending = values[order]
    starts = ascending.searchsorted(ascending[np.arange(group_count) * len(values) // group_count])
    return np.split(order, np.unique(starts)[1:])
