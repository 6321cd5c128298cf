"""How often background-only datasets reach an extrapolated p, for each method.

The true tail is a weighted sample of datasets from multilevel splitting, down to p = 3e-8. Each of
many sets of trials is fitted as a search would fit it. About 10 CPU-minutes.
"""

import sys

import numpy as np

from skysift.stats.calibration import Calibration
from skysift.trials.run import run_trials
from skysift.trials.splitting import Repeat, TailProblem
from validation.small_searches import SETTINGS, load_or_compute, make_small_scorer

CLAIMED_P = (1.35e-3, 3.17e-5, 2.87e-7)
MIN_P = 3e-8
POOL_SIZE, TRIALS, FIT_COUNT = 10_000, 1000, 100
OTHER_TRIAL_COUNTS = 50, 100, 200, 5000
REPEATS = dict.fromkeys(SETTINGS, 3) | {"grid": 20, "cone": 10, "twopoint": 10}


class RecordingRepeat(Repeat):
    """Records the chain states between consecutive levels, as rows of weight and scores."""

    def record(self, problem):
        self.rows, self._level_scores = [], []
        self.advance(problem, np.inf)
        return np.concatenate(self.rows)

    def _finalize_sweep(self, problem):
        if self._visits // self.chain_count % 8 == 0:
            below = self._chains.take(np.flatnonzero(self._chains.statistic < self._level))
            self._level_scores += [problem.scorer.score(below.batch)] * bool(len(below.batch))
        super()._finalize_sweep(problem)

    def _advance_level(self, problem):
        self._append_weighted(self._level_scores, self.p * (1 - self._hits / self._visits))
        self._level_scores = []
        super()._advance_level(problem)
        if self.outcome is None and self.p < MIN_P:
            self._append_weighted([problem.scorer.score(self._chains.batch)], self.p)
            self._set_outcome("beyond")

    def _set_outcome(self, outcome):
        if outcome == "stuck":
            self._append_weighted([*self._level_scores], self.p)
            print(f"  (a repeat stalled at p = {self.p:.1e})")
        super()._set_outcome(outcome)

    def _append_weighted(self, parts, weight):
        if parts:
            scores = np.concatenate(parts)
            self.rows.append(np.c_[np.full(len(scores), weight / len(scores)), scores])


def sample_true_tail(method):
    """Return unweighted trials, and the weights and scores of the tail sample."""
    scorer = make_small_scorer(method)
    pool = load_or_compute(
        f"pool-{method}", scorer, lambda: run_trials(scorer, 0, range(POOL_SIZE), 1)
    )
    problem = TailProblem(scorer, Calibration(pool), np.inf, seed=1)

    def sample():
        events = len(scorer.background.events)
        repeats = (RecordingRepeat(number, 1, events) for number in range(REPEATS[method]))
        return np.concatenate([repeat.record(problem) for repeat in repeats])

    rows = load_or_compute(f"weighted-{method}-{REPEATS[method]}", scorer, sample)
    return pool, rows[:, 0] / REPEATS[method], rows[:, 1:]


def compute_false_alarm_ratios(pool, weights, scores, trials=TRIALS):
    """For each fit, the ratio of the true to the claimed p at each of CLAIMED_P."""
    rng = np.random.default_rng(0)
    fits = (Calibration(rng.permutation(pool)[:trials]) for _ in range(FIT_COUNT))
    return (
        np.array([weights @ (fit.p_post(scores)[:, None] <= CLAIMED_P) for fit in fits]) / CLAIMED_P
    )


if __name__ == "__main__":
    print(f"True over claimed p at 3, 4 and 5 sigma from {TRIALS} trials: mean (median)")
    print(f"Last, the highest such mean from any of {OTHER_TRIAL_COUNTS} trials")
    for name in sys.argv[1:] or SETTINGS:
        true_tail = sample_true_tail(name)
        ratios = compute_false_alarm_ratios(*true_tail)
        max_ratio = max(
            compute_false_alarm_ratios(*true_tail, trials).mean(axis=0).max()
            for trials in OTHER_TRIAL_COUNTS
        )
        cells = (f"{column.mean():.2f} ({np.median(column):.2f})" for column in ratios.T)
        print(f"| {name} | {' | '.join(cells)} | {max_ratio:.1f} |", flush=True)
