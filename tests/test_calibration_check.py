"""The calibration check itself: it can fail at every level, and a wrong background fails it."""

from functools import partial

import numpy as np
import pytest

from skysift.background.background import Background
from skysift.methods.cone import Cone
from tests.calibration import (
    ALPHAS,
    assert_calibrated,
    compute_uniform_ra_p_values,
    find_failed_levels,
    simulate_ground_events,
    simulate_p_values,
)
from validation.calibration import find_problems

UNIFORM_P = np.tile(np.arange(1, 101) / 100, 10)


@pytest.mark.parametrize(("alpha", "rate"), [(0.01, 0.025), (0.05, 0.08), (0.5, 0.56)])
def test_levels_fail_independently(alpha, rate):
    p = UNIFORM_P.copy()
    p[(p > alpha) & (p <= rate + 0.005)] = alpha
    assert find_failed_levels(UNIFORM_P, 99) == ()
    assert find_failed_levels(p, 99) == (alpha,)


@pytest.mark.parametrize(("dataset_count", "trials"), [(1000, 19), (1000, 98), (9, 99)])
def test_sample_size_that_cannot_fail_is_rejected(dataset_count, trials):
    with pytest.raises(ValueError, match="cannot"):
        find_failed_levels(UNIFORM_P[:dataset_count], trials)


def test_nonuniform_uptime_requires_the_time_shuffle():
    methods, simulate_events = (
        [Cone(at=(90, -35), radius=40)],
        partial(simulate_ground_events, count=150, uneven=0.8),
    )
    assert find_failed_levels(simulate_p_values(methods, simulate_events, 30)[:, 0], 99) == ()
    assert (
        find_failed_levels(compute_uniform_ra_p_values(methods, simulate_events, 30)[:, 0], 99)
        == ALPHAS
    )


def test_background_with_too_little_variance_fails(monkeypatch):
    """Trials that are all one dataset give p = 0.01 to half of the datasets."""
    draw = Background.draw

    def draw_first_trial(self, seed, trials, *arguments, **keywords):
        return draw(self, seed, np.zeros_like(trials), *arguments, **keywords)

    monkeypatch.setattr(Background, "draw", draw_first_trial)
    with pytest.raises(AssertionError, match="too many false alarms"):
        assert_calibrated(
            [Cone(radius=10)], partial(simulate_ground_events, count=150, timed=False), 15
        )


def test_method_without_power_fails():
    never_observed = Cone(at=(40, 80), radius=1)
    with pytest.raises(AssertionError, match="a wrong background passes"):
        assert_calibrated(
            [never_observed], partial(simulate_ground_events, count=50, timed=False), 12
        )


def test_validation_reports_both_kinds_of_failure():
    uniform, overstated = UNIFORM_P[:, None], UNIFORM_P[:, None] ** 2
    assert not list(find_problems({"ra": uniform, "wrong": overstated}, 99))
    assert len(list(find_problems({"ra": overstated, "wrong": uniform}, 99))) == 2
