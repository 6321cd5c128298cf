"""Time simulation, and a fixed-point sensitivity curve with every default, on one core."""

import time

import numpy as np

from benchmarks.timing import measure_cpu_seconds
from skysift.analysis.study.sensitivity import sensitivity
from skysift.simulation.simulate import simulate

TARGET_SECONDS = 60


def run_study(method, dec, **options):
    return sensitivity(
        13_283, method, detector="km3", fixed=True, dec=dec, seed=1, workers=1, **options
    )


def main():
    for events in 13_283, 1_000_000:
        seconds = measure_cpu_seconds(
            lambda events=events: simulate("km3", events, seed=1), repeats=1
        )
        print(f"Simulating {events:,} events: {seconds:.3f} s")
    run_study("em", 0, trials=100, precision=0.5, progress=False)
    start = time.process_time()
    study = run_study("em", "-70:20:10", progress=False)
    seconds = time.process_time() - start
    experiment_count = sum(crossing.skies for crossing in study.select(goal="sensitivity"))
    errors = [crossing.error / crossing.events for crossing in study.crossings]
    print(
        f"EM at 10 declinations (sensitivity, 3 and 5 sigma; 10,000 trials each, all checked; "
        f"{experiment_count:,} pseudo-experiments; median error {np.median(errors):.1%}): "
        f"{seconds:.1f} s, against a target of {TARGET_SECONDS} s"
    )


if __name__ == "__main__":
    main()
