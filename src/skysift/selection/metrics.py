"""Weighted fractions and quantiles, and the split into training and test sets."""

from typing import Any

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.errors import ConfigurationError
from skysift.option_names import format_option

TEST_FRACTION = 0.2
#: With fewer events than this, a model is refitted on all of them after its evaluation.
REFIT_BELOW_EVENTS = 50_000
#: A measured value and its standard error, under the keys "value" and "error".
Measurement = dict[str, Any]


def make_rng(seed: int) -> np.random.Generator:
    if seed < 0:
        raise ConfigurationError(f"{format_option('seed')} must be 0 or more, not {seed}")
    return np.random.default_rng(seed)


def draw_test_mask(rng: np.random.Generator, group: Ints | Bools) -> Bools:
    """Select a random test set, stratified by ``group``."""
    is_test = np.zeros(len(group), bool)
    is_test[np.lexsort((rng.random(len(group)), group))[:: round(1 / TEST_FRACTION)]] = True
    return is_test


def compute_effective_count(weight: Floats) -> float:
    return float(weight.sum() ** 2 / (weight**2).sum()) if weight.any() else 0.0


def estimate_fraction(passed: Bools, weight: Floats) -> Measurement:
    """A weighted fraction. Its error includes one pseudo-count each way, so it is never 0."""
    fraction = float(np.average(passed, weights=weight))
    count = compute_effective_count(weight)
    variance = np.sum((weight * (passed - fraction)) ** 2) / weight.sum() ** 2
    error = np.sqrt(variance + ((1 - 2 * fraction) / (count + 2)) ** 2)
    return {"value": fraction, "error": float(error), "events": len(passed)}


def estimate_pass_ratio(mask: Bools, other: Bools, weight: Floats) -> Measurement | None:
    """The ratio of the weights that pass two selections. None if either selection is empty."""
    if not (mask.any() and other.any()):
        return None
    first, second = weight[mask].sum(), weight[other].sum()
    relative = np.sqrt(np.sum((weight * (mask / first - other / second)) ** 2))
    return {"value": float(first / second), "error": float(first / second * relative)}


def compute_quantile(values: Floats, weight: Floats, fraction: float) -> float:
    return float(np.quantile(values, fraction, weights=weight, method="inverted_cdf"))


def bin_energies(energy: Floats) -> list[tuple[float, float, Bools]]:
    """The edges and the event mask of each half decade with at least ten events."""
    known = np.isfinite(energy) & (energy > 0)
    step = np.floor(2 * np.log10(np.where(known, energy, 1.0)))
    steps, counts = np.unique(step[known], return_counts=True)
    return [
        (10 ** (k / 2), 10 ** ((k + 1) / 2), known & (step == k))
        for k in steps[counts >= 10].tolist()
    ]
