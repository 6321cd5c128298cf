"""Find a range of declination where an exposure or map expects more events than the data has.

A wrong exposure shows as a deficit at every RA. A source is an excess, and diffuse emission
varies with RA as much as with declination, so neither counts.
"""

from dataclasses import dataclass

import numpy as np

from skysift.arrays import Floats
from skysift.background.reference import Comparison, compute_log_likelihood_ratio
from skysift.sky.geometry import TURN

_BANDS, _SECTORS = 24, 8
# A source at a pole fills whole bands, so the bands with the largest excess may be ignored.
_MAX_EXCESS_BANDS = 6
_MIN_LOG_LIKELIHOOD = 10.0


@dataclass(frozen=True)
class Deficit:
    dec_low_deg: float
    dec_high_deg: float
    observed_count: int
    expected_count: float
    log_likelihood_ratio: float


def find_declination_deficit(comparison: Comparison) -> Deficit | None:
    """The most significant deficit relative to the rest of the sky, if any is significant."""
    observed = comparison.observed_directions
    drawn = comparison.drawn.ra_rad.ravel(), comparison.drawn.dec_rad.ravel()
    inner_edges = np.unique(np.quantile(drawn[1], np.arange(1, _BANDS) / _BANDS)) + 1e-9
    counts, drawn_counts = (
        _count_in_cells(*directions, inner_edges) for directions in (observed, drawn)
    )
    excess_ra, excess_dec = (values[comparison.in_excess] for values in observed)
    usable = _count_in_cells(excess_ra, excess_dec, inner_edges) == 0
    usable &= ~_mark_excess_bands(counts * usable, drawn_counts * usable)[:, None]
    counts, drawn_counts = counts * usable, drawn_counts * usable

    first, stop = np.triu_indices(len(counts) + 1, 1)
    inside, drawn_inside = (_sum_ranges(values, first, stop) for values in (counts, drawn_counts))
    outside, drawn_outside = counts.sum(0) - inside, drawn_counts.sum(0) - drawn_inside
    totals = inside.sum(1), outside.sum(1), drawn_inside.sum(1), drawn_outside.sum(1)
    scale = counts.sum() / max(drawn_counts.sum(), 1)
    log_likelihood = compute_log_likelihood_ratio(totals[0], totals[2], scale / (1 + scale))
    log_likelihood += compute_log_likelihood_ratio(totals[1], totals[3], scale / (1 + scale))
    expected = totals[2] * totals[1] / np.maximum(totals[3], 1)
    dispersion = _compute_dispersion(inside, drawn_inside)
    dispersion += _compute_dispersion(outside, drawn_outside)
    log_likelihood *= (totals[0] < expected) / np.maximum(dispersion / 2, 1)
    best = int(log_likelihood.argmax())
    if log_likelihood[best] < _MIN_LOG_LIKELIHOOD:
        return None
    edges_deg = np.degrees([drawn[1].min(), *inner_edges, drawn[1].max()])
    limits_deg = edges_deg[first[best]], edges_deg[stop[best]]
    return Deficit(*limits_deg, int(totals[0][best]), expected[best], log_likelihood[best])


def _count_in_cells(ra_rad: Floats, dec_rad: Floats, inner_edges: Floats) -> Floats:
    sectors = (ra_rad * (_SECTORS / TURN)).astype(np.int64) % _SECTORS
    cells = np.searchsorted(inner_edges, dec_rad) * _SECTORS + sectors
    return np.bincount(cells, minlength=(len(inner_edges) + 1) * _SECTORS).reshape(-1, _SECTORS)


def _mark_excess_bands(counts: Floats, drawn_counts: Floats) -> Floats:
    counts, drawn_counts = counts.sum(axis=1), drawn_counts.sum(axis=1)
    ratios = counts / np.maximum(drawn_counts, 1)
    expected = np.median(ratios) * drawn_counts
    is_largest = ratios >= np.sort(ratios)[-min(_MAX_EXCESS_BANDS, len(ratios))]
    return is_largest & (counts > expected + 2 * np.sqrt(expected))


def _sum_ranges(counts: Floats, first: Floats, stop: Floats) -> Floats:
    cumulative = np.pad(np.cumsum(counts, axis=0), ((1, 0), (0, 0)))
    return cumulative[stop] - cumulative[first]


def _compute_dispersion(counts: Floats, drawn_counts: Floats) -> Floats:
    """Each row's chi-squared per degree of freedom for one ratio of counts in all its sectors."""
    totals = counts + drawn_counts
    fraction = counts.sum(1, keepdims=True) / np.maximum(totals.sum(1, keepdims=True), 1)
    chi_squared = 2 * compute_log_likelihood_ratio(counts, drawn_counts, fraction).sum(axis=1)
    return chi_squared / np.maximum(np.count_nonzero(totals, axis=1) - 1, 1)
