"""Choose between a time shuffle and uniform RA for one sample."""

import numpy as np

from skysift.arrays import Floats
from skysift.background.keyed import derive_subkeys
from skysift.background.rounding import Rounding
from skysift.background.sampler import UniformRA
from skysift.background.streams import Stream, derive_key
from skysift.errors import BackgroundError
from skysift.events.table import Events
from skysift.option_names import format_option
from skysift.sky.geometry import TURN, compute_earth_rotation_rad

_SIDEREAL_BINS, _MIN_OCCUPIED_BINS = 72, 10
_MAX_SHORT_LIST = 7
_MAX_EVENTS_EXAMINED = 2000
# At this value, an exposure that varies by 50% with RA shifts a first harmonic by 0.6 sigma.
_MAX_RA_VARIANCE_SUM = 3.0


def choose_scramble(events: Events, name: str, requested: str | None) -> tuple[bool, str]:
    """Whether to shuffle the times of one sample, and the reason.

    The choice depends only on the times, the declinations and the mask, which scrambling keeps.
    """
    uniform_ra = format_option("scramble", "ra")
    if requested == "ra":
        return False, "as asked"
    if events.mjd is None or not events.has("mjd"):
        if requested == "time":
            raise BackgroundError(f"{name} has no times to shuffle: use {uniform_ra}")
        return False, "it has no times"
    if requested is None and _is_small_cut_out(events):
        return False, "the allowed region is too narrow for uneven uptime to matter"
    span_days, bin_count = float(np.ptp(events.mjd)), _count_sidereal_bins(events.mjd)
    if len(events) == 1 or (len(events) <= _MAX_SHORT_LIST and span_days > 1):
        return requested == "time", "as asked" if requested else "it has too few times to shuffle"
    min_bin_count = _MIN_OCCUPIED_BINS if span_days <= 1 else len(events) / 2
    if bin_count >= min(min_bin_count, _MIN_OCCUPIED_BINS):
        return True, "which keeps uneven uptime"
    raise BackgroundError(
        f"{name} is a run of {_format_duration(span_days)}, whose times cover at most "
        f"{bin_count * 360 // _SIDEREAL_BINS} deg of sidereal time, so a time shuffle would leave "
        "a source in every trial: give the run's exposure with "
        f"{format_option('background_map', 'FILE')}, or use {uniform_ra} if "
        "that exposure is uniform in RA"
    )


def _is_small_cut_out(events: Events) -> bool:
    """Whether no gradient of the exposure across the allowed range of RA could be detected."""
    if events.allowed is None or not events.allowed.varies_with_ra:
        return False
    keys = derive_subkeys(derive_key(3, Stream.EXPECTATION), np.arange(8))
    indices = np.arange(0, len(events), 1 + len(events) // _MAX_EVENTS_EXAMINED)
    ra_rad = UniformRA(events, Rounding()).draw(keys, indices).ra_rad
    circular_variance = np.mean(1 - np.cos(np.diff(ra_rad, axis=0)))
    return bool(len(events) * circular_variance < _MAX_RA_VARIANCE_SUM)


def _count_sidereal_bins(mjd: Floats) -> int:
    bins = (compute_earth_rotation_rad(mjd) * (_SIDEREAL_BINS / TURN)).astype(int)
    return int(np.count_nonzero(np.bincount(bins)))


def _format_duration(days: float) -> str:
    for unit, unit_days in ("days", 1), ("hours", 1 / 24), ("minutes", 1 / 1440):
        if days >= unit_days:
            return f"{round(days / unit_days, 1):g} {unit}"
    return f"{days * 86400:.2g} seconds"
