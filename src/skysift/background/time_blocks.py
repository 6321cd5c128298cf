"""Consecutive blocks of a sample's times, inside which times are shuffled.

A shuffle assumes that the acceptance is the same at all the times that it exchanges. In short
blocks that holds for a detector that changes, except in the one block where the change occurs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.background.keyed import draw_uniforms, permute_in_blocks

# Blocks are measured in hours that contain an event, so that a burst cannot fill a block alone.
_MIN_HOURS_PER_BLOCK = 100
# The number of times that each event can take without entering a mask.
_MIN_ALLOWED_TIMES = 50


@dataclass(frozen=True, eq=False)
class TimeBlocks:
    #: Event indices in order of time, and the ranks in that order at which blocks start and end.
    order: Ints
    edges: Ints

    @classmethod
    def from_times(cls, mjd: Floats, allowed_fraction: float = 1.0) -> Self:
        """``allowed_fraction`` is the probability that a shuffled event is outside the masks."""
        order = np.argsort(mjd, kind="stable")
        hour_starts = np.flatnonzero(np.diff(np.floor(24 * mjd[order]), prepend=-np.inf))
        max_block_count = min(
            len(hour_starts) / _MIN_HOURS_PER_BLOCK,
            len(mjd) * allowed_fraction / _MIN_ALLOWED_TIMES,
            # The bias from the block with a change then falls with the number of events.
            np.sqrt(len(mjd)) / 2,
        )
        block_count = max(1, int(max_block_count))
        starts = hour_starts[np.arange(block_count) * len(hour_starts) // block_count]
        return cls(order, np.append(starts, len(mjd)))

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def block_indices(self) -> Ints:
        """The block of each event."""
        return self._block_of_rank[self._ranks]

    def permute(self, keys: Ints, event_indices: Ints) -> Ints:
        """For each key, the events whose times its random permutation gives to these events."""
        ranks, blocks = self._ranks[event_indices], self.block_indices[event_indices]
        return self.order[permute_in_blocks(keys, ranks, blocks, self.edges)]

    def swap_times(
        self,
        time_indices: Ints,
        keys: Ints,
        fraction: float = 1.0,
        is_allowed: Callable[[Ints, Ints], Bools] | None = None,
    ) -> None:
        """Swap, in place, the times of a fraction of random disjoint pairs inside blocks.

        A swap is rejected unless ``is_allowed(event_indices, time_indices)`` for both events.
        """
        event_indices = self.permute(keys, self._paired_events)
        pair_count = event_indices.shape[1] // 2
        current = np.take_along_axis(time_indices, event_indices, axis=1)
        proposed = np.roll(current, pair_count, axis=1)
        accepted = np.ones((len(keys), pair_count), bool)
        if is_allowed:
            allowed = is_allowed(event_indices, proposed)
            accepted = allowed[:, :pair_count] & allowed[:, pair_count:]
        if fraction < 1:
            # Negative counters are independent of the permutation's round keys.
            uniforms = draw_uniforms(keys, -2 - np.arange(pair_count)[None])
            accepted &= uniforms < max(fraction, 2 / len(self.order))
        swapped = np.where(np.tile(accepted, 2), proposed, current)
        np.put_along_axis(time_indices, event_indices, swapped, axis=1)

    @cached_property
    def _ranks(self) -> Ints:
        ranks = np.empty_like(self.order)
        ranks[self.order] = np.arange(len(ranks))
        return ranks

    @cached_property
    def _block_of_rank(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.edges))

    @cached_property
    def _paired_events(self) -> Ints:
        offsets = np.arange(len(self.order)) - self.edges[self._block_of_rank]
        second_ranks = np.flatnonzero(offsets % 2)
        return self.order[np.concatenate([second_ranks - 1, second_ranks])]
