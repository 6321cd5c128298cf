"""The p-values and the order of candidates, on isotropic datasets with known sources."""

from functools import partial

import numpy as np

import skysift
from validation.defaults.table import ALPHA, Row, count_outcomes

DATASET_COUNT = 40
BACKGROUND_EVENTS, ERROR_DEG = 500, 0.5
TARGET, BRIGHT_SOURCE = (40, -45), (200, 20)
WIDTHS_DEG = (0, 1.3, 3, 7)


def simulate_events(rng, *sources):
    """Isotropic events without times, and Gaussian sources of (position, events, width_deg)."""
    vectors = [rng.normal(size=(BACKGROUND_EVENTS, 3))]
    for position, event_count, width_deg in sources:
        sigma_rad = np.radians(np.hypot(width_deg, ERROR_DEG))
        vectors.append(rng.normal(compute_unit_vector(*position), sigma_rad, (event_count, 3)))
    x, y, z = np.concatenate(vectors).T
    ra_deg, dec_deg = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return skysift.Events(ra_deg % 360, dec_deg, error_deg=np.full(len(x), ERROR_DEG))


def compute_unit_vector(ra_deg, dec_deg):
    ra, dec = np.radians([ra_deg, dec_deg])
    return np.array([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def compute_separation_deg(candidate, position):
    vector = compute_unit_vector(candidate.ra_deg, candidate.dec_deg)
    return np.degrees(np.arccos(min(vector @ compute_unit_vector(*position), 1)))


def search_dataset(rng, *sources, trials=59, methods="likelihood", **settings):
    events = simulate_events(rng, *sources)
    settings |= {"source_width": WIDTHS_DEG, "nside": 4, "workers": 1, "progress": False}
    return skysift.search(events, methods, trials=trials, seed=rng.integers(2**31), **settings)


def search_beside_bright_source(rng, *sources):
    """Both default methods: the source lies further beyond the trials in one than in the other."""
    options = {"methods": ["likelihood", "multiscale"], "spacing": 5, "trials": 99}
    return search_dataset(rng, (BRIGHT_SOURCE, 500, 0), *sources, **options)


def compute_secondary_p_value(rng, *sources):
    """The smallest `p_post` away from a bright source."""
    candidates = search_beside_bright_source(rng, *sources).candidates
    distant = (c for c in candidates if compute_separation_deg(c, BRIGHT_SOURCE) > 20)
    return min((candidate.p_post for candidate in distant), default=1.0)


def count_correct_headlines(width_deg, event_count, dataset_count=10):
    """How often the first candidate has the source's width, and lies within 3 sigma of it."""
    tolerance_deg = 3 * np.hypot(width_deg, ERROR_DEG) / np.sqrt(event_count)
    correct_count = 0
    for dataset_index in range(dataset_count):
        rng = np.random.default_rng([1, dataset_index])
        source = TARGET, event_count, width_deg
        best = search_dataset(rng, source, methods=["likelihood", "cone"]).candidates[0]
        is_near = compute_separation_deg(best, TARGET) < tolerance_deg
        correct_count += is_near and best.details.get("width_deg") == width_deg
    return f"{correct_count} of {dataset_count}"


def compute_few_trials_p_pre(rng, *sources):
    events = simulate_events(rng, *sources)
    options = {"at": TARGET, "radius": 10, "trials": 19, "workers": 1, "progress": False}
    return skysift.search(events, "cone", seed=rng.integers(2**31), **options).candidates[0].p_pre


def measure_rows():
    yield Row(
        "A second source (8 events) beside one of 500 events",
        count_outcomes(compute_secondary_p_value, DATASET_COUNT),
        count_outcomes(lambda rng: compute_secondary_p_value(rng, (TARGET, 8, 0)), DATASET_COUNT),
    )
    search_both = partial(search_dataset, methods=["likelihood", "cone"])
    yield Row(
        "One source seen by several channels and methods",
        count_outcomes(lambda rng: search_both(rng).p_post, DATASET_COUNT),
        f"headline has the true width and position: {count_correct_headlines(0, 300)} points, "
        f"{count_correct_headlines(3, 300)} sources of 3 deg",
    )
    p_pre = np.array([compute_few_trials_p_pre(np.random.default_rng([2, i])) for i in range(400)])
    yield Row(
        "`p_pre` from 19 trials",
        f"{np.sum(p_pre <= ALPHA)} of {len(p_pre)} detected, "
        f"{np.sum(p_pre < 0.05 - 1e-12)} below the counted bound",
        count_outcomes(lambda rng: compute_few_trials_p_pre(rng, (TARGET, 12, 0)), DATASET_COUNT),
    )
