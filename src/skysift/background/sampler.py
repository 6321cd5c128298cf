"""How one sample's background-only directions are drawn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.batch import EventBatch
from skysift.background.keyed import draw_uniforms
from skysift.background.profile import estimate_declination_profile
from skysift.background.rounding import Rounding
from skysift.errors import BackgroundError
from skysift.events.table import Events
from skysift.response.exposure import Model
from skysift.sky.geometry import TURN
from skysift.sky.raster import ROWS, average_rows
from skysift.sky.region import Region

# A draw's counter holds the event in its low bits, then the coordinate, then the attempt.
_COORDINATE, _ATTEMPT = 1 << 32, 1 << 33
_MAX_ATTEMPTS = 1 << 24
_MAX_BATCH_DRAWS = 1 << 20


@dataclass(frozen=True, eq=False)
class Sampler(ABC):
    """Draws trials for the events of one sample, each from its own key."""

    events: Events
    rounding: Rounding

    @cached_property
    def observed(self) -> EventBatch:
        """The data, rounded like the trials, except where that would carry it past a cut."""
        original = np.array([self.events.ra_rad % TURN, self.events.dec_rad])
        directions = np.array(self.rounding.round(*original))
        if (allowed := self.events.allowed) is not None:
            moved = np.flatnonzero((directions != original).any(axis=0))
            outside = moved[~allowed.contains(*directions[:, moved])]
            directions[:, outside] = original[:, outside]
        return EventBatch(directions[:1], directions[1:])

    @property
    def mask(self) -> Region | None:
        """The allowed region, if a draw could leave it."""
        allowed = self.events.allowed
        if allowed is None or not (allowed.varies_with_ra or self.rounding.frame):
            return None
        return allowed

    @abstractmethod
    def draw(self, keys: Ints, event_indices: Ints) -> EventBatch: ...

    @abstractmethod
    def redraw(self, batch: EventBatch, fraction: float, keys: Ints) -> EventBatch: ...

    def compute_level(self, event_indices: Ints, unmasked_fraction: Floats) -> Floats:
        """The density table of some of the events."""
        shape = self.compute_ra_profile(event_indices, unmasked_fraction)
        step_rad = np.radians(self.rounding.declination_blur_deg)
        dec_rad = self.observed.dec_rad[0, event_indices]
        return (
            shape
            * estimate_declination_profile(
                dec_rad, step_rad, average_rows(shape, unmasked_fraction)
            )[:, None]
        )

    def compute_ra_profile(self, event_indices: Ints, unmasked_fraction: Floats) -> Floats:
        """How the density varies along each row, with a mean of one, as if nothing were masked."""
        return np.ones((ROWS, 1))


class IndependentSampler(Sampler):
    """Draws each event independently, by rejection sampling inside the allowed region."""

    @abstractmethod
    def propose(self, keys: Ints, counters: Ints, event_indices: Ints) -> EventBatch:
        """Rounded directions for ``event_indices``, which broadcasts against the counters."""

    def draw(self, keys: Ints, event_indices: Ints) -> EventBatch:
        batch = self.propose(keys, event_indices[None], event_indices)
        if self.mask is None:
            return batch
        trial, column = np.nonzero(~self.mask.contains(batch.ra_rad, batch.dec_rad))
        attempt = 1
        while len(trial):
            if attempt > _MAX_ATTEMPTS:
                raise BackgroundError(
                    "the cuts and masks leave too little sky to draw background in"
                )
            # A small region needs thousands of attempts. The first one inside it is accepted.
            attempts = attempt + np.arange(max(1, min(attempt, _MAX_BATCH_DRAWS // len(trial))))
            events = event_indices[column, None]
            proposed = self.propose(keys[trial], events + attempts * _ATTEMPT, events)
            inside = self.mask.contains(proposed.ra_rad, proposed.dec_rad)
            first = np.arange(len(trial)), inside.argmax(axis=1)
            for name, values in proposed.get_arrays().items():
                getattr(batch, name)[trial, column] = values[first]
            trial, column = trial[~inside[first]], column[~inside[first]]
            attempt += len(attempts)
        return batch

    def redraw(self, batch: EventBatch, fraction: float, keys: Ints) -> EventBatch:
        all_indices = np.arange(len(self.events))
        fresh = self.draw(keys, all_indices)
        # Negative counters, which no draw uses.
        moves = draw_uniforms(keys, -2 - all_indices[None]) < fraction
        return batch.replace_events(moves, fresh)


class UniformRA(IndependentSampler):
    """Keeps each declination and draws RA uniformly."""

    def propose(self, keys: Ints, counters: Ints, event_indices: Ints) -> EventBatch:
        start_rad, width_rad = self._proposal_range_rad
        ra_rad = width_rad * draw_uniforms(keys, counters)
        if start_rad:
            ra_rad = (ra_rad + start_rad) % TURN
        dec_rad = self.observed.dec_rad[0, event_indices]
        return EventBatch(*self.rounding.round_rotated(ra_rad, dec_rad))

    @cached_property
    def _proposal_range_rad(self) -> tuple[float, float]:
        """The start and width of a range of RA outside which no proposal can be accepted."""
        if self.mask is None or self.rounding.frame:
            return 0.0, TURN
        centre_rad, half_width_rad = self.mask.ra_bounds_rad
        half_width_rad += np.radians(self.rounding.step_deg)
        if half_width_rad >= np.pi:
            return 0.0, TURN
        return (centre_rad - half_width_rad) % TURN, 2 * half_width_rad


@dataclass(frozen=True, eq=False)
class FromModel(IndependentSampler):
    """Draws both coordinates from an exposure or a map."""

    model: Model

    @property
    def mask(self) -> Region | None:
        return self.events.allowed

    def propose(self, keys: Ints, counters: Ints, event_indices: Ints) -> EventBatch:
        first, second = draw_uniforms(keys, counters), draw_uniforms(keys, counters + _COORDINATE)
        return EventBatch(*self.rounding.round(*self.model.draw(first, second)))

    def compute_level(self, event_indices: Ints, unmasked_fraction: Floats) -> Floats:
        return self.model.table * (len(event_indices) / self.model.total(unmasked_fraction))
