import math

import pytest
from scipy.stats import norm

from skysift.stats.sigma import convert_p_to_sigma, convert_p_to_two_sided_sigma, convert_sigma_to_p


@pytest.mark.parametrize("p", [0.3, 0.05, 2.87e-7, 1e-200])
def test_conversions_match_scipy(p):
    assert convert_p_to_sigma(p) == pytest.approx(norm.isf(p))
    assert convert_p_to_two_sided_sigma(p) == pytest.approx(norm.isf(p / 2))
    assert convert_sigma_to_p(convert_p_to_sigma(p)) == pytest.approx(p, rel=1e-9, abs=0)


def test_sigma_is_finite_at_p_zero_and_one():
    assert convert_p_to_sigma(1) == convert_p_to_sigma(0.7) == convert_p_to_two_sided_sigma(1) == 0
    assert math.isfinite(convert_p_to_sigma(0))
