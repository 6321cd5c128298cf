"""The events that trials have inside time windows, without drawing all the others."""

from typing import NamedTuple, Self

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.batch import EventBatch
from skysift.background.keyed import draw_uniform
from skysift.background.times import DrawnTimes
from skysift.jit import kernel
from skysift.response.livetime import GoodTimeIntervals

# Makes the choice of events independent of the directions that the same key gives.
_KEY_SALT = np.uint64(0xA0761D6478BD642F)


class EventList(NamedTuple):
    """Events of several trials, as flat arrays."""

    trial_index: Ints
    event_index: Ints
    ra_rad: Floats
    dec_rad: Floats
    mjd: Floats

    @classmethod
    def from_batch(cls, batch: EventBatch, event_indices: Ints) -> Self:
        assert batch.mjd is not None
        trial_indices = np.arange(len(batch)).repeat(len(event_indices))
        arrays = batch.ra_rad.ravel(), batch.dec_rad.ravel(), batch.mjd.ravel()
        return cls(trial_indices, np.tile(event_indices, len(batch)), *arrays)

    def take(self, indices: Ints) -> Self:
        return type(self)(*(values[indices] for values in self))


class WindowSampler:
    """Has the distribution of an unmasked `DrawnTimes` inside the windows, but other draws."""

    def __init__(self, sampler: DrawnTimes, members: Ints, windows_mjd: Floats) -> None:
        self._sampler, self._members, density = sampler, members, sampler.density
        # A time just outside a window may be rounded into it.
        starts, stops = windows_mjd[:, 0] - density.step_days, windows_mjd[:, 1] + density.step_days
        edges = density.compute_cdf(GoodTimeIntervals.from_intervals(starts, stops).edges_mjd)
        # The windows laid end to end, in units of the CDF.
        self._cdf_edges = edges
        self._packed_edges = np.append(0, np.cumsum(edges[1::2] - edges[::2])).repeat(2)[1:-1]
        block_count, block_indices = sampler.blocks
        self._order = np.argsort(block_indices, kind="stable")
        self._block_starts = block_indices[self._order].searchsorted(np.arange(block_count + 1))
        self._packed_blocks = np.interp(
            np.linspace(0, 1, block_count + 1), edges, self._packed_edges
        )
        #: The mean number of events in a trial.
        self.mean_count = float(self._packed_edges[-1] * len(members))

    def draw(self, keys: Ints) -> EventList:
        trial_indices, ranks, packed = _select_events(
            keys ^ _KEY_SALT, self._block_starts, self._packed_blocks
        )
        density, indices = self._sampler.density, self._order[ranks]
        mjd = density.compute_quantiles(np.interp(packed, self._packed_edges, self._cdf_edges))
        mjd, column = density.round_times(mjd), indices[:, None]
        batch = self._sampler.propose_at(mjd[:, None], keys[trial_indices], column, column)
        directions = batch.ra_rad.ravel(), batch.dec_rad.ravel()
        return EventList(trial_indices, self._members[indices], *directions, mjd)


@kernel
def _select_events(
    keys: Ints, block_starts: Ints, packed_blocks: Floats
) -> tuple[Ints, Ints, Floats]:
    """Select each event with the probability of its block's windows, by geometric skips."""
    trial_indices, ranks, positions = [0][:0], [0][:0], [0.0][:0]
    block_count = len(block_starts) - 1
    for trial in range(len(keys)):
        counter = 0
        for block in range(block_count):
            low, width = packed_blocks[block], packed_blocks[block + 1] - packed_blocks[block]
            if width <= 0:
                continue
            scale = 1 / np.log1p(-min(width * block_count, 1 - 1e-15))
            rank = block_starts[block] - 1.0
            while True:
                rank += 1 + np.floor(np.log(1 - draw_uniform(keys[trial], counter)) * scale)
                counter += 2
                if rank >= block_starts[block + 1]:
                    break
                trial_indices.append(trial)
                ranks.append(int(rank))
                positions.append(low + width * draw_uniform(keys[trial], counter - 1))
    return np.array(trial_indices), np.array(ranks), np.array(positions)
