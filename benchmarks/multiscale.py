"""A multiscale trial at the paper's size: against the baseline, on two cores, on more events."""

import resource
import subprocess
import sys
import time

from benchmarks.timing import measure_baseline_seconds, measure_cpu_seconds
from skysift import read_events, simulate
from skysift.background.choose import make_background
from skysift.methods.multiscale import Multiscale
from skysift.trials.run import run_trials
from skysift.trials.scorer import Scorer
from tests.public_data import DATA

START_UP = """
from skysift import simulate
from skysift.background.choose import make_background
from skysift.methods.multiscale import Multiscale
from skysift.trials.scorer import Scorer
Scorer(make_background(simulate("antares", 13283, seed=1)), [Multiscale()]).score_trials(1, [0])
"""


def make_scorer(events):
    return Scorer(make_background(events), [Multiscale()])


def time_trial(scorer):
    return measure_cpu_seconds(lambda: scorer.score_trials(1, range(3))) / 3


def measure_wall_seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main():
    columns = {"ra": "1", "dec": "2", "mjd": "3:unix"}
    path = DATA / "antares" / "antares_randomised.txt"
    paper = make_scorer(read_events(path, columns=columns, angles="rad"))
    seconds, baseline = time_trial(paper), measure_baseline_seconds()
    print(f"13,283 events: {seconds:.3f} s; baseline {baseline:.1f} s, {baseline / seconds:.0f}x")
    one, two = (
        min(measure_wall_seconds(lambda w=w: run_trials(paper, 1, range(30), w)) for _ in range(2))
        for w in (1, 2)
    )
    print(f"two cores: {one / two:.2f} times one")
    large = make_scorer(read_events(*sorted((DATA / "icecube_3yr").glob("*events*"))))
    print(f"334,677 events: {time_trial(large) / seconds:.2f} times as long")
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"peak memory so far, with two workers: {peak_gb:.2f} GB")
    for count in 100, 1000, 3_000_000:
        scorer = make_scorer(simulate("km3", count, seed=1))
        print(f"{count:,} events: {time_trial(scorer):.3f} s")
    start_up = measure_wall_seconds(
        lambda: subprocess.run([sys.executable, "-c", START_UP], check=True)
    )
    print(f"a new process, to the end of its first trial: {start_up:.1f} s")


if __name__ == "__main__":
    main()
