"""Pseudo-experiments for many sources at once.

Binding a method to a dataset with injected events costs far more than scoring it. Distant sources
therefore share a scramble, and several scrambles share a binding: each leaves its own injected
events at their sources, and scrambles those of the others like background.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from skysift.arrays import Floats
from skysift.background.background import Background
from skysift.background.streams import Stream
from skysift.methods.base import Method
from skysift.simulation.experiment import ExperimentGenerator
from skysift.simulation.injection import Columns, concatenate_columns
from skysift.sky.geometry import compute_separation_rad
from skysift.trials.scorer import Scorer

#: Signal counts by source index, for one scramble.
type Injections = dict[int, int]

_MAX_SCRAMBLES_PER_TASK = 16
# Sources share a scramble if they are this many times the sum of their radii apart.
_SEPARATION_RADII = 2.0
# The injected events that a source's band of declination may hold, as a fraction of its real ones.
# With a smearing, they also distort the estimate of the background's spectrum.
_MAX_INJECTED_FRACTION, _MAX_INJECTED_FRACTION_WITH_SMEARING = 0.03, 0.003


@dataclass(frozen=True)
class SharedTask:
    methods: Sequence[Method]
    #: The injected events of each scramble.
    signals: Sequence[Columns]
    #: Keys the scrambles' random numbers.
    index: int


def split_events(events: Columns, counts: Sequence[int]) -> Iterator[Columns]:
    for start, stop in pairwise(accumulate(counts, initial=0)):
        yield {name: values[start:stop] for name, values in events.items()}


def run_shared_task(generator: ExperimentGenerator, task: SharedTask) -> Floats:
    """The test statistics, as (scrambles, channels)."""
    rows = -1 - np.arange(len(task.signals))
    counts = [len(signal["ra_deg"]) for signal in task.signals]
    signal = concatenate_columns(task.signals) | {"row": np.repeat(rows, counts)}
    scorer = Scorer(generator.append_events(signal), task.methods)
    background, observed = scorer.background, scorer.background.observed()
    scores = []
    for number, row in enumerate(rows, task.index * _MAX_SCRAMBLES_PER_TASK):
        scrambled = background.draw(generator.seed, [number], stream=Stream.INJECTION)
        batch = scrambled.replace_events(background.events.row == row, observed)
        scores.append(scorer.score(batch))
    return np.concatenate(scores)


class ExperimentPacker:
    """Decides which pseudo-experiments share a scramble, and which scrambles share a task."""

    def __init__(
        self, background: Background, ra_rad: Floats, dec_rad: Floats, radius_rad: Floats
    ) -> None:
        """`radius_rad` holds most of each source's events, and most of its search's weight."""
        separation_rad = _SEPARATION_RADII * (radius_rad[:, None] + radius_rad)
        distance_rad = compute_separation_rad(ra_rad[:, None], dec_rad[:, None], ra_rad, dec_rad)
        self._is_close = distance_rad <= separation_rad
        half_width_rad = separation_rad.diagonal()
        #: Whether the row's source lies in the band of the column's.
        self._is_in_band = np.abs(dec_rad[:, None] - dec_rad) <= half_width_rad
        sorted_dec_rad = np.sort(background.events.dec_rad)
        low, high = sorted_dec_rad.searchsorted(dec_rad + np.outer([-1, 1], half_width_rad))
        has_smearing = background.dataset.has_smearing
        fraction = _MAX_INJECTED_FRACTION_WITH_SMEARING if has_smearing else _MAX_INJECTED_FRACTION
        self._max_band_counts = fraction * (high - low)
        self._max_total_count = _MAX_INJECTED_FRACTION * len(sorted_dec_rad)

    def pack(self, signal_counts: Mapping[int, Sequence[int]]) -> Iterator[list[Injections]]:
        """Each task's scrambles. Together they have every source's `signal_counts` once."""
        pending = {index: deque(counts) for index, counts in signal_counts.items() if counts}
        while pending:
            yield self._fill_task(pending)

    def _fill_task(self, pending: dict[int, deque[int]]) -> list[Injections]:
        scrambles: list[Injections] = []
        band_counts, total_count = np.zeros(len(self._is_close)), 0
        is_used = np.zeros(len(self._is_close), bool)
        while len(scrambles) < _MAX_SCRAMBLES_PER_TASK:
            injections, is_blocked = {}, np.zeros_like(is_used)
            for index in sorted(pending, key=lambda index: -len(pending[index])):
                count, bands = pending[index][0], self._is_in_band[index]
                if is_blocked[index] or 0 < total_count > self._max_total_count - count:
                    continue
                # An experiment that is alone in its band may have any number of events.
                is_full = (band_counts > 0) & (band_counts + count > self._max_band_counts)
                if is_full[index] or (is_full & is_used & bands).any():
                    continue
                injections[index] = pending[index].popleft()
                if not pending[index]:
                    del pending[index]
                is_used[index] = True
                is_blocked |= self._is_close[index]
                band_counts += count * bands
                total_count += count
            if not injections:
                break
            scrambles.append(injections)
        return scrambles
