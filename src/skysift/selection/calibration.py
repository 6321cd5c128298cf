"""Convert a forest's error-class probabilities to angular errors with calibrated coverage."""

import numpy as np
from scipy.optimize import isotonic_regression

from skysift.arrays import Floats
from skysift.selection.directions import FAILED_DEG
from skysift.selection.metrics import compute_effective_count, compute_quantile

#: The paper's classes, 0.1, 0.2, 0.4 deg and so on, and two finer ones.
CLASS_EDGES_DEG = 0.1 * 2.0 ** np.arange(-2, 11)
#: The minimum fraction of a class's events whose true error is below its edge.
COVERAGE = 0.68
#: The median distance from the centre of a two-dimensional Gaussian, in widths per axis.
MEDIAN_IN_WIDTHS = float(np.sqrt(2 * np.log(2)))

_QUANTILE_LEVELS = {"median": 0.5, "coverage": COVERAGE}
_LOG_EDGES = np.log([CLASS_EDGES_DEG[0] / 4, *CLASS_EDGES_DEG, FAILED_DEG])
_EVENTS_PER_BIN, _MAX_BINS = 150, 60

#: The logarithms of a quantile of the error: as the forest predicts it, and as measured.
Curve = list[list[float]]


def calibrate(cdf: Floats, error_deg: Floats, weight: Floats) -> dict[str, Curve]:
    """Compare out-of-fold predictions with the true errors, in bins of the prediction."""
    bin_count = int(np.clip(compute_effective_count(weight) // _EVENTS_PER_BIN, 1, _MAX_BINS))
    log_error = np.log(np.maximum(error_deg, 1e-6))
    curves = {}
    for name, level in _QUANTILE_LEVELS.items():
        predicted = _invert_cdf(cdf, level)
        edges = [compute_quantile(predicted, weight, k / bin_count) for k in range(1, bin_count)]
        bin_index = np.searchsorted(edges, predicted)
        groups = [bin_index == k for k in np.unique(bin_index)]
        residual = log_error - predicted
        centres = np.array([compute_quantile(predicted[g], weight[g], 0.5) for g in groups])
        shifts = [compute_quantile(residual[g], weight[g], level) for g in groups]
        curves[name] = [centres.tolist(), isotonic_regression(centres + shifts).x.tolist()]
    return curves


def predict_errors_deg(cdf: Floats, curves: dict[str, Curve]) -> tuple[Floats, Floats]:
    """Each event's Gaussian width per axis, and the edge of its error class."""
    radii = {}
    for name, level in _QUANTILE_LEVELS.items():
        predicted, (centres, calibrated) = _invert_cdf(cdf, level), np.array(curves[name])
        shift = np.interp(predicted, centres, calibrated - centres)
        radii[name] = np.exp(predicted + shift).clip(max=FAILED_DEG)
    edges = np.append(CLASS_EDGES_DEG, FAILED_DEG).round(3)
    return radii["median"] / MEDIAN_IN_WIDTHS, edges[np.searchsorted(edges, radii["coverage"])]


def _invert_cdf(cdf: Floats, level: float) -> Floats:
    """The log error at which ``cdf``, given at the class edges, reaches ``level``."""
    cdf = np.pad(cdf, ((0, 0), (1, 1)), constant_values=((0, 0), (0, 1)))
    upper, events = (cdf >= level).argmax(axis=1), np.arange(len(cdf))
    low, high = cdf[events, upper - 1], cdf[events, upper]
    return _LOG_EDGES[upper - 1] + (level - low) / (high - low) * np.diff(_LOG_EDGES)[upper - 1]
