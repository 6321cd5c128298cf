"""False alarms, refusals and power of the default background on imperfect data."""

import re
from functools import partial

import numpy as np

from skysift import UserError, read_events, search
from skysift.background.choose import make_background
from tests.background.imperfect_data import (
    compute_separation_deg,
    remove_disc,
    remove_strip,
    round_to_dates,
    simulate_array,
    simulate_satellite,
)
from validation.defaults.table import Row, count_outcomes

DATASET_COUNT, EVENT_COUNT, SOURCE_COUNT = 40, 3000, 14
EXPOSURE = "latitude=-35.2,max_zenith=60"
CUT_OUT = "disc:ra=60,dec=-40,radius=3"


def compute_p_value(events, **options):
    options = {"methods": ["twopoint", "cone"], "radius": [2, 10, 30]} | options
    return search(events, trials=19, seed=1, workers=1, progress=False, **options).p_post


def apply_suggested_mask(events):
    try:
        make_background(events)
    except UserError as refusal:
        return read_events(events, masks=[re.search(r"masks=\['(.*)'\]", str(refusal))[1]])
    return events


def simulate_cut_out(rng, count, source_count):
    events = simulate_array(rng, 10 * count, source_count, night_only=True)
    return read_events(events.take(compute_separation_deg(events, 60, -40) < 3), cuts=[CUT_OUT])


def simulate_short_run(rng, count, source_count):
    return simulate_array(rng, count, source_count, source=(270, -40, 1), days=1 / 1440)


def compose(*transforms, **settings):
    def simulate(*arguments):
        events = simulate_array(*arguments, **settings)
        for transform in transforms:
            events = transform(events)
        return events

    return simulate


SITUATIONS = [
    ("Ideal data, for comparison", simulate_array, {}),
    ("The Galactic plane removed beforehand", compose(remove_strip), {}),
    ("... with the mask that the refusal names", compose(remove_strip, apply_suggested_mask), {}),
    ("A disc of 15 deg removed beforehand", compose(remove_disc), {}),
    ("... with the mask that the refusal names", compose(remove_disc, apply_suggested_mask), {}),
    (
        "Zenith limit from 40 to 60 deg, nights only",
        compose(night_only=True, max_zenith_deg=(40, 60)),
        {},
    ),
    ("Dates only, nights only", compose(round_to_dates, night_only=True), {}),
    ("Zenith to 60 deg under max_zenith=80", simulate_array, {"exposure": EXPOSURE[:-2] + "80"}),
    ("... under max_zenith=60", simulate_array, {"exposure": EXPOSURE}),
    ("A satellite with no header", simulate_satellite, {}),
    (
        "A cut-out of 3 deg, at its centre",
        simulate_cut_out,
        {"methods": "likelihood", "radius": None, "at": (60, -40)},
    ),
    ("A run of one minute", simulate_short_run, {}),
]


def measure_outcomes(simulate, options, source_count):
    def run(rng):
        return compute_p_value(simulate(rng, EVENT_COUNT, source_count), **options)

    return count_outcomes(run, DATASET_COUNT)


def count_refusals(source_count, dataset_count=500):
    """Valid datasets of 10 to 3,000 events, and how many of them are refused."""
    refusal_count = 0
    for seed in range(dataset_count):
        rng = np.random.default_rng([1, seed])
        source = rng.uniform(0, 360), rng.uniform(-90, -30), 10 ** rng.uniform(-0.5, 1.3)
        count, night_only = int(10 ** rng.uniform(1, 3.5)), seed % 3 == 0
        events = simulate_array(rng, count, source_count(count), source, 400, night_only)
        try:
            make_background(events, exposure=EXPOSURE if seed % 3 == 1 else None)
        except UserError:
            refusal_count += 1
    return f"{refusal_count} of {dataset_count} refused"


def measure_rows():
    for situation, simulate, options in SITUATIONS:
        measure = partial(measure_outcomes, simulate, options)
        yield Row(situation, measure(0), measure(SOURCE_COUNT))
    yield Row(
        "Valid data; a source with 3 times the background's events",
        count_refusals(lambda count: 0),
        count_refusals(lambda count: 3 * count),
    )
