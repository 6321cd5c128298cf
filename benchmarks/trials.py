"""The cost of storing and scheduling trials, and of merging ten million of them.

Name parts to run only those: local, dask, merge, wide (1,000 channels; needs 5 GB of disk).
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

import numpy as np

from skysift.analysis.directory import save_observed_result
from skysift.analysis.identity import build_identity
from skysift.analysis.merge import merge
from skysift.analysis.observe import examine_data
from skysift.analysis.sampling import run_missing_trials
from skysift.background.choose import make_background
from skysift.methods.base import BoundMethod, Findings, Method
from skysift.simulation.simulate import simulate
from skysift.trials.pools import Resources
from skysift.trials.scorer import Scorer
from skysift.trials.shards import Shard
from skysift.trials.store import TrialStore


@dataclass(frozen=True)
class SleepingMethod(Method, BoundMethod):
    """Trials that take a set time and no CPU, so that all the rest is overhead."""

    name: ClassVar[str] = "waiting"
    needs: ClassVar = np.arange(1)
    seconds: float = 0
    channel_count: int = 16

    def __post_init__(self):
        object.__setattr__(self, "channels", [str(index) for index in range(self.channel_count)])

    @classmethod
    def get_options(cls):
        return {}

    def bind(self, background):
        return self

    def score(self, batch):
        time.sleep(self.seconds * len(batch))
        return np.repeat(batch.ra_rad[:, :1], self.channel_count, axis=1)

    def examine(self, batch):
        return Findings([])


def prepare_run(method):
    scorer = Scorer(make_background(simulate("antares", 1000, seed=1)), [method])
    run, observed = examine_data(
        scorer, build_identity(scorer.background, [method], blind=False), 1, {}
    )
    scorer.score_trials(1, range(2))
    return scorer, run, observed


def measure_overhead(label, trial_seconds, cores, seconds, resources):
    scorer, run, _ = prepare_run(SleepingMethod(trial_seconds))
    trials = cores * round(seconds / trial_seconds)
    with TemporaryDirectory() as directory:
        store = TrialStore(Path(directory), run)
        with store.claim_directory(False, False, lambda: None):
            run_missing_trials(store, scorer, 2 * cores, None, resources)
            wall, cpu = time.perf_counter(), time.process_time()
            run_missing_trials(store, scorer, 2 * cores + trials, None, resources)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    ideal = trials * trial_seconds / cores
    print(
        f"{label}, {trials:,} trials of {trial_seconds * 1e3:g} ms: {wall / ideal - 1:.1%} more "
        f"({wall - ideal:.2f} s); this process used {1e6 * cpu / trials:,.2f} us of CPU a trial",
        flush=True,
    )


def benchmark_threads():
    for trial_seconds in (1e-4, 0.3):
        for workers in (1, 2):
            measure_overhead(f"{workers} thread(s)", trial_seconds, workers, 3, Resources(workers))


def benchmark_dask():
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **loopback) as cluster,
        Client(cluster) as client,
    ):
        for trial_seconds in (1e-4, 0.3):
            measure_overhead("Dask, 4 threads", trial_seconds, 4, 24, Resources(scheduler=client))


def time_merge(directories, out):
    wall, cpu = time.perf_counter(), time.process_time()
    trials = merge(directories, out).trials
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return (
        f"{trials:,} trials merged and saved in {wall:.0f} s ({cpu:.0f} s of CPU), {peak_gb:.2f} GB"
    )


def benchmark_merge(trials, channels, shards=100):
    _, run, observed = prepare_run(SleepingMethod(channel_count=channels))
    rng = np.random.default_rng(1)
    with TemporaryDirectory() as directory:
        directories = [Path(directory, str(number)) for number in range(shards)]
        for number, out in enumerate(directories, 1):
            store, shard = TrialStore(out, run), Shard(number, shards)
            numbers = np.array(shard.select_trials(trials))
            with (
                store.claim_directory(True, False, lambda: None),
                store.open_writer(shard, trials) as append,
            ):
                append(store.records.pack(numbers, rng.exponential(size=(len(numbers), channels))))
        save_observed_result(store, observed)
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            text = executor.submit(time_merge, directories, Path(directory, "merged")).result()
    print(f"{shards} shards, {channels:,} channels: {text}")


PARTS = {
    "local": benchmark_threads,
    "dask": benchmark_dask,
    "merge": lambda: benchmark_merge(10_000_000, 16),
    "wide": lambda: benchmark_merge(200_000, 1000),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or ["local", "dask", "merge"]:
        PARTS[part]()
