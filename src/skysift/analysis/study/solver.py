"""Find adaptively the mean number of signal events at which each search meets each criterion."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skysift.analysis.study.criteria import BLOCK_COUNT, Criterion, NullDistribution
from skysift.arrays import Floats
from skysift.background.streams import Stream, make_generator
from skysift.errors import ConfigurationError
from skysift.methods.base import Method
from skysift.models import SourceModel
from skysift.simulation.experiment import ExperimentGenerator, ExperimentTask
from skysift.stats.power import PowerCurve, PowerEstimator
from skysift.stats.ties import TiedValues
from skysift.trials.pool_base import Pool

_EXPERIMENTS_PER_DOUBLING = 4
_MIN_ITERATIONS, _MAX_ITERATIONS = 2, 40
_MAX_NULL_EXPERIMENTS = 500
# The scatter of ln(injected events). Crossings closer than this share their pseudo-experiments.
_LOG_COUNT_SCATTER = 0.25
# Fresh trials replace the reused ones where their results differ by this many standard errors.
_MAX_PULL = 2.0
# Each source has its own range of experiment indices, and each experiment its own trial indices.
_EXPERIMENTS_PER_SOURCE, _TRIALS_PER_EXPERIMENT = 2**20, 2**27


class CalibratedSearch:
    """One method, or several jointly. ``groups`` are their slices of the trials' channels."""

    def __init__(
        self, name: str, methods: Sequence[Method], groups: Sequence[slice], null_scores: Floats
    ) -> None:
        start = groups[0].start
        self.name, self.methods, self.channels = name, methods, slice(start, groups[-1].stop)
        self.ties = TiedValues(null_scores[:, self.channels])
        relative_groups = [slice(group.start - start, group.stop - start) for group in groups]
        self.null = NullDistribution(self.select_scores(null_scores), relative_groups)

    def select_scores(self, scores: Floats) -> Floats:
        """This search's channels of ``scores``, with the trials' ties preserved."""
        return self.ties.snap_scores(scores[:, self.channels])


@dataclass
class ThresholdEstimate:
    """The state of the solver for one search and one criterion."""

    search: CalibratedSearch
    criterion: Criterion
    #: The accepted Monte Carlo error, as a multiple of the requested precision.
    error_ratio: float = 1.0
    iteration_count: int = 0
    #: Trials made with the source in the dataset, which check the reuse of the search's own.
    fresh_null: NullDistribution | None = None
    uses_fresh: bool = False

    @property
    def null(self) -> NullDistribution:
        return self.fresh_null if self.fresh_null and self.uses_fresh else self.search.null


