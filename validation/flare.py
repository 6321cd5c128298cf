"""The flare search: calibration, steady sources, power in IC40, and TXS 0506+056."""

import argparse
from functools import partial

import numpy as np

import skysift
from skysift import Dataset, Flare
from skysift.background.choose import make_background
from skysift.trials.scorer import Scorer
from tests.calibration import (
    MIN_TRIALS,
    compute_false_alarm_rates,
    compute_p_values,
    find_failed_levels,
)
from tests.methods.flare.flare_data import (
    FIRST_MJD,
    POSITION,
    SPAN_DAYS,
    list_live_intervals,
    simulate_flare_events,
)
from tests.public_data import DATA, TXS_POSITION, load_txs_dataset

TEN_SECONDS, HUNDRED_SECONDS = 10 / 86400, 100 / 86400
DURATION_RANGES = {
    "10 s to 1 h": (TEN_SECONDS, 1 / 24),
    "1 d to 1 yr": (1, 365),
    "any": (1e-4, None),
}
RUN_OPTIONS = {"seed": 1, "workers": 1, "progress": False}


def check_calibration(arguments):
    """A mid-latitude site with gaps and a seasonal rate, with and without night-only uptime."""
    methods = [
        Flare(at=POSITION, min_duration=low, max_duration=high)
        for low, high in DURATION_RANGES.values()
    ]
    for nights_only, gives_intervals in (False, True), (True, False):
        simulate = partial(simulate_flare_events, nights_only=nights_only, error_deg=(4, 8))
        intervals = list_live_intervals(nights_only) if gives_intervals else None
        rows = []
        for index in range(arguments.datasets):
            events = simulate(np.random.default_rng([nights_only, index]), 500)
            try:
                background = make_background(Dataset(events, good_time_intervals=intervals))
            except skysift.UserError:
                continue
            scorer = Scorer(background, methods)
            scores = scorer.score_trials(index, np.arange(MIN_TRIALS)).T
            rows.append(compute_p_values(scorer.score_observed(), scores, scorer.groups))
        print(f"{nights_only=}, {gives_intervals=}: {len(rows)} datasets")
        for label, p in zip([*DURATION_RANGES, "joint"], np.transpose(rows), strict=True):
            rates = [f"{rate:.3f}" for rate in compute_false_alarm_rates(p).values()]
            print(
                f"  {label:12} rates {rates}, failed levels {find_failed_levels(p, MIN_TRIALS)},",
                f"point mass at TS = 0: {np.mean(p == 1):.2f}",
                flush=True,
            )


def check_steady_sources(arguments):
    for count in 15, 40:
        durations = []
        for index in range(min(arguments.datasets, 200)):
            rng = np.random.default_rng([count, index])
            events = simulate_flare_events(rng, 2000, [(count, FIRST_MJD, SPAN_DAYS)])
            findings = Scorer(make_background(events), [Flare(at=POSITION)]).examine()[0]
            durations.append(
                max(findings.candidates, key=lambda c: c.score).details["duration_days"]
            )
        print(
            f"{len(durations)} steady sources of {count} events: the flare lasts",
            f"{np.median(durations):.0f} days in the median, and at least {min(durations):.0f}",
        )


def check_power(arguments):
    events = skysift.read_events(DATA / "icecube_10yr/IC40_exp.csv")
    options = {"at": TXS_POSITION, "sigma": 5, "trials": arguments.trials, **RUN_OPTIONS}
    options |= {"check_trials": 0, "precision": arguments.precision}
    print(skysift.sensitivity(events, "likelihood", **options), flush=True)
    durations = [HUNDRED_SECONDS, float(np.ptp(events.mjd))]
    print(skysift.sensitivity(events, "flare", duration=durations, **options), flush=True)


def check_txs(arguments):
    for seasons in ["IC86b"], None:
        dataset = load_txs_dataset(seasons)
        result = skysift.search(
            dataset, "flare", at=TXS_POSITION, trials=arguments.trials, **RUN_OPTIONS
        )
        print(result, flush=True)


CHECKS = {
    "calibration": check_calibration,
    "steady": check_steady_sources,
    "power": check_power,
    "txs": check_txs,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", choices=CHECKS)
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--trials", type=int, default=20_000)
    parser.add_argument("--precision", type=float, default=0.05)
    arguments = parser.parse_args()
    for name in arguments.checks or CHECKS:
        CHECKS[name](arguments)


if __name__ == "__main__":
    main()
