import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm, poisson

from skysift.stats.power import PowerEstimator


def test_background_free_counting_experiment_crosses_at_2_3_events():
    counts = np.repeat(np.arange(12), 200)
    mean, error = PowerEstimator(counts).fit(counts > 0).find_crossing(0.9)
    assert mean == pytest.approx(np.log(10), rel=0.003)
    assert 0 < error < 0.05


def test_unreached_power_has_an_infinite_crossing():
    counts = np.arange(100)
    assert PowerEstimator(counts).fit(counts % 5 == 0).find_crossing(0.5) == (np.inf, np.inf)


@pytest.mark.parametrize(("midpoint", "level"), [(6, 0.5), (6, 0.9), (150, 0.5), (150, 0.9)])
def test_crossings_are_unbiased_and_errors_match_their_scatter(midpoint, level):
    def compute_pass_probability(n):
        return norm.cdf(n, midpoint, 0.35 * midpoint)

    n = np.arange(5 * midpoint + 50)
    true_mean = brentq(
        lambda mean: poisson.pmf(n, mean) @ compute_pass_probability(n) - level, 0.1, 3 * midpoint
    )
    rng = np.random.default_rng(1)
    results = []
    for _ in range(100):
        counts = rng.poisson(true_mean * rng.lognormal(0, 0.3, 300))
        results.append(
            PowerEstimator(counts)
            .fit(rng.random(300) < compute_pass_probability(counts))
            .find_crossing(level)
        )
    means, errors = np.transpose(results)
    assert means.mean() == pytest.approx(true_mean, rel=0.02)
    assert 0.75 < means.std() / errors.mean() < 1.25
