"""The data beside draws from its background, for the checks that the background describes it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import xlogy

from skysift.arrays import Bools, Floats, Ints
from skysift.background.batch import EventBatch
from skysift.sky.geometry import TURN

# Bands of declination and columns of RA: for compact sources, then for wide ones.
_GRID_SHAPES = (18, 36), (9, 8)
_MIN_SOURCE_RATIO, _MIN_SOURCE_LOG_LIKELIHOOD = 1.7, 5.0
_MAX_ITERATIONS = 20


@dataclass(frozen=True)
class Comparison:
    """One observed dataset, several drawn ones, and which events lie in a strong excess.

    Scrambling spreads a strong source into a ring, against which the data has a deficit. The
    checks therefore ignore the drawn directions of the events that ``in_excess`` marks.
    """

    observed: EventBatch
    drawn: EventBatch
    in_excess: Bools

    def take(self, event_indices: Ints) -> Self:
        observed, drawn = (batch.take(event_indices, 1) for batch in (self.observed, self.drawn))
        return type(self)(observed, drawn, self.in_excess[event_indices])

    @property
    def observed_directions(self) -> tuple[Floats, Floats]:
        return self.observed.ra_rad[0], self.observed.dec_rad[0]

    @property
    def reference_directions(self) -> tuple[Floats, Floats]:
        """The drawn directions of the events outside every excess, one draw after another."""
        kept = self.drawn.take(np.flatnonzero(~self.in_excess), 1)
        return kept.ra_rad.ravel(), kept.dec_rad.ravel()


def compute_log_likelihood_ratio(count: Floats, other_count: Floats, fraction: Floats) -> Floats:
    """The binomial log-likelihood ratio against ``count`` being ``fraction`` of the two counts."""
    total, fraction = np.maximum(count + other_count, 1e-9), np.clip(fraction, 1e-9, 1 - 1e-9)
    return xlogy(count, count / (total * fraction)) + xlogy(
        other_count, other_count / (total * (1 - fraction))
    )


def mark_excess_events(observed: EventBatch, drawn: EventBatch, keeps_declination: bool) -> Bools:
    """Which events lie in a cell far above the others: of its band, if draws keep declinations."""
    in_excess = np.zeros(observed.ra_rad.shape[1], bool)
    for shape in _GRID_SHAPES:
        cells = _get_cell_index(observed, *shape), _get_cell_index(drawn, *shape)
        counts, drawn_counts = (
            np.bincount(indices[:, ~in_excess].ravel(), minlength=np.prod(shape))
            for indices in cells
        )
        groups = shape[0] if keeps_declination else 1
        flagged = _mark_excess_cells(counts.reshape(groups, -1), drawn_counts.reshape(groups, -1))
        in_excess |= flagged.ravel()[cells[0][0]]
    return in_excess


def _mark_excess_cells(counts: Ints, drawn_counts: Ints) -> Bools:
    """Flag cells far above their row's ratio of counts, and repeat the fit without them."""
    flagged = np.zeros(counts.shape, bool)
    for _ in range(_MAX_ITERATIONS):
        row_counts, row_drawn = (
            np.sum(values * ~flagged, axis=1, keepdims=True) for values in (counts, drawn_counts)
        )
        scale = row_counts / np.maximum(row_drawn, 1)
        log_likelihood = compute_log_likelihood_ratio(counts, drawn_counts, scale / (1 + scale))
        excess = counts > _MIN_SOURCE_RATIO * scale * drawn_counts
        excess &= log_likelihood > _MIN_SOURCE_LOG_LIKELIHOOD
        if not (excess & ~flagged).any():
            break
        flagged |= excess
    return flagged


def _get_cell_index(batch: EventBatch, band_count: int, column_count: int) -> Ints:
    bands = ((batch.dec_rad / np.pi + 0.5) * band_count).astype(np.int32).clip(0, band_count - 1)
    columns = (batch.ra_rad * (column_count / TURN)).astype(np.int32).clip(0, column_count - 1)
    return bands * column_count + columns
