"""Background-only datasets simulated independently of the package, and the calibration check."""

from dataclasses import replace

import numpy as np
from scipy.stats import binom, kstest

from skysift import Events, UserError, read_events
from skysift.background.choose import make_background
from skysift.stats.significance import assess
from skysift.trials.scorer import Scorer

LATITUDE_DEG, MAX_ZENITH_DEG = -35.2, 70
EXPOSURE = f"latitude={LATITUDE_DEG},max_zenith={MAX_ZENITH_DEG}"
ALPHAS = (0.01, 0.05, 0.5)
#: The probability that a calibrated p-value fails at one level: three sigma.
FALSE_FAILURE_RATE = 0.00135
#: The fewest trials whose smallest p-value, 1 / (trials + 1), reaches every level of ALPHAS.
MIN_TRIALS = 99
#: Where the exposure of the control datasets peaks. Fixed-point tests include a point near it.
CONTROL_RA_DEG = 40


def _make_events(rng, ra_deg, dec_deg, mjd, step_deg):
    if step_deg:
        ra_deg, dec_deg = (
            np.round(np.round(x / step_deg) * step_deg, 6) for x in (ra_deg, dec_deg)
        )
    energy, error_deg = 1 + rng.pareto(2.0, len(ra_deg)), rng.uniform(1, 3, len(ra_deg))
    return Events(ra_deg % 360, dec_deg, mjd, energy, error_deg)


def simulate_ground_events(rng, count, uneven=0.0, step_deg=0.0, timed=True):
    """A flat array's events. Its uptime varies with sidereal time with amplitude ``uneven``."""
    mjd = rng.uniform(55000, 55400, 8 * count)
    sidereal = np.radians(280.46061837 + 360.98564736629 * (mjd - 51544.5))
    live_indices = np.flatnonzero(rng.uniform(0, 2, len(mjd)) < 1 + uneven * np.sin(sidereal))[
        :count
    ]
    zenith = np.arcsin(np.sin(np.radians(MAX_ZENITH_DEG)) * np.sqrt(rng.random(count)))
    azimuth, latitude = rng.uniform(0, 2 * np.pi, count), np.radians(LATITUDE_DEG)
    north, east = np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth)
    dec = np.arcsin(np.sin(latitude) * np.cos(zenith) + np.cos(latitude) * north)
    hour = np.arctan2(-east, np.cos(latitude) * np.cos(zenith) - np.sin(latitude) * north)
    ra_deg = np.degrees(sidereal[live_indices] - hour) % 360
    return _make_events(
        rng, ra_deg, np.degrees(dec), mjd[live_indices] if timed else None, step_deg
    )


def compute_satellite_exposure(ra_rad, dec_rad):
    return (1 + 0.8 * np.cos(dec_rad) * np.sin(ra_rad)) / 1.8


def simulate_satellite_events(rng, count, step_deg=0.0):
    ra, dec = rng.uniform(0, 2 * np.pi, 8 * count), np.arcsin(rng.uniform(-1, 1, 8 * count))
    accepted_indices = np.flatnonzero(rng.random(len(ra)) < compute_satellite_exposure(ra, dec))[
        :count
    ]
    return _make_events(
        rng, np.degrees(ra[accepted_indices]), np.degrees(dec[accepted_indices]), None, step_deg
    )


