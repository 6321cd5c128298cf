"""The expected count of each ring, and which rings are counted exactly."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.methods.multiscale.exact import build_ring_tables, compute_row_means, find_true_runs
from skysift.methods.multiscale.poisson import LOW_MEAN, MIN_MEAN
from skysift.methods.multiscale.rings import RingTransform
from skysift.sky.harmonics import analyse_cells, analyse_points
from skysift.sky.raster import FINE_COLUMNS, ROW_EDGES_RAD, ROWS, expand_columns, get_row_index

# Ringing dominates where a ring expects less than this fraction of adjacent scales' maximum.
_RINGING_FRACTION, _ADJACENT_SCALES = 0.1, 7
_SEGMENT_RAD = np.radians(2.5)


@dataclass(frozen=True)
class RowExpectation:
    #: One over the square root of the mean, as (segment of the row, scale).
    inv_sigma: Floats
    #: The runs of scales that are counted exactly.
    exact_runs: Ints


def compute_row_expectations(
    background: Background, transform: RingTransform, all_exact: bool
) -> list[RowExpectation]:
    dec_rad, weights, varying = _compute_mean_density(background)
    lmax, grid = transform.lmax, transform.grid
    coefficients = analyse_points(np.zeros(len(dec_rad)), dec_rad, weights, lmax)
    # The first lmax + 1 coefficients, with m = 0, are all that is left after a mean over RA.
    coefficients[lmax + 1 :] = 0 if varying is None else analyse_cells(varying, lmax)[lmax + 1 :]
    cos_edges, _ = build_ring_tables(transform.scales)
    # Uneven uptime changes the mean so slowly that several points can share it. Masks do not.
    is_smooth = background.density().counts().shape[1] < FINE_COLUMNS
    stride = max(1, round(_SEGMENT_RAD / grid.spacing_rad)) if is_smooth else 1
    rows = {}
    for row, counts, indices in transform.iter_counts(coefficients):
        segments = 1 if varying is None else -(-len(indices) // stride)
        middles = ((np.arange(segments) + 0.5) * len(indices) / segments).astype(int)
        means = np.maximum(counts[indices[middles], : transform.scales], 0)
        row_mean = means.mean(axis=0)
        ringing = _RINGING_FRACTION * maximum_filter1d(row_mean, _ADJACENT_SCALES) + 1e-30
        exact = (row_mean < np.maximum(LOW_MEAN, ringing)) | all_exact
        runs = find_true_runs(exact)
        true_mean = compute_row_means(dec_rad, weights, grid.row_dec_rad[row], runs, cos_edges)
        # Exact rings take their mean along the row exactly, and only its variation from harmonics.
        variation = (means[:, exact] + ringing[exact]) / (row_mean + ringing)[exact]
        # Behind a mask, ringing must not be divided by a mean that is nearly zero.
        np.maximum(means, np.maximum(ringing, LOW_MEAN), out=means)
        means[:, exact] = np.maximum(true_mean[exact] * variation, MIN_MEAN)
        rows[row] = RowExpectation(np.ascontiguousarray(1 / np.sqrt(means)), runs)
    return [rows[row] for row in range(len(rows))]


def _compute_mean_density(background: Background) -> tuple[Floats, Floats, Floats | None]:
    """Sorted declinations with their weights, and counts in cells if they vary with RA."""
    counts = background.density().counts()
    by_row = counts.sum(axis=1)
    if background.model is None:
        # Scrambles keep these declinations, so their mean is not the smoothed density.
        dec_rad, weights = np.unique(background.observed().dec_rad, return_counts=True)
        kept = np.bincount(get_row_index(dec_rad), weights, ROWS)
        counts = counts * (kept / np.maximum(by_row, 1e-30))[:, None]
    else:
        dec_rad = np.linspace(ROW_EDGES_RAD[0], ROW_EDGES_RAD[-1], 4 * ROWS + 1)[1::2]
        weights = np.repeat(by_row / 2, 2)
    columns = counts.shape[1]
    varying = (
        expand_columns(counts, FINE_COLUMNS) * (columns / FINE_COLUMNS) if columns > 1 else None
    )
    return np.ascontiguousarray(dec_rad), weights.astype(float), varying
