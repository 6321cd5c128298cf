"""The bias that a source causes by being part of its own background estimate."""

import numpy as np

from skysift.analysis.fit.feldman_cousins import convert_batch
from skysift.analysis.fit.objective import Objective
from skysift.likelihood.unbinned import to_gaussian_source
from skysift.models import SourceModel

_MAX_EVENTS, _SCRAMBLE_COUNT = 200, 300
# Without any signal-like event, that sum would not represent a source of the given strength.
_MIN_SUM = 0.3


def estimate_relative_bias(
    objective: Objective, model: SourceModel, count: float, seed: int
) -> float:
    """The fraction of a source's ``count`` events that the fit misses, to first order.

    A density estimated by scrambling is too high at event i by the fraction c_i = n <r_i>, where
    the mean is over scrambles. The best fit solves n = sum(p_i), with p_i the signal probabilities.
    That excess therefore lowers n by the fraction sum(c_i p_i (1 - p_i)) / sum(p_i^2).
    """
    ratio, source = objective.ratio, to_gaussian_source(model)
    if ratio.background.model is not None:
        return 0.0
    signal = count * objective.get_ratios(model)
    probabilities = signal / (signal + 1)
    variances = probabilities * (1 - probabilities)
    if not variances.any():
        return 0.0
    # A systematic sample of the events, in proportion to their variances.
    quantiles = (np.arange(_MAX_EVENTS) + 0.5) / _MAX_EVENTS * variances.sum()
    sampled = ratio.get_spatial_ratios(source).indices[np.cumsum(variances).searchsorted(quantiles)]
    indices, multiplicities = np.unique(sampled, return_counts=True)
    batch = ratio.background.draw(seed, range(_SCRAMBLE_COUNT), indices)
    events = convert_batch(ratio, batch, indices, np.ones(batch.ra_rad.shape, bool))
    spatial = ratio.compute_spatial_ratios(source, events)
    ratios = np.zeros(batch.ra_rad.shape)
    ratios.flat[spatial.indices] = ratio.apply_spectra(source, spatial, [model.spectral])[:, 0]
    excess = np.average(np.minimum(count * ratios.mean(axis=0), 1), weights=multiplicities)
    return min(float(excess * variances.sum() / max(np.sum(probabilities**2), _MIN_SUM)), 1.0)
