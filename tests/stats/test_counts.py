import numpy as np
import pytest
from scipy import special, stats

from skysift.stats.counts import (
    can_exceed_deviance,
    compute_binomial_neg_log_p,
    compute_deviance_threshold,
    compute_li_ma_sigma,
    compute_poisson_neg_log_p,
)


def generate_cases(count, max_total):
    rng = np.random.default_rng(count)
    for _ in range(count):
        total = np.ceil(max_total ** rng.random())
        expected = total * 10 ** rng.uniform(-5, 0)
        observed = np.rint(expected + rng.normal(1, 4) * (1 + np.sqrt(expected)))
        yield float(np.clip(observed, 0, total)), expected, total


def test_binomial_tail_matches_scipy():
    for count, expected, total in generate_cases(500, 3e6):
        reference = -stats.binom.logsf(count - 1, total, expected / total)
        neg_log_p = compute_binomial_neg_log_p(count, expected, total)
        assert min(neg_log_p, 600) == pytest.approx(min(reference, 600), 1e-6, 1e-12)


def test_poisson_tail_matches_scipy():
    for count, expected, _ in [*generate_cases(500, 1e6), (1e5, 1e5, 0), (1e5, 1e5 + 9, 0)]:
        reference = -stats.poisson.logsf(count - 1, expected)
        assert compute_poisson_neg_log_p(count, expected) == pytest.approx(reference, 1e-5, 1e-12)


@pytest.mark.parametrize(("count", "expected"), [(500.0, 0.1), (1e5, 5e4), (1e6, 3.0)])
def test_neg_log_p_is_accurate_where_p_underflows(count, expected):
    tail_counts = np.arange(count, count + 200)
    poisson = -special.logsumexp(stats.poisson.logpmf(tail_counts, expected))
    binomial = -special.logsumexp(stats.binom.logpmf(tail_counts, 3e6, expected / 3e6))
    assert compute_poisson_neg_log_p(count, expected) == pytest.approx(poisson, 1e-8)
    assert compute_binomial_neg_log_p(count, expected, 3e6) == pytest.approx(binomial, 1e-8)


def test_degenerate_counts_give_finite_values():
    assert (
        compute_binomial_neg_log_p(0.0, 0.0, 0.0) == compute_binomial_neg_log_p(5.0, 5.0, 5.0) == 0
    )
    assert compute_binomial_neg_log_p(4.0, 2.0, 4.0) == pytest.approx(4 * np.log(2))
    assert 20 < compute_binomial_neg_log_p(1.0, 0.0, 9.0) < np.inf
    assert 20 < compute_poisson_neg_log_p(1.0, 0.0) < np.inf


def test_p_is_one_when_expected_equals_total_within_rounding():
    for total in 3.0, 600.0, 13_283.0, 1e6:
        for steps in range(1, 20):
            expected = total - steps * np.spacing(total)
            assert compute_binomial_neg_log_p(total, expected, total) < 1e-6


def test_deviance_bound_never_rejects_a_more_significant_window():
    excesses = [case for case in generate_cases(2000, 1e5) if case[0] > case[1]]
    assert all(
        can_exceed_deviance(*case, compute_deviance_threshold(compute_binomial_neg_log_p(*case)))
        for case in excesses
    )
    assert not can_exceed_deviance(
        120.0, 100.0, 1e4, compute_deviance_threshold(compute_binomial_neg_log_p(140.0, 100.0, 1e4))
    )


@pytest.mark.parametrize(("on", "sign"), [(130, 1), (70, -1)])
def test_li_ma_sigma_matches_equation_17(on, sign):
    off, alpha = 1000, 0.1
    total = on + off
    terms = on * np.log((1 + alpha) / alpha * on / total) + off * np.log((1 + alpha) * off / total)
    sigma = compute_li_ma_sigma(on, total * alpha / (1 + alpha), total)
    assert sigma == pytest.approx(sign * np.sqrt(2 * terms))
