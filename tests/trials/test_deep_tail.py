import numpy as np
import pytest

from skysift.stats.calibration import Calibration
from skysift.trials import splitting
from skysift.trials.deep_tail import RepeatResult, combine_repeats, run_repeats
from skysift.trials.pools import open_pool
from skysift.trials.splitting import Repeat, TailProblem
from validation.wedges import compute_exact_p, make_wedge_scorer


def make_problem(count):
    scorer = make_wedge_scorer(200)
    calibration = Calibration(scorer.score_trials(1, range(1000)))
    return TailProblem(
        scorer, calibration, calibration.compute_statistic(np.array([count]))[0], seed=2
    )


def estimate_tail(problem, repeats, workers=1, stem=None):
    with open_pool(problem, workers) as pool:
        return combine_repeats(run_repeats(pool, problem, repeats, stem))


@pytest.mark.parametrize("count", [9, 20])
def test_finds_an_exactly_known_tail_of_tied_scores(count):
    deep = estimate_tail(make_problem(count), 8)
    p, low, high = deep.estimate
    assert abs(np.log(p / compute_exact_p(200, count))) < 3 * np.log(high / p)
    assert low < p < high < 1.5 * p
    assert deep.evaluations < 200_000


def test_estimate_is_independent_of_pauses_workers_and_storage(tmp_path):
    problem = make_problem(13)
    uninterrupted, paused = Repeat(0, 2, 200), Repeat(0, 2, 200)
    uninterrupted.advance(problem, 1e9)
    while paused.outcome is None:
        paused.advance(problem, 1e-4)
    assert paused.p == uninterrupted.p
    estimate_tail(problem, 2, stem=tmp_path / "deep")
    assert len(list(tmp_path.iterdir())) == 2
    assert estimate_tail(problem, 4, 2, tmp_path / "deep") == estimate_tail(problem, 4)


def test_chains_that_do_not_mix_give_no_estimate(monkeypatch):
    problem = make_problem(20)
    monkeypatch.setattr(problem.scorer.background, "redraw", lambda batch, *_: batch)
    monkeypatch.setattr(splitting, "MAX_VISITS", 4000)
    deep = estimate_tail(problem, 4)
    assert deep.estimate is None and "do not mix" in deep.note


def test_inconsistent_repeats_give_no_estimate():
    deep = combine_repeats([RepeatResult("reached", p, 1) for p in (1e-9, 1e-6, 1e-8, 1e-11)])
    assert deep.estimate is None and "do not mix" in deep.note


def test_stops_below_the_minimum_p():
    deep = estimate_tail(make_problem(100), 4)
    assert deep.estimate is None and "1e-12" in deep.note
