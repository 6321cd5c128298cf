"""A test in RA that discards a trial's distant events before they are indexed.

A point spread with tails widens the band of declination that fixed points need. With few points,
indexing the whole band would take most of a trial.
"""

from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats
from skysift.jit import kernel
from skysift.likelihood.neighbours import StaticEventData
from skysift.sky.geometry import TURN

_BIN_COUNT = 1024


class Preselection(NamedTuple):
    """Both arrays are empty to keep every event."""

    #: For each bin of RA, a lower bound on the difference in RA to the nearest point.
    min_offset_rad: Floats
    #: For each column of a batch, the largest difference in RA that the event's kernel spans.
    max_offset_rad: Floats


KEEP_ALL = Preselection(np.empty(0), np.empty(0))


def make_preselection(target_ra_rad: Floats, dec_rad: Floats, chord: Floats) -> Preselection:
    """For events whose declinations trials keep, and whose kernels end at these chord lengths."""
    step_rad = TURN / _BIN_COUNT
    targets = np.unique(target_ra_rad % TURN // step_rad)
    steps = np.abs(np.arange(_BIN_COUNT + 1)[:, None] - targets)
    min_steps = np.minimum(steps, _BIN_COUNT - steps).min(axis=1) - 1
    radius_rad = 2 * np.arcsin(np.minimum(chord / 2, 1))
    half_width_rad = np.arcsin(np.minimum(np.sin(radius_rad) / np.cos(dec_rad), 1))
    covers_pole = np.abs(dec_rad) + radius_rad >= np.pi / 2
    return Preselection(min_steps * step_rad, np.where(covers_pole, np.pi, half_width_rad))


@kernel
def preselect_events(
    static: StaticEventData, preselection: Preselection, ra_rad: Floats
) -> StaticEventData:
    """The events of one trial that pass."""
    min_offset, max_offset = preselection
    if not len(min_offset):
        return static
    rows, count, indexed_count = np.empty(len(static.columns) + 1, np.uint64), 0, 0
    for i in range(len(static.columns)):
        column = np.uint64(static.columns[i])
        ra_bin = min(np.uint32(ra_rad[column] * (_BIN_COUNT / TURN)), np.uint32(_BIN_COUNT))
        rows[count] = i
        count += min_offset[ra_bin] <= max_offset[column]
        indexed_count = count if i < static.indexed_count else indexed_count
    rows = rows[:count]
    return StaticEventData(
        static.columns[rows],
        static.variance[rows],
        static.psf_class[rows],
        indexed_count,
        static.max_indexed_variance,
        static.density_level,
        static.category[rows],
        static.category_by_dec,
    )
