"""The compiled fits, against brute force."""

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar

from skysift import Dataset, Flare
from skysift.background.choose import make_background
from skysift.methods.flare.series import SCORE, START, STOP, compute_window_exposures
from skysift.trials.scorer import Scorer
from tests.methods.flare.flare_data import (
    POSITION,
    compute_acceptance,
    find_transit_mjd,
    is_live,
    list_live_intervals,
    simulate_flare_events,
)

EVENT_COUNT = 1500


def bind_channel(seed, flares, **settings):
    events = simulate_flare_events(np.random.default_rng(seed), EVENT_COUNT, flares)
    dataset = Dataset(events, good_time_intervals=list_live_intervals(False))
    scorer = Scorer(make_background(dataset), [Flare(at=POSITION, **settings)])
    bound = scorer.bound[0]
    channel = bound.searches[0].list_channels(scorer.background.observed(bound.needs), 0)[0]
    return channel, channel.gather(*np.radians(POSITION)), len(events)


def compute_reference_ts(ratios, event_count):
    def compute_deviance(n):
        far_term = (event_count - len(ratios)) * np.log1p(-n / event_count)
        return -2 * (np.log1p(n * (ratios - 1 / event_count)).sum() + far_term)

    return max(-minimize_scalar(compute_deviance, bounds=(0, 100)).fun, 0)


def draw_flares(seed):
    rng = np.random.default_rng(seed)
    return [(seed % 8, find_transit_mjd(55140), 10 ** rng.uniform(-4, 2))] * bool(seed % 8)


@pytest.mark.parametrize("settings", [{}, {"max_duration": 5}, {"min_duration": 20}], ids=str)
def test_box_matches_a_search_of_all_pairs(settings):
    for seed in range(8):
        channel, series, count = bind_channel(
            seed, draw_flares(seed), time_profile="box", **settings
        )
        tables, expected = channel.tables, 0
        for start in series.mjd:
            stops = np.unique(np.maximum(series.mjd, start + tables.min_duration))
            for stop in stops[stops <= start + tables.max_duration]:
                exposure = compute_window_exposures(tables, series, np.array([start, stop]))[0]
                exposure = max(exposure, tables.min_exposure)
                ratios = series.ratio[(series.mjd >= start) & (series.mjd <= stop)] / exposure
                expected = max(expected, compute_reference_ts(ratios, count) + 2 * np.log(exposure))
        fit = channel.fit(series)
        assert max(fit[SCORE], 0) == pytest.approx(expected, abs=0.05 if expected > 6 else 1)
        assert 0.999 * tables.min_duration <= fit[STOP] - fit[START] <= tables.max_duration


def compute_reference_gaussian_ts(parameters, channel, series, event_count):
    centre, sigma = parameters[0], np.exp(parameters[1])
    z = np.linspace(-6, 6, 2001)
    exposures = compute_window_exposures(channel.tables, series, centre + sigma * z)
    exposure = exposures @ np.exp(-0.5 * ((z[1:] + z[:-1]) / 2) ** 2)
    ratios = series.ratio * np.exp(-0.5 * ((series.mjd - centre) / sigma) ** 2) / exposure
    return compute_reference_ts(ratios, event_count) + 2 * np.log(exposure)


@pytest.mark.parametrize(
    ("start_mjd", "duration"), [(55140, 0.01), (55140, 20), (55080, 70), (55000, 30), (55000, 400)]
)
def test_gaussian_em_reaches_the_maximum(start_mjd, duration):
    start_mjd = find_transit_mjd(start_mjd)
    channel, *data = bind_channel(1, [(12, start_mjd, duration)], time_profile="gaussian")
    fit = channel.fit(data[0])
    fitted = fit[START : STOP + 1].mean(), np.log((fit[STOP] - fit[START]) / 2)
    assert compute_reference_gaussian_ts(fitted, channel, *data) == pytest.approx(
        fit[SCORE], abs=0.3
    )
    simplex = [start_mjd + duration / 2, np.log(duration / 3)] + np.diag([duration / 5, 0.3, 0])[
        :, :2
    ]
    optimum = minimize(
        lambda parameters: -compute_reference_gaussian_ts(parameters, channel, *data),
        simplex[2],
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "maxiter": 60},
    )
    assert fit[SCORE] == pytest.approx(-optimum.fun, abs=0.5)


def test_exposure_follows_gaps_and_the_hour_angle():
    channel, series, _ = bind_channel(0, [])
    grid = np.arange(55000, 55400, 0.001)
    rates = is_live(grid, False) * compute_acceptance(grid, *np.radians(POSITION))
    transit = find_transit_mjd(55200)
    for window in (55050, 55150), (transit - 0.05, transit + 0.05), (55105, 55125):
        expected = rates[(grid > window[0]) & (grid < window[1])].sum() / rates.sum()
        exposure = compute_window_exposures(channel.tables, series, np.array(window, float))
        assert exposure[0] == pytest.approx(expected, rel=0.25)
    below_horizon = np.array([transit + 0.48, transit + 0.52])
    assert compute_window_exposures(channel.tables, series, below_horizon)[0] < 0.1 * 0.04 / 360
