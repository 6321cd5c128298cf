import pickle
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from skysift.methods.base import Method
from skysift.trials import progress, scorer
from skysift.trials.pools import open_pool
from skysift.trials.run import run_trials
from skysift.trials.scorer import Scorer
from validation.wedges import BoundWedges, Wedges, make_wedge_scorer


class BoundEventRA(BoundWedges):
    def __init__(self, needs):
        self.needs, self.channels = np.array(needs), [str(index) for index in needs]

    def score(self, batch):
        return batch.ra_rad


@dataclass(frozen=True)
class EventRA(Method):
    name: ClassVar[str] = "picks"
    needs: ClassVar[list] = [7, 2]

    def bind(self, background):
        return BoundEventRA(self.needs)


class OtherEventRA(EventRA):
    needs: ClassVar[list] = [2, 30, 1]


@pytest.mark.parametrize(
    "methods", [[EventRA()], [EventRA(), OtherEventRA()], [EventRA(), Wedges()]]
)
def test_drawing_a_subset_of_events_gives_identical_statistics(methods, monkeypatch):
    monkeypatch.setattr(scorer, "BATCH_DIRECTIONS", 10)
    background = make_wedge_scorer(200).background
    joint, batch = Scorer(background, methods), background.draw(3, np.arange(5, 25))
    scores = joint.score_trials(3, range(5, 25))
    assert np.array_equal(scores, joint.score(batch))
    assert np.array_equal(scores[:, joint.groups[0]], batch.ra_rad[:, [7, 2]])
    assert joint.score_observed()[0] == background.events.ra_rad[7]


def test_statistics_are_independent_of_workers_and_pickling():
    original = make_wedge_scorer(200)
    expected = original.score_trials(1, range(3000))
    copy = pickle.loads(pickle.dumps(original))
    for workers in (1, 3):
        assert np.array_equal(run_trials(copy, 1, range(3000), workers), expected)


@pytest.mark.parametrize("workers", [1, 3])
def test_map_keeps_order_limits_blas_and_propagates_errors(workers):
    def divide(shared, item):
        assert all(e["num_threads"] == 1 for e in threadpool_info() if e["user_api"] == "blas")
        return shared / item

    with open_pool(12, workers) as pool:
        assert pool.map(divide, [1, 2, 3, 4, 6]) == [12, 6, 4, 3, 2]
        with pytest.raises(ZeroDivisionError):
            pool.map(divide, [1, 0, 3])


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_gives_the_expected_time_early(monkeypatch, capsys, terminal):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    with progress.Progress("Trials", 1000, done=100) as bar:
        for _ in range(10):
            now[0] += 1
            bar.advance()
    stderr = capsys.readouterr().err
    assert "105 of 1,000, about 0:14:55 left" in stderr
    assert terminal or stderr.count("\n") == 1
