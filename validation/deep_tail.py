"""Deep tails against an exactly known tail and against brute force. About 10 CPU-minutes."""

import sys

import numpy as np

from skysift.stats.calibration import Calibration
from skysift.trials.deep_tail import DEFAULT_REPEATS, combine_repeats, run_repeats
from skysift.trials.pools import open_pool
from skysift.trials.run import run_trials
from skysift.trials.splitting import TailProblem
from validation.small_searches import EVENTS, load_or_compute, make_small_scorer
from validation.wedges import compute_exact_p, make_wedge_scorer

BRUTE_TRIALS = 3_000_000
DISCOVERY = 2.87e-7


def estimate_tail(scorer, calibration, target, seed):
    problem = TailProblem(scorer, calibration, target, seed)
    with open_pool(problem, workers=1) as pool:
        return combine_repeats(run_repeats(pool, problem, DEFAULT_REPEATS))


def format_estimate(deep):
    if deep.estimate is None:
        return deep.note
    p, low, high = deep.estimate
    # Brute force needs 1 / (p error^2) trials for the same relative error.
    saving = 1 / (p * np.log(high / p) ** 2) / deep.evaluations
    return (
        f"{p:.2e} ({low:.2e} to {high:.2e}, a factor of {high / p:.2f}) from "
        f"{deep.evaluations:,} datasets, {saving:,.0f} times fewer than brute force"
    )


def compare_with_exact(runs=30):
    scorer, count = make_wedge_scorer(EVENTS), 20
    calibration, truth = (
        Calibration(scorer.score_trials(0, range(1000))),
        compute_exact_p(EVENTS, count),
    )
    target = calibration.compute_statistic(np.array([count]))[0]
    results = [estimate_tail(scorer, calibration, target, seed) for seed in range(1, runs + 1)]
    p, low, high = np.array([result.estimate for result in results]).T
    print(f"wedges: exact {truth:.2e}, deep tail {format_estimate(results[0])}")
    print(
        f"  {runs} runs: mean / exact {p.mean() / truth:.3f} +- {p.std() / truth / runs**0.5:.3f}; "
        f"{((low <= truth) & (truth <= high)).sum()} intervals cover the exact value"
    )


def compare_with_brute_force(method):
    scorer = make_small_scorer(method)
    calibration = Calibration(scorer.score_trials(0, range(1000)))
    scores = load_or_compute(
        f"brute-{method}", scorer, lambda: run_trials(scorer, 1, range(BRUTE_TRIALS), 1)
    )
    statistic = np.sort(calibration.compute_statistic(scores))
    target = statistic[-BRUTE_TRIALS // 100_000]
    count = int((statistic >= target).sum())
    deep = estimate_tail(scorer, calibration, target, seed=2)
    p, _, high = deep.estimate
    pull = np.log(p * BRUTE_TRIALS / count) / np.hypot(np.log(high / p), count**-0.5)
    print(f"{method}: brute force {count / BRUTE_TRIALS:.2e} +- {count**0.5 / BRUTE_TRIALS:.1e}")
    print(f"  deep tail {format_estimate(deep)}; they differ by {pull:+.1f} standard errors")
    # A straight line through p = 1e-3 and 1e-5 says roughly where 5 sigma lies.
    slope = (target - statistic[-BRUTE_TRIALS // 1000]) / np.log(100)
    target = target + slope * np.log(1e-5 / DISCOVERY)
    print(
        f"  near 5 sigma {format_estimate(estimate_tail(scorer, calibration, target, seed=3))}",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["wedges", "grid", "twopoint", "cone"]:
        compare_with_exact() if name == "wedges" else compare_with_brute_force(name)
