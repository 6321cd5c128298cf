import numpy as np
import pytest
from astropy.table import Table
from scipy.stats import binom

from skysift.stats.population import compute_population_neg_log_p


def test_binomial_p_matches_scipy():
    p = np.random.default_rng(0).random((20, 30)) ** 3
    expected = -binom.logsf(np.arange(30), 30, np.sort(p))
    assert compute_population_neg_log_p(-np.log(p)) == pytest.approx(expected, abs=1e-9)


def test_binomial_p_does_not_underflow():
    neg_log_p = compute_population_neg_log_p(np.array([900.0, 800.0, 0.0]))
    assert neg_log_p == pytest.approx([900 - np.log(3), 1600 - np.log(3), 0])


def test_published_p_values_give_three_sources(data):
    table = Table.read(next(data.glob("catalogs/icecube_2510.13403*")), format="ascii.csv")
    curve = compute_population_neg_log_p(table["neglog10_p_local"] * np.log(10)) / np.log(10)
    assert (curve.argmax() + 1, curve.max().round(2)) == (3, 4.88)
