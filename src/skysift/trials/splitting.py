"""Adaptive multilevel splitting: a tiny probability, as a product of moderate ones.

Markov chains, whose proposals are partial rescrambles, sample the datasets whose statistic is at
least a lower bound. The fraction of their states that also reach a higher level is one factor.
That level becomes the next lower bound, and a sample of those states restarts the chains.
"""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from skysift.background.batch import EventBatch
from skysift.background.streams import Stream, make_generator
from skysift.trials.scorer import BATCH_DIRECTIONS

if TYPE_CHECKING:
    from skysift.arrays import Floats, Ints
    from skysift.stats.calibration import Calibration
    from skysift.trials.scorer import Scorer

#: A chain seldom changes the position or kind of its excess, so covering all takes many chains.
MAX_CHAINS, MIN_CHAINS = 128, 16
#: Directions that a repeat's chains may hold; larger samples get fewer chains.
MAX_DIRECTIONS = 2**23
VISITS_PER_LEVEL = 2048
#: The fraction of the chains above a new level.
SURVIVAL_FRACTION = 0.25
TARGET_ACCEPTANCE_RATE = 0.35
MIN_HITS = 20
MAX_VISITS = 16 * VISITS_PER_LEVEL
MAX_LEVELS = 100
MIN_DEEP_TAIL_P = 1e-12


@dataclass(frozen=True)
class TailProblem:
    """The probability that the statistic of a background-only dataset reaches `target`."""

    scorer: Scorer
    calibration: Calibration
    target: float
    seed: int

    def compute_statistic(self, batch: EventBatch) -> Floats:
        return self.calibration.compute_statistic(self.scorer.score(batch))


@dataclass
class Population:
    batch: EventBatch
    statistic: Floats

    def take(self, indices: Ints) -> Population:
        return Population(self.batch.take(indices, 0), self.statistic[indices])

    def put(self, target_indices: Ints, source: Population, indices: Ints) -> None:
        self.statistic[target_indices] = source.statistic[indices]
        for name, values in vars(self.batch).items():
            if values is not None:
                values[target_indices] = getattr(source.batch, name)[indices]


class Repeat:
    """One independent estimate. It advances in short steps, so it can be paused or transferred."""

    def __init__(self, number: int, seed: int, event_count: int) -> None:
        self.number = number
        self.chain_count = int(np.clip(MAX_DIRECTIONS // event_count, MIN_CHAINS, MAX_CHAINS))
        self.rng = make_generator(seed, Stream.REDRAW, number, 0)
        #: None while it runs; then "reached", "stuck", or "beyond" if p fell below SMALLEST_P.
        self.outcome: str | None = None
        self.p = 1.0
        self.evaluations = self.levels = 0
        self.fraction = 1.0
        self._batch_size = int(np.clip(BATCH_DIRECTIONS // event_count, 1, self.chain_count))

    def advance(self, problem: TailProblem, seconds: float) -> None:
        """Run for about `seconds`. The outcome does not depend on where it pauses."""
        deadline = time.monotonic() + seconds
        while self.outcome is None and time.monotonic() < deadline:
            if self.evaluations < self.chain_count:
                self._initialize_chains(problem)
                continue
            first = self._visits % self.chain_count
            self._apply_proposals(
                problem, np.arange(first, min(first + self._batch_size, self.chain_count))
            )
            if self._visits % self.chain_count == 0:
                self._finalize_sweep(problem)

    def _allocate_counters(self, count: int) -> Ints:
        """Random-number counters that no other draw, of this repeat or another, uses."""
        self.evaluations += count
        return ((self.number + 1) << 40) + np.arange(self.evaluations - count, self.evaluations)

    def _initialize_chains(self, problem: TailProblem) -> None:
        target_indices = np.arange(
            self.evaluations, min(self.evaluations + self._batch_size, self.chain_count)
        )
        background = problem.scorer.background
        batch = background.draw(
            problem.seed, self._allocate_counters(len(target_indices)), stream=Stream.REDRAW
        )
        drawn = Population(batch, problem.compute_statistic(batch))
        if target_indices[0] == 0:
            self._chains = drawn.take(np.zeros(self.chain_count, int))
        self._chains.put(target_indices, drawn, np.arange(len(target_indices)))
        if self.evaluations == self.chain_count:
            self._select_next_level(problem, -np.inf)

    def _select_next_level(self, problem: TailProblem, lower_bound: float) -> None:
        """Choose the next level: just above a chain's statistic, so that ties cannot stall it."""
        sorted_statistics = np.sort(self._chains.statistic)
        level = np.nextafter(
            sorted_statistics[-1 - round(SURVIVAL_FRACTION * self.chain_count)], np.inf
        )
        self._lower_bound, self._level = lower_bound, min(level, problem.target)
        self._visits = self._hits = self._accepted = 0
        self._reservoir = self._chains.take(np.arange(self.chain_count))

    def _apply_proposals(self, problem: TailProblem, indices: Ints) -> None:
        # Different kinds of excess need proposals of different sizes.
        fraction = min(self.fraction * 2 ** self.rng.uniform(-1, 1), 1.0)
        batch = problem.scorer.background.redraw(
            self._chains.batch.take(indices, 0),
            fraction,
            problem.seed,
            self._allocate_counters(len(indices)),
        )
        proposed = Population(batch, problem.compute_statistic(batch))
        accepted = np.flatnonzero(proposed.statistic >= self._lower_bound)
        self._chains.put(indices[accepted], proposed, accepted)
        self._accepted += len(accepted)
        self._visits += len(indices)
        self._update_reservoir(indices[self._chains.statistic[indices] >= self._level])

    def _update_reservoir(self, hits: Ints) -> None:
        """Keep a reservoir sample of the visits that reach the level (Vitter's algorithm R)."""
        order = self._hits + np.arange(len(hits))
        target_indices = np.where(order < self.chain_count, order, self.rng.integers(order + 1))
        is_kept = target_indices < self.chain_count
        self._reservoir.put(target_indices[is_kept], self._chains, hits[is_kept])
        self._hits += len(hits)

    def _finalize_sweep(self, problem: TailProblem) -> None:
        scale_factor = np.exp(self._accepted / self.chain_count - TARGET_ACCEPTANCE_RATE)
        min_fraction = 0.5 / len(problem.scorer.background.events)
        self.fraction, self._accepted = (
            float(np.clip(self.fraction * scale_factor, min_fraction, 1)),
            0,
        )
        if self._visits >= MAX_VISITS and self._hits < MIN_HITS:
            self._set_outcome("stuck")
        elif self._visits >= VISITS_PER_LEVEL and self._hits >= MIN_HITS:
            self._advance_level(problem)

    def _advance_level(self, problem: TailProblem) -> None:
        self.p *= self._hits / self._visits
        self.levels += 1
        if self._level >= problem.target:
            self._set_outcome("reached")
        elif self.p < MIN_DEEP_TAIL_P:
            self._set_outcome("beyond")
        elif self.levels == MAX_LEVELS:
            self._set_outcome("stuck")
        else:
            permutation = self.rng.permutation(min(self._hits, self.chain_count))
            self._chains = self._reservoir.take(np.resize(permutation, self.chain_count))
            self._select_next_level(problem, self._level)

    def _set_outcome(self, outcome: str) -> None:
        self.outcome = outcome
        del self._chains, self._reservoir
