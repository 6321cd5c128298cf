"""Scrambling by shuffling the events' times.

At a fixed local direction, a change of time is a rotation in RA by the Earth's rotation between
the two times.
"""

from functools import cached_property

import numpy as np
from numpy import uint64

from skysift.arrays import Bools, Floats, Ints
from skysift.background.batch import EventBatch
from skysift.background.keyed import derive_subkeys
from skysift.background.sampler import Sampler
from skysift.background.shuffle_density import ShuffleDensity
from skysift.background.streams import Stream, derive_key, make_generator
from skysift.background.time_blocks import TimeBlocks
from skysift.jit import kernel
from skysift.sky.geometry import TURN, compute_earth_rotation_rad

_MAX_SWEEPS = 300
_MOVES_PER_EVENT = 6


class TimeShuffle(Sampler):
    """Permutes times inside blocks; under a mask, by permutations that keep every event allowed.

    Those are reached by sweeps of random swaps. The data is swept to a hub, and each trial is
    swept from that hub as often, so that data and trials are exchangeable however well the
    sweeps mix (Besag and Clifford, Biometrika 76, 633).
    """

    def draw(self, keys: Ints, event_indices: Ints) -> EventBatch:
        if self.mask is None:
            return self._make_batch(event_indices, self._blocks.permute(keys, event_indices))
        return self._make_batch(
            event_indices, self._run_sweeps(self._hub, keys).take(event_indices, axis=1)
        )

    def redraw(self, batch: EventBatch, fraction: float, keys: Ints) -> EventBatch:
        assert batch.time_index is not None
        time_indices = batch.time_index.copy()
        self._blocks.swap_times(
            time_indices, keys, fraction, self._is_allowed if self.mask else None
        )
        return self._make_batch(np.arange(len(self.events)), time_indices)

    def compute_ra_profile(self, event_indices: Ints, unmasked_fraction: Floats) -> Floats:
        return self._density.compute_ra_profile(event_indices, unmasked_fraction)

    @cached_property
    def _rotation_rad(self) -> Floats:
        assert self.events.mjd is not None
        return compute_earth_rotation_rad(self.events.mjd)

    @cached_property
    def _blocks(self) -> TimeBlocks:
        assert self.events.mjd is not None
        return TimeBlocks.from_times(self.events.mjd, self._allowed_fraction)

    @cached_property
    def _density(self) -> ShuffleDensity:
        ra_rad, dec_rad = self.observed.ra_rad[0], self.observed.dec_rad[0]
        hour_angle_rad = (self._rotation_rad - ra_rad) % TURN
        return ShuffleDensity(hour_angle_rad, dec_rad, self._rotation_rad, self._blocks)

    @cached_property
    def _allowed_fraction(self) -> float:
        """The fraction of (event, time) pairs that are allowed, whichever event has which time."""
        if self.mask is None:
            return 1.0
        count = len(self.events)
        ranks = make_generator(1, Stream.EXPECTATION).integers(
            count, size=(1 + 4000 // count, count)
        )
        time_indices = np.argsort(self._rotation_rad)[ranks]
        return float(self._is_allowed(np.arange(count), time_indices).mean())

    @cached_property
    def _sweep_count(self) -> int:
        swap_probability = max(self._allowed_fraction**2, _MOVES_PER_EVENT / _MAX_SWEEPS)
        return int(np.ceil(_MOVES_PER_EVENT / swap_probability))

    @cached_property
    def _hub(self) -> Ints:
        keys = np.array([derive_key(0, Stream.EXPECTATION)])
        return self._run_sweeps(np.arange(len(self.events)), keys)

    def _make_batch(self, event_indices: Ints, time_indices: Ints) -> EventBatch:
        """The events at other events' times. The two index arrays broadcast."""
        ra_rad, rotation_rad = (
            np.atleast_2d(values[event_indices])
            for values in (self.observed.ra_rad[0], self._rotation_rad)
        )
        ra_rad = _rotate_ra(self._rotation_rad, time_indices, ra_rad, rotation_rad)
        dec_rad = self.observed.dec_rad[0, event_indices]
        return EventBatch(*self.rounding.round_rotated(ra_rad, dec_rad), time_indices)

    def _is_allowed(self, event_indices: Ints, time_indices: Ints) -> Bools:
        assert self.mask is not None
        batch = self._make_batch(event_indices, time_indices)
        return self.mask.contains(batch.ra_rad, batch.dec_rad)

    def _run_sweeps(self, start: Ints, keys: Ints) -> Ints:
        time_indices = np.tile(start, (len(keys), 1))
        sweep_keys = np.array(
            [derive_subkeys(uint64(key), np.arange(self._sweep_count)) for key in keys]
        )
        for sweep in range(self._sweep_count):
            self._blocks.swap_times(time_indices, sweep_keys[:, sweep].copy(), 1, self._is_allowed)
        return time_indices


@kernel
def _rotate_ra(
    rotation: Floats, time_indices: Ints, observed_ra: Floats, observed_rotation: Floats
) -> Floats:
    ra = np.empty(time_indices.shape)
    for i in range(len(time_indices)):
        row = i if len(observed_ra) > 1 else 0
        for j in range(time_indices.shape[1]):
            # Exact at an event's own time: a trial that equals the data must tie with it.
            shift = rotation[time_indices[i, j]] - observed_rotation[row, j]
            rotated = observed_ra[row, j] + shift
            rotated += TURN * (rotated < 0)
            ra[i, j] = rotated - TURN * (rotated >= TURN)
    return ra
