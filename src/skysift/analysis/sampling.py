"""The expensive steps of a search, which resume from a stored run."""

import sys
from dataclasses import replace

import numpy as np

from skysift.results.search import PValueEstimate, Result
from skysift.stats.calibration import Calibration
from skysift.trials.deep_tail import combine_repeats, run_repeats
from skysift.trials.pools import Resources, open_pool
from skysift.trials.progress import Progress
from skysift.trials.run import iter_completed_batches
from skysift.trials.scorer import Scorer
from skysift.trials.shards import Shard
from skysift.trials.splitting import TailProblem
from skysift.trials.store import TrialStore

#: The deep tail freezes the channels' calibration on the first trials, up to this many values.
CALIBRATION_SCORES = 2**24


def run_missing_trials(
    store: TrialStore, scorer: Scorer, trials: int, shard: Shard | None, resources: Resources
) -> None:
    """Run and store the trials that are not stored yet."""
    numbers = np.flatnonzero(store.find_missing(trials, shard))
    total = len((shard or Shard()).select_trials(trials))
    stored = total - len(numbers)
    if stored and resources.progress:
        print(f"{stored:,} of {total:,} trials are already in {store.out}", file=sys.stderr)
    if not len(numbers):
        return
    with (
        open_pool(scorer, resources.workers, resources.scheduler) as pool,
        store.open_writer(shard or Shard(), trials) as append,
        Progress("Trials", total, stored, resources.progress) as bar,
    ):
        for batch_slice, scores in iter_completed_batches(pool, store.run.seed, numbers):
            append(store.records.pack(numbers[batch_slice], scores))
            bar.advance(len(scores))


def add_deep_tail(
    result: Result, store: TrialStore, scorer: Scorer, repeats: int, resources: Resources
) -> Result:
    run = store.run
    calibration_trials = min(result.trials, CALIBRATION_SCORES // len(run.observed))
    calibration = Calibration(np.array(list(store.iter_columns(calibration_trials))).T, run.groups)
    target = float(calibration.compute_statistic(np.array(run.observed))[0])
    problem = TailProblem(scorer, calibration, target, run.seed)
    stem = store.directory / f"deep-tail-{run.key[:12]}-{calibration_trials}"
    with open_pool(problem, resources.workers, resources.scheduler) as pool:
        deep_tail = combine_repeats(run_repeats(pool, problem, repeats, stem, resources.progress))
    estimate = PValueEstimate(*deep_tail.estimate) if deep_tail.estimate else None
    return replace(result, p_post_deep=estimate, notes=[*result.notes, deep_tail.note])
