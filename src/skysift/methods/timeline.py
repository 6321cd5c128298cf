"""A candidate's events against time, as JSON values for its details and its figure."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skysift.arrays import Floats

#: A method gives only its best candidates a timeline, which bounds the size of result.json.
MAX_TIMELINES = 20
_MAX_EVENTS, _BIN_COUNT = 300, 200
# The close-up spans this many durations, and is omitted if that is over half the dataset.
_CLOSE_UP_DURATIONS = 3


def make_timeline(
    mjd: Floats,
    weights: Floats,
    window_mjd: tuple[float, float],
    span_mjd: tuple[float, float],
    compute_live_days: Callable[[Floats], Floats],
) -> dict[str, Any]:
    """The value of a candidate's ``details["timeline"]``, which `Result.plot_timeline` draws.

    ``weights`` are the events' time-integrated signal-to-background ratios, and ``span_mjd`` the
    first and last time of the dataset. ``compute_live_days`` gives the cumulative live time.
    """
    start, stop = window_mjd
    margin = (_CLOSE_UP_DURATIONS - 1) / 2 * (stop - start)
    ranges = [(min(span_mjd[0], start), max(span_mjd[1], stop))]
    if 0 < _CLOSE_UP_DURATIONS * (stop - start) < (span_mjd[1] - span_mjd[0]) / 2:
        ranges.append((start - margin, stop + margin))
    panels = []
    for low, high in ranges:
        indices = np.flatnonzero((mjd >= low) & (mjd <= high) & (weights > 0))
        indices = indices[np.argsort(-weights[indices], kind="stable")[:_MAX_EVENTS]]
        edges = np.linspace(low, high, _BIN_COUNT + 1)
        live_fraction = np.diff(compute_live_days(edges)) / max((high - low) / _BIN_COUNT, 1e-12)
        panels.append(
            {
                "range_mjd": [float(low), float(high)],
                "mjd": mjd[indices].tolist(),
                "weight": [float(f"{weight:.4g}") for weight in weights[indices]],
                "live_fraction": live_fraction.clip(0, 1).round(3).tolist(),
            }
        )
    return {"panels": panels}
