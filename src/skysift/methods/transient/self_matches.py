"""Find the events that are a catalogue's own alerts."""

from dataclasses import replace

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.events.bursts import Bursts
from skysift.events.table import Events
from skysift.option_names import format_option
from skysift.response.livetime import SECONDS_PER_DAY
from skysift.sky.geometry import compute_separation_rad

# Releases of one event differ by truncation to seconds or by a leap second, and by a refit.
_TOLERANCE_S, _MAX_SEPARATION_DEG, _MAX_SEPARATION_WIDTHS = 1.5, 10.0, 3.0
# With this agreement in time or in direction, a matching row is a copy of the event.
_COPY_TOLERANCE_S, _COPY_SEPARATION_DEG = 1e-3, 0.01
_MIN_TYPICAL_MATCHES = 3


def find_self_matches(
    events: Events, variances: Floats, bursts: Bursts, tolerance_s: float | None, step_days: float
) -> tuple[Ints, list[str]]:
    """The indices of the events to leave out of data and trials, and notes on them.

    ``step_days`` is the rounding of the events' times. ``bursts`` are those in the live time.
    """
    if tolerance_s == 0:
        return np.empty(0, np.int64), []
    margin_days = (tolerance_s or _TOLERANCE_S) / SECONDS_PER_DAY + step_days
    matches, copies = _match_events(events, variances, bursts, margin_days)
    shifted = replace(bursts, mjd=bursts.mjd + 10 * margin_days)
    chance_count = len(_match_events(events, variances, shifted, margin_days)[0])
    is_typical = len(matches) - chance_count >= max(_MIN_TYPICAL_MATCHES, len(bursts.mjd) / 2)
    removed = matches if tolerance_s or bursts.has_event_ids or is_typical else copies
    notes = []
    if removed:
        notes.append(
            f"{len(removed):,} of {len(bursts.mjd):,} alerts are events of the sample, which were "
            f"left out ({format_option('self_match', 0)} keeps them)."
        )
    if counted := [bursts.names[burst] for burst in matches.keys() - removed.keys()]:
        notes.append(
            f"An event within {_TOLERANCE_S:g} s of {', '.join(sorted(counted)[:10])} was counted. "
            f"If it is the alert itself, give {format_option('self_match', _TOLERANCE_S)}."
        )
    return np.array(list(removed.values()), np.int64), notes


def _match_events(
    events: Events, variances: Floats, bursts: Bursts, margin_days: float
) -> tuple[dict[int, int], dict[int, int]]:
    """By burst: the nearby event that is closest in time, and those that are surely copies."""
    assert events.mjd is not None
    order = np.argsort(events.mjd, kind="stable")
    bounds = events.mjd[order].searchsorted([bursts.mjd - margin_days, bursts.mjd + margin_days])
    matches, copies = {}, {}
    for burst in np.flatnonzero(bounds[1] > bounds[0]).tolist():
        indices = order[bounds[0, burst] : bounds[1, burst]]
        directions = np.radians([events.ra_deg[indices], events.dec_deg[indices]])
        centre = np.radians([bursts.ra_deg[burst], bursts.dec_deg[burst]])
        separations_deg = np.degrees(compute_separation_rad(*directions, *centre))
        widths_deg = np.hypot(np.degrees(np.sqrt(variances[indices])), bursts.error_deg[burst])
        is_near = separations_deg < _MAX_SEPARATION_DEG + _MAX_SEPARATION_WIDTHS * widths_deg
        delays_s = np.abs(events.mjd[indices] - bursts.mjd[burst]) * SECONDS_PER_DAY
        if is_near.any():
            best = np.lexsort((separations_deg, delays_s, ~is_near))[0]
            matches[burst] = int(indices[best])
            is_simultaneous = delays_s[best] < _COPY_TOLERANCE_S and is_near.sum() == 1
            if is_simultaneous or separations_deg[best] < _COPY_SEPARATION_DEG:
                copies[burst] = matches[burst]
    return matches, copies