class PowerSampler:
    """Accumulates pseudo-experiments of one source. All searches share them, and so are paired."""

    def __init__(
        self,
        rng: np.random.Generator,
        max_signal_count: int,
        precision: float,
        acceptance_error: float = 0.0,
    ) -> None:
        self._rng, self.max_signal_count = rng, max_signal_count
        self.precision, self.acceptance_error = precision, acceptance_error
        self.signal_counts: list[int] = []
        self.scores: list[Floats] = []
        self._estimators: dict[int, PowerEstimator] = {}

    def add_experiments(self, signal_counts: Sequence[int], scores: Floats) -> None:
        self.signal_counts += signal_counts
        self.scores.append(scores)
        self._estimators.clear()

    def compute_signal_strength(
        self, estimate: ThresholdEstimate, null: NullDistribution
    ) -> tuple[float, float]:
        """The mean number of events, and its error from the pseudo-experiments and the trials."""
        mean, error = self.find_crossing(estimate, null)
        return mean, float(np.hypot(error, self._compute_null_error(estimate, null)))

    def fit_power_curve(self, estimate: ThresholdEstimate, null: NullDistribution) -> PowerCurve:
        # Background trials are the pseudo-experiments with zero injected events.
        null_scores = null.scores[:: 1 + len(null.scores) // _MAX_NULL_EXPERIMENTS]
        if (null_count := len(null_scores)) not in self._estimators:
            counts = np.append(np.zeros(null_count, int), self.signal_counts)
            self._estimators[null_count] = PowerEstimator(counts, self.acceptance_error)
        signal_scores = estimate.search.select_scores(np.concatenate(self.scores))
        scores = np.concatenate([null_scores, signal_scores])
        return self._estimators[null_count].fit(estimate.criterion.exceeds_threshold(null, scores))

    def find_crossing(
        self, estimate: ThresholdEstimate, null: NullDistribution
    ) -> tuple[float, float]:
        return self.fit_power_curve(estimate, null).find_crossing(estimate.criterion.required_power)

    def _compute_null_error(self, estimate: ThresholdEstimate, null: NullDistribution) -> float:
        means = [self.find_crossing(estimate, half)[0] for half in null.half_samples]
        finite_means = [mean for mean in means if np.isfinite(mean)]
        return float(np.std(finite_means, ddof=1)) if len(finite_means) > 1 else np.inf

    def choose_signal_counts(self, estimates: Sequence[ThresholdEstimate]) -> list[int]:
        """The numbers of events to inject in the next iteration; empty on convergence."""
        if not self.signal_counts:
            return [1, 2, 4, 8, 16] * _EXPERIMENTS_PER_DOUBLING
        estimates = [e for e in estimates if e.criterion.is_reachable(e.null)]
        crossings = [self.find_crossing(estimate, estimate.null) for estimate in estimates]
        counts: list[int] = []
        centres: list[float] = []
        if (
            np.isinf(crossings).any()
            and (largest := max(self.signal_counts)) < self.max_signal_count
        ):
            counts += [min(2 * largest, self.max_signal_count)] * _EXPERIMENTS_PER_DOUBLING
        scatter = np.hypot(_LOG_COUNT_SCATTER, self.acceptance_error / 2)
        size = max(16, round(0.05 / self.precision**2))
        for estimate, (mean, error) in zip(estimates, crossings, strict=True):
            iteration = estimate.iteration_count
            max_error = estimate.error_ratio * self.precision * mean
            is_precise = iteration >= _MIN_ITERATIONS and error <= max_error
            if np.isinf(mean) or is_precise or iteration >= _MAX_ITERATIONS:
                continue
            estimate.iteration_count += 1
            # A high power is determined by the experiments that fail, which have fewer events.
            centre = mean * (1.3 - 0.6 * estimate.criterion.required_power)
            if all(abs(np.log(centre / other)) > _LOG_COUNT_SCATTER for other in centres):
                centres.append(centre)
                means = centre * self._rng.lognormal(0, scatter, size)
                counts += self._rng.poisson(means).clip(1, self.max_signal_count).tolist()
        return counts


class SignalStrengthSolver(PowerSampler):
    """A sampler that runs its pseudo-experiments.

    `position_index` keys the random numbers. `label` is that of progress reports, or None for none.
    """

    def __init__(
        self,
        pool: Pool,
        generator: ExperimentGenerator,
        methods: Sequence[Method],
        source: SourceModel,
        position_index: int,
        max_signal_count: int,
        precision: float,
        acceptance_error: float = 0.0,
        label: str | None = None,
    ) -> None:
        self.pool, self.methods, self.source, self.label = pool, methods, source, label
        self._indices = itertools.count(position_index * _EXPERIMENTS_PER_SOURCE)
        rng = make_generator(generator.seed, Stream.INJECTION, next(self._indices))
        super().__init__(rng, max_signal_count, precision, acceptance_error)

    def run_until_converged(self, estimates: Sequence[ThresholdEstimate]) -> None:
        """Add pseudo-experiments until each estimate has the precision, or cannot be reached."""
        while signal_counts := self.choose_signal_counts(estimates):
            self._run_experiments(signal_counts)

    def check_with_fresh_trials(
        self, estimate: ThresholdEstimate, check_trial_count: int, full_trial_count: int
    ) -> None:
        """Run fresh trials at the crossing. If they contradict the reused ones, replace those."""
        reused_mean, _ = self.find_crossing(estimate, estimate.null)
        if np.isinf(reused_mean):
            return
        fresh_null = self._run_fresh_trials(estimate.search, reused_mean, check_trial_count)
        estimate.fresh_null = fresh_null
        fresh_mean, _ = self.find_crossing(estimate, fresh_null)
        errors = [self._compute_null_error(estimate, null) for null in (estimate.null, fresh_null)]
        # A difference within the requested precision is accepted, however significant it is.
        tolerance = max(_MAX_PULL * np.linalg.norm(errors), self.precision * reused_mean)
        if abs(fresh_mean - reused_mean) <= tolerance:
            return
        mean = fresh_mean if np.isfinite(fresh_mean) else reused_mean
        estimate.fresh_null = self._run_fresh_trials(estimate.search, mean, full_trial_count)
        estimate.uses_fresh = True
        self.run_until_converged([estimate])

    def _run_experiments(self, counts: Sequence[int]) -> None:
        tasks = [ExperimentTask(self.methods, self.source, n, next(self._indices)) for n in counts]
        self.add_experiments(counts, run_tasks(self.pool, tasks, self.label))

    def _run_fresh_trials(
        self, search: CalibratedSearch, mean: float, trial_count: int
    ) -> NullDistribution:
        tasks, signal_count = [], max(round(mean), 1)
        for index in itertools.islice(self._indices, BLOCK_COUNT):
            start = index * _TRIALS_PER_EXPERIMENT
            trials = range(start, start - (-trial_count // BLOCK_COUNT))
            tasks.append(ExperimentTask(search.methods, self.source, signal_count, index, trials))
        scores = run_tasks(self.pool, tasks, self.label and f"{self.label}, fresh trials")
        return NullDistribution(search.ties.snap_scores(scores), search.null.groups)


def run_tasks(pool: Pool, tasks: Sequence[ExperimentTask], label: str | None) -> Floats:
    parts = pool.map(ExperimentGenerator.run_task, tasks, label)
    check_channel_counts({part.shape[1] for part in parts})
    return np.concatenate(parts)


def get_max_signal_count(event_count: int) -> int:
    return max(event_count // 4, 200)


def check_channel_counts(distinct_counts: set[int]) -> None:
    if len(distinct_counts) > 1:
        raise ConfigurationError(
            "a method's channels change with the injected events: give its settings explicitly"
        )
