"""Pseudo-experiments: scrambled datasets with an injected source, analysed as real data is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skysift.arrays import Floats
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.background.streams import Stream, make_generator
from skysift.methods.base import Method
from skysift.models import SourceModel
from skysift.simulation.injection import Columns, Injector
from skysift.trials.scorer import Scorer


@dataclass(frozen=True)
class ExperimentTask:
    """One pseudo-experiment or, with ``trials``, background trials of its dataset."""

    methods: Sequence[Method]
    source: SourceModel
    signal_count: int
    #: Keys the random numbers of the injection and of the scramble.
    experiment_index: int
    trials: range | None = None


@dataclass(frozen=True)
class ExperimentGenerator:
    """The state that all tasks of a study share. It is sent to each worker once."""

    background: Background
    injector: Injector
    seed: int

    def run_task(self, task: ExperimentTask) -> Floats:
        """The test statistics, as (datasets, channels)."""
        background = self.inject_source(task.source, task.signal_count, task.experiment_index)
        scorer = Scorer(background, task.methods)
        if task.trials is None:
            return scorer.score(self.draw_experiment(scorer.background, task.experiment_index))
        stream = Stream.CALIBRATION if task.signal_count else Stream.TRIALS
        return scorer.score_trials(self.seed, task.trials, stream)

    def inject_source(self, source: SourceModel, count: int, experiment_index: int) -> Background:
        """The background with ``count`` signal events appended, which enter its estimate."""
        if not count:
            return self.background
        rng = make_generator(self.seed, Stream.INJECTION, experiment_index)
        signal = self.injector.draw(source, count, rng)
        return self.append_events(signal | {"row": np.full(count, -1)})

    def append_events(self, signal: Columns) -> Background:
        events = self.background.events
        joined = {name: np.append(data, signal[name]) for name, data in events.columns().items()}
        return self.background.with_events(replace(events, **joined))  # type: ignore[arg-type]

    def draw_experiment(self, background: Background, experiment_index: int) -> EventBatch:
        """Scramble a background from `inject_source`, except for its injected events."""
        scrambled = background.draw(self.seed, [experiment_index], stream=Stream.INJECTION)
        return scrambled.replace_events(background.events.row < 0, background.observed())