def simulate_mixed_events(rng, count):
    """Two masked samples: uneven uptime, different rounding, and one without times."""
    timed = simulate_ground_events(rng, count * 2 // 3, uneven=0.8, step_deg=1.0)
    untimed = simulate_ground_events(rng, count // 3, step_deg=0.5, timed=False)
    return read_events(timed, untimed, masks=["abs(b)<10"])


def score_datasets(methods, simulate_events, dataset_count, trials, seed=0, **background_options):
    """Yield a scorer and its trials' scores, as (channel, trial), for each simulated dataset.

    A dataset that the background's checks reject is skipped. More than 1 in 100 is an error.
    """
    rejection_count = 0
    for dataset_index in range(dataset_count):
        events = simulate_events(np.random.default_rng([seed, dataset_index]))
        try:
            scorer = Scorer(make_background(events, **background_options), methods)
        except UserError:
            rejection_count += 1
            if rejection_count > dataset_count / 100:
                raise
            continue
        yield scorer, scorer.score_trials(dataset_index, np.arange(trials)).T


def compute_p_values(observed, trial_scores, groups):
    """Each method's post-trial p, and the joint p last if there are several methods."""
    method_p_values = [assess(observed[group], trial_scores[group]).p_post for group in groups]
    return (
        [*method_p_values, assess(observed, trial_scores, groups).p_post]
        if len(groups) > 1
        else method_p_values
    )


def simulate_p_values(
    methods, simulate_events, dataset_count, trials=MIN_TRIALS, seed=0, **background_options
):
    """Post-trial p-values as (dataset, method), with the joint p last if there are several."""
    datasets = score_datasets(
        methods, simulate_events, dataset_count, trials, seed, **background_options
    )
    return np.array(
        [
            compute_p_values(scorer.score_observed(), scores, scorer.groups)
            for scorer, scores in datasets
        ]
    )


def compute_uniform_ra_p_values(methods, simulate_events, dataset_count, trials=MIN_TRIALS):
    """As `simulate_p_values`, against a background that is uniform in RA whatever the exposure was.

    The background is built from a copy with uniform RA, since its checks would reject the data.
    """
    rows = []
    for dataset_index in range(dataset_count):
        rng = np.random.default_rng([0, dataset_index])
        events = simulate_events(rng)
        uniform_events = replace(events, ra_deg=rng.uniform(0, 360, len(events)))
        scorer = Scorer(make_background(uniform_events, scramble="ra"), methods)
        observed = replace(scorer.background.observed(), ra_rad=events.ra_rad[None].copy())
        scores = scorer.score_trials(dataset_index, np.arange(trials)).T
        rows.append(compute_p_values(scorer.score(observed)[0], scores, scorer.groups))
    return np.array(rows)


def score_control_dataset(scorer):
    """Score the events as if their exposure had covered only an eighth of the range in RA.

    They still contain no source, but the scorer's background is wrong for them.
    """
    observed = scorer.background.observed()
    ra_rad = (np.radians(CONTROL_RA_DEG) + (observed.ra_rad - np.pi) / 8) % (2 * np.pi)
    return scorer.score(replace(observed, ra_rad=ra_rad))[0]


def compute_false_alarm_rates(p):
    return {alpha: np.mean(p <= alpha + 1e-12) for alpha in ALPHAS}


def find_failed_levels(p, trials, false_failure_rate=FALSE_FAILURE_RATE):
    """The levels alpha at which P(p <= alpha) exceeds alpha by more than its binomial error allows.

    Raises ValueError if ``trials`` or ``len(p)`` is too small for some level to fail.
    """
    if trials < MIN_TRIALS:
        raise ValueError(f"p cannot reach {min(ALPHAS)} with {trials} trials: use {MIN_TRIALS}")
    failed_levels = []
    for alpha, rate in compute_false_alarm_rates(p).items():
        max_count = binom.isf(false_failure_rate, len(p), alpha)
        if max_count >= len(p):
            raise ValueError(f"{len(p)} datasets cannot fail at alpha = {alpha}")
        if round(rate * len(p)) > max_count:
            failed_levels.append(alpha)
    return tuple(failed_levels)


def compute_uniformity_p_value(p, trials):
    """The Kolmogorov-Smirnov p-value of counted p-values, each spread over its step."""
    return kstest(p - np.random.default_rng(0).random(len(p)) / (trials + 1), "uniform").pvalue


def assert_calibrated(methods, simulate_events, dataset_count, **background_options):
    """Assert that p passes at every level, and fails at every level with a wrong background."""
    rows, control_rows = [], []
    datasets = score_datasets(
        methods, simulate_events, dataset_count, MIN_TRIALS, **background_options
    )
    for scorer, scores in datasets:
        rows.append(compute_p_values(scorer.score_observed(), scores, scorer.groups))
        control_rows.append(compute_p_values(score_control_dataset(scorer), scores, scorer.groups))
    for p in np.transpose(rows):
        assert not find_failed_levels(p, MIN_TRIALS), (
            f"too many false alarms: {compute_false_alarm_rates(p)}"
        )
    for p in np.transpose(control_rows):
        failed_levels = find_failed_levels(p, MIN_TRIALS)
        assert failed_levels == ALPHAS, f"a wrong background passes: {compute_false_alarm_rates(p)}"
