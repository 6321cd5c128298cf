"""Check that the post-trial p is calibrated: each method and background, and the joint search.

The datasets are simulated independently of the package's background code. With a wrong
background the check must fail. The exit status is 1 if either expectation is not met.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from skysift import read_events
from skysift.events.maps.write import write_map
from skysift.methods.registry import METHODS, build_methods
from skysift.sky.healpix import compute_pixel_centres
from skysift.trials.threads import limit_blas_threads
from tests.background.imperfect_data import simulate_array
from tests.calibration import (
    ALPHAS,
    EXPOSURE,
    FALSE_FAILURE_RATE,
    MIN_TRIALS,
    compute_false_alarm_rates,
    compute_satellite_exposure,
    compute_uniform_ra_p_values,
    compute_uniformity_p_value,
    find_failed_levels,
    simulate_ground_events,
    simulate_mixed_events,
    simulate_p_values,
    simulate_satellite_events,
)

EVENT_COUNT = 150
COARSE_OPTIONS = {
    "multiscale": {"spacing": 15, "metric": "size,sum"},
    "likelihood": {"nside": 8, "source_width": "0,6"},
    "cone": {"radius": 3},
    "tophat": {"nside": 4, "radius": "10,25"},
    "twopoint": {"radius": "1,3,10,30"},
}
# Enough events for several blocks of times, and an acceptance that changes inside one of them.
CHANGING_ARRAY = {"count": 1000, "night_only": True, "max_zenith_deg": (40, 60)}
FIXED_POINT_OPTIONS = {"at": "40,-45,200,-10"}


def build_labelled_methods():
    """By label: each method over the whole sky, and at fixed points where it takes them."""
    # Searches in time need times: validation/flare.py and validation/transient.py calibrate them.
    names = [name for name in METHODS if name not in ("flare", "transient")]
    methods = {name: build_methods(name, COARSE_OPTIONS.get(name, {}))[0] for name in names}
    fixed = [name for name, method in methods.items() if "at" in method.get_options()]
    return methods | {f"{name} --at": build_methods(name, FIXED_POINT_OPTIONS)[0] for name in fixed}


def build_scenarios(directory):
    exposure_map = Path(directory) / "exposure.fits"
    write_map(
        exposure_map, {"EXPOSURE": compute_satellite_exposure(*compute_pixel_centres(32))}, {}
    )

    def with_mask(simulate):
        return lambda rng: read_events(
            simulate(rng, EVENT_COUNT, step_deg=1.0), masks=["abs(b)<10"]
        )

    return {
        "time": (
            lambda rng: simulate_ground_events(rng, EVENT_COUNT, uneven=0.8, step_deg=1.0),
            {},
        ),
        "blocks": (partial(simulate_array, **CHANGING_ARRAY), {}),
        "ra": (lambda rng: simulate_ground_events(rng, EVENT_COUNT, step_deg=1.0, timed=False), {}),
        "samples": (lambda rng: simulate_mixed_events(rng, EVENT_COUNT), {}),
        "exposure": (with_mask(simulate_ground_events), {"exposure": EXPOSURE}),
        "map": (with_mask(simulate_satellite_events), {"background_map": exposure_map}),
        "wrong": (lambda rng: simulate_ground_events(rng, EVENT_COUNT, uneven=0.8), {}),
    }


def find_problems(p_by_scenario, trials):
    """Yield a sentence for each scenario whose p-values, as (dataset, method), are not as expected.

    Of the many three-sigma comparisons one may fail by chance, so the limit is corrected for their
    number. The last column is the joint search, or the only method.
    """
    valid = {name: p for name, p in p_by_scenario.items() if name != "wrong"}
    comparison_count = len(ALPHAS) * sum(p.shape[1] for p in valid.values())
    for name, p in valid.items():
        false_failure_rate = FALSE_FAILURE_RATE / comparison_count
        if any(find_failed_levels(column, trials, false_failure_rate) for column in p.T):
            yield f"{name}: too many false alarms."
    wrong = p_by_scenario.get("wrong")
    if wrong is not None and find_failed_levels(wrong[:, -1], trials) != ALPHAS:
        yield "wrong: the wrong background does not fail at every level."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", help="time, blocks, ra, samples, exposure, map, wrong"
    )
    parser.add_argument("--method", action="append", help="default: all")
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--trials", type=int, default=MIN_TRIALS)
    arguments = parser.parse_args()
    try:
        find_failed_levels(np.ones(arguments.datasets), arguments.trials)
    except ValueError as error:
        parser.error(str(error))
    methods = {
        k: v for k, v in build_labelled_methods().items() if v.name in (arguments.method or METHODS)
    }
    results = {}
    with tempfile.TemporaryDirectory() as directory, limit_blas_threads():
        scenarios = build_scenarios(directory)
        for name in arguments.scenarios or scenarios:
            simulate_events, options = scenarios[name]
            start = time.process_time()
            compute = compute_uniform_ra_p_values if name == "wrong" else simulate_p_values
            p = compute(
                [*methods.values()],
                simulate_events,
                arguments.datasets,
                arguments.trials,
                **options,
            )
            rejected_count = arguments.datasets - len(p)
            print(f"{name} ({time.process_time() - start:.0f} s, {rejected_count} rejected)")
            print("  P(p <= 0.01, 0.05, 0.5), KS p")
            for label, column in zip([*methods, "joint"], p.T, strict=False):
                rates = " ".join(
                    f"{rate:.3f}" for rate in compute_false_alarm_rates(column).values()
                )
                failed_levels = find_failed_levels(column, arguments.trials)
                verdict = f"FAILS at {failed_levels}" if failed_levels else "calibrated"
                ks = compute_uniformity_p_value(column, arguments.trials)
                print(f"  {label:16} {rates}  {ks:.2g}  {verdict}", flush=True)
            results[name] = p
    problems = list(find_problems(results, arguments.trials))
    print("\n".join(problems) or "Passed.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
