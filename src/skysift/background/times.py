"""The times of trials, for methods that require them.

They are drawn from the live time at the measured rate, so that a burst is not in every trial. Where
the data's times do not follow that rate, they are permuted, which assumes nothing about it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.batch import EventBatch
from skysift.background.keyed import draw_uniforms
from skysift.background.sampler import IndependentSampler, Sampler
from skysift.background.time_blocks import TimeBlocks
from skysift.background.time_checks import check_times_are_independent, find_rate_mismatch
from skysift.background.time_density import TimeDensity
from skysift.sky.geometry import TURN, compute_earth_rotation_rad
from skysift.sky.region import Region

# Makes the times independent of the directions that the same key gives.
_KEY_SALT = np.uint64(0xD1B54A32D192ED03)
_MIN_EVENTS_PER_BLOCK, _MIN_DAYS_PER_BLOCK = 50, 4


def add_times(directions: Sampler, density: TimeDensity, name: str) -> TimedSampler:
    """The sampler that gives one sample's trials their times."""
    if not density.is_local:
        check_times_are_independent(directions.events, name)
    arguments = directions.events, directions.rounding, directions, density
    if mismatch := find_rate_mismatch(density):
        return PermutedTimes(*arguments, mismatch)
    return DrawnTimes(*arguments)


@dataclass(frozen=True, eq=False)
class TimedSampler(Sampler):
    directions: Sampler
    density: TimeDensity

    @cached_property
    def mjd(self) -> Floats:
        assert self.events.mjd is not None
        return self.events.mjd

    @cached_property
    def observed(self) -> EventBatch:
        return replace(self.directions.observed, mjd=self.mjd[None])

    def compute_level(self, event_indices: Ints, unmasked_fraction: Floats) -> Floats:
        return self.directions.compute_level(event_indices, unmasked_fraction)

    def describe(self) -> str:
        origin = "inferred from the events" if self.density.is_inferred else "as given"
        return f"{self.density.livetime_days:.4g} days of live time ({origin})"


@dataclass(frozen=True, eq=False)
class DrawnTimes(TimedSampler, IndependentSampler):
    """Draws each event's time independently. In place of a shuffle, it keeps the hour angle."""

    @property
    def mask(self) -> Region | None:
        return self.directions.mask

    @cached_property
    def blocks(self) -> tuple[int, Ints]:
        """The number of equal ranges of the CDF inside which events stay, and each event's.

        As in the shuffle, an hour angle stays near its own time, as the acceptance may change.
        """
        count, density = len(self.mjd), self.density
        limits = count / _MIN_EVENTS_PER_BLOCK, density.livetime_days / _MIN_DAYS_PER_BLOCK
        block_count = max(1, int(min(*limits, np.sqrt(count) / 4) * density.is_local))
        indices = (density.compute_cdf(self.mjd) * block_count).astype(np.int64)
        return block_count, np.minimum(indices, block_count - 1)

    def draw(self, keys: Ints, event_indices: Ints) -> EventBatch:
        if self.mask is None or self.density.is_local:
            return super().draw(keys, event_indices)
        # Only directions are rejected, so each time is drawn once.
        mjd = self._draw_times(keys, event_indices[None], event_indices)
        return replace(self.directions.draw(keys, event_indices), mjd=mjd)

    def propose(self, keys: Ints, counters: Ints, event_indices: Ints) -> EventBatch:
        mjd = self._draw_times(keys, counters, event_indices)
        return self.propose_at(mjd, keys, counters, event_indices)

    def propose_at(
        self, mjd: Floats, keys: Ints, counters: Ints, event_indices: Ints
    ) -> EventBatch:
        """Directions for events at the given times."""
        if isinstance(self.directions, IndependentSampler):
            return replace(self.directions.propose(keys, counters, event_indices), mjd=mjd)
        ra_rad = (compute_earth_rotation_rad(mjd) - self._hour_angle_rad[event_indices]) % TURN
        dec_rad = self.observed.dec_rad[0, event_indices]
        return EventBatch(*self.rounding.round_rotated(ra_rad, dec_rad), mjd=mjd)

    def describe(self) -> str:
        kept = ", keeping hour angles" if self.density.is_local else ""
        return f"times are drawn at the measured rate from {super().describe()}{kept}"

    def _draw_times(self, keys: Ints, counters: Ints, event_indices: Ints) -> Floats:
        block_count, block_indices = self.blocks
        positions = block_indices[event_indices] + draw_uniforms(keys ^ _KEY_SALT, counters)
        return self.density.round_times(self.density.compute_quantiles(positions / block_count))

    @cached_property
    def _hour_angle_rad(self) -> Floats:
        return compute_earth_rotation_rad(self.mjd) - self.observed.ra_rad[0]


@dataclass(frozen=True, eq=False)
class PermutedTimes(TimedSampler):
    """Gives events the times of their shuffle, or else of an independent permutation."""

    reason: str

    def draw(self, keys: Ints, event_indices: Ints) -> EventBatch:
        batch = self.directions.draw(keys, event_indices)
        if (time_index := batch.time_index) is None:
            time_index = self._single_block.permute(keys ^ _KEY_SALT, event_indices)
        return replace(batch, time_index=time_index, mjd=self.mjd[time_index])

    def redraw(self, batch: EventBatch, fraction: float, keys: Ints) -> EventBatch:
        redrawn = self.directions.redraw(batch, fraction, keys)
        if (time_index := redrawn.time_index) is None:
            time_index = np.array(batch.time_index)
            self._single_block.swap_times(time_index, keys ^ _KEY_SALT, fraction)
        return replace(redrawn, time_index=time_index, mjd=self.mjd[time_index])

    def describe(self) -> str:
        return (
            f"in {super().describe()}, times are permuted and not drawn, because {self.reason}; "
            "a burst's times then stay in every trial, which is conservative"
        )

    @cached_property
    def _single_block(self) -> TimeBlocks:
        return TimeBlocks(np.arange(len(self.mjd)), np.array([0, len(self.mjd)]))
