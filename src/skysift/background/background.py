"""The background of a set of events: background-only trials, and their expected density."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Bools, Floats, Ints
from skysift.background.batch import EventBatch
from skysift.background.density import Density, compute_unmasked_fraction
from skysift.background.keyed import derive_subkeys
from skysift.background.rounding import Rounding
from skysift.background.sampler import FromModel, Sampler, UniformRA
from skysift.background.shuffle import TimeShuffle
from skysift.background.streams import Stream, derive_key
from skysift.background.time_density import TimeDensity
from skysift.background.times import DrawnTimes, TimedSampler, add_times
from skysift.background.window_draws import WindowSampler
from skysift.dataset import Dataset
from skysift.errors import BackgroundError
from skysift.events.table import Events
from skysift.option_names import format_option
from skysift.response.exposure import Model
from skysift.sky.raster import ROWS, expand_columns

#: Raised whenever draws or densities change, so that stored trials of the old code are not reused.
VERSION = 2


@dataclass(frozen=True)
class Scheme:
    """How one sample's background is drawn, and why."""

    rounding: Rounding
    reason: str
    shuffles_times: bool = False
    model: Model | None = None

    def make_sampler(self, events: Events) -> Sampler:
        if self.model is not None:
            return FromModel(events, self.rounding, self.model)
        return (TimeShuffle if self.shuffles_times else UniformRA)(events, self.rounding)

    def describe(self) -> str:
        if self.model is not None:
            action = f"directions are drawn from {self.model.describe()}"
        else:
            action = "times are shuffled" if self.shuffles_times else "RA is drawn uniformly"
        step_deg = self.rounding.longitude.step_deg
        frame = f" in {self.rounding.frame} coordinates" if self.rounding.frame else ""
        rounded = f", and rounded to {step_deg:.4g} deg{frame} like the data" if step_deg else ""
        return f"{action} ({self.reason}){rounded}"


class Background:
    """Draws background-only trials for a dataset. Make one with `make_background`."""

    def __init__(
        self,
        dataset: Dataset,
        schemes: Sequence[Scheme],
        unmasked_fraction: Floats | None = None,
        carries_times: bool = False,
    ) -> None:
        self.dataset = dataset
        self.events = events = dataset.events
        self.schemes = tuple(schemes)
        self._cached_unmasked_fraction, self._carries_times = unmasked_fraction, carries_times
        self._members = [np.flatnonzero(events.sample == index) for index in range(len(schemes))]
        self._index_in_sample = np.empty(len(events), np.int64)
        self._samplers: list[Sampler] = []
        #: With times in the batches: each sample's, or None for a sample without events.
        self.time_densities: list[TimeDensity | None] = [None] * len(schemes)
        for index, (scheme, members) in enumerate(zip(schemes, self._members, strict=True)):
            self._index_in_sample[members] = np.arange(len(members))
            sample = events if len(members) == len(events) else events.take(members)
            sampler = scheme.make_sampler(sample)
            if carries_times and len(sample):
                intervals = (
                    dataset.good_time_intervals[index] if dataset.good_time_intervals else None
                )
                density = TimeDensity(sample, intervals, scheme.shuffles_times)
                self.time_densities[index] = density
                sampler = add_times(sampler, density, events.samples[index].name)
            self._samplers.append(sampler)

    @property
    def randomizes(self) -> frozenset[str]:
        """The coordinates that trials can randomise, among "ra", "dec" and "time"."""
        is_randomized = {"ra": True, "dec": bool(self.model), "time": self.events.has("mjd")}
        return frozenset(name for name, value in is_randomized.items() if value)

    def require_randomized(self, coordinates: Set[str], method_name: str) -> Self:
        """The background, with times in its batches if ``coordinates`` has "time"."""
        if missing := coordinates - self.randomizes:
            coordinate = min(missing)
            remedy = (
                f"name each sample's time column, as in {format_option('columns', {'mjd': 'NAME'})}"
                if coordinate == "time"
                else f"give {format_option('exposure')} or {format_option('background_map')}"
            )
            raise BackgroundError(
                f"the method {method_name} needs trials that randomise {coordinate}: {remedy}"
            )
        if "time" not in coordinates or self._carries_times:
            return self
        return type(self)(self.dataset, self.schemes, self._cached_unmasked_fraction, True)

    @property
    def model(self) -> str | None:
        """The model that p-values assume, or None for scrambling."""
        model = self.schemes[0].model
        return None if model is None else model.describe()

    @property
    def keeps_declination(self) -> bool:
        return self.model is None and not any(scheme.rounding.frame for scheme in self.schemes)

    @property
    def keeps_energy_trends(self) -> bool:
        """Whether trials keep the data's spectrum at each declination.

        An exposure or a map says nothing of it. To a method that weighed energies unasked, a
        threshold that rises across the sky would then be a hard source.
        """
        return self.model is None

    @property
    def resolution_rad(self) -> float:
        """The coarsest step to which directions are rounded."""
        return float(np.radians(max(scheme.rounding.step_deg for scheme in self.schemes)))

    def observed(self, event_indices: Ints | None = None) -> EventBatch:
        """The data, as a batch of one trial."""
        return self._gather(
            1, event_indices, lambda sample, local: self._samplers[sample].observed.take(local, 1)
        )

    def draw(
        self,
        seed: int,
        trials: ArrayLike,
        event_indices: Ints | None = None,
        stream: Stream = Stream.TRIALS,
    ) -> EventBatch:
        """The numbered trials. An event's direction does not depend on ``event_indices``."""
        numbers = np.array(trials, np.int64, ndmin=1)

        def draw_sample(sample: int, local_indices: Ints) -> EventBatch:
            keys = derive_subkeys(derive_key(seed, stream, sample), numbers)
            return self._samplers[sample].draw(keys, local_indices)

        return self._gather(len(numbers), event_indices, draw_sample)

    def redraw(self, batch: EventBatch, fraction: float, seed: int, steps: ArrayLike) -> EventBatch:
        """Redraw a fraction of each complete trial: a reversible move that preserves the null."""
        numbers = np.array(steps, np.int64, ndmin=1)

        def redraw_sample(sample: int, local_indices: Ints) -> EventBatch:
            keys = derive_subkeys(derive_key(seed, Stream.REDRAW, sample), numbers)
            sample_batch = batch.take(self._members[sample], 1)
            return self._samplers[sample].redraw(sample_batch, fraction, keys)

        return self._gather(len(batch), None, redraw_sample)

    def make_window_samplers(self, windows_mjd: Floats) -> dict[int, WindowSampler] | None:
        """For each sample that has events. None if a mask or a permutation needs whole trials."""
        samplers = {}
        for sample, members in enumerate(self._members):
            if isinstance(sampler := self._samplers[sample], DrawnTimes) and sampler.mask is None:
                samplers[sample] = WindowSampler(sampler, members, windows_mjd)
            elif len(members):
                return None
        return samplers

    def draw_events(self, seed: int, trial: int, stream: Stream) -> Events:
        """One background-only trial as a table of events."""
        batch, mjd = self.draw(seed, [trial], stream=stream), self.events.mjd
        if batch.mjd is not None:
            mjd = batch.mjd[0]
        elif mjd is not None and batch.time_index is not None:
            mjd = mjd.copy()
            for scheme, members in zip(self.schemes, self._members, strict=True):
                if scheme.shuffles_times:
                    mjd[members] = mjd[members[batch.time_index[0, members]]]
        return _move_events(replace(self.events, mjd=mjd), batch)

    def with_events(self, events: Events) -> Self:
        """The same kind of background for other events of these samples, such as injected ones.

        They are rounded as the samples are, and dropped where they are not allowed.
        """
        unmasked = type(self)(self.dataset.with_events(replace(events, allowed=None)), self.schemes)
        events = _move_events(events, unmasked.observed())
        keep = np.ones(len(events), bool)
        if (allowed := self.events.allowed) is not None:
            keep = allowed.contains(events.ra_rad, events.dec_rad)
        if (model := self.schemes[0].model) is not None:
            keep &= model.at(events.ra_rad, events.dec_rad) > 0
        events = replace(events.take(keep), allowed=allowed)
        dataset = self.dataset.with_events(events)
        return type(self)(dataset, self.schemes, self._unmasked_fraction, self._carries_times)

    def select_events_in_bands(self, dec_low_rad: ArrayLike, dec_high_rad: ArrayLike) -> Ints:
        """The events that can lie, in some trial, in any of these bands of declination."""
        if self.model is not None:
            return np.arange(len(self.events))
        margin = 1e-9 if self.keeps_declination else self.resolution_rad
        dec_rad = self.observed().dec_rad[0]
        start_counts = np.searchsorted(
            np.sort(dec_low_rad, axis=None), dec_rad + margin, side="right"
        )
        end_counts = np.searchsorted(np.sort(dec_high_rad, axis=None), dec_rad - margin)
        return np.flatnonzero(start_counts > end_counts)

    def density(self, selection: Ints | Bools | None = None) -> Density:
        """The expected density of the selected events, normalised to their number."""
        if selection is None:
            return self._total_density
        event_indices, fraction = np.arange(len(self.events))[selection], self._unmasked_fraction
        levels = [
            self._samplers[sample].compute_level(local_indices, fraction)
            for sample, _, local_indices in self._split_by_sample(event_indices)
        ]
        column_count = max((level.shape[1] for level in levels), default=1)
        total = sum((expand_columns(level, column_count) for level in levels), np.zeros((ROWS, 1)))
        if fraction.shape[1] == 1:
            return Density(total * fraction, None, len(event_indices))
        return Density(total, fraction, len(event_indices))

    def describe(self) -> list[str]:
        """The background in sentences."""
        pairs = zip(self.events.samples, self.schemes, strict=True)
        lines = [f"{sample.name}: {scheme.describe()}." for sample, scheme in pairs]
        for sample, sampler in zip(self.events.samples, self._samplers, strict=True):
            if isinstance(sampler, TimedSampler):
                lines.append(f"{sample.name}: for a search in time, {sampler.describe()}.")
        if count := self.dataset.excluded_count:
            lines.append(f"{count:,} events outside the good time intervals were left out.")
        if self.events.allowed is not None:
            lines.append(f"Data and trials are confined to {self.events.allowed.describe()}.")
        return lines

    def to_dict(self) -> dict[str, Any]:
        """What, with the events' checksum, fixes every trial."""
        model = self.schemes[0].model
        scrambles = ["time" if scheme.shuffles_times else "ra" for scheme in self.schemes]
        return {
            "version": VERSION,
            "model": model.to_dict() if model else None,
            "scramble": None if model else scrambles,
            "rounding_deg": [scheme.rounding.step_deg for scheme in self.schemes],
        }

    @cached_property
    def _total_density(self) -> Density:
        return self.density(np.arange(len(self.events)))

    @property
    def _unmasked_fraction(self) -> Floats:
        if self._cached_unmasked_fraction is None:
            self._cached_unmasked_fraction = compute_unmasked_fraction(self.events.allowed)
        return self._cached_unmasked_fraction

    def _split_by_sample(self, event_indices: Ints) -> Iterator[tuple[int, Ints | slice, Ints]]:
        """Each sample among these events, with their positions in the list and in the sample."""
        if len(self._samplers) == 1 and len(event_indices):
            yield 0, slice(None), event_indices
            return
        samples = self.events.sample[event_indices]
        for sample in range(len(self._samplers)):
            if len(positions := np.flatnonzero(samples == sample)):
                yield sample, positions, self._index_in_sample[event_indices[positions]]

    def _gather(
        self, count: int, event_indices: Ints | None, draw_part: Callable[[int, Ints], EventBatch]
    ) -> EventBatch:
        """Assemble ``count`` trials from each sample's part of them."""
        indices = np.arange(len(self.events)) if event_indices is None else event_indices
        indices = np.array(indices, np.int64)
        parts = [
            (positions, draw_part(sample, local_indices))
            for sample, positions, local_indices in self._split_by_sample(indices)
        ]
        if len(parts) == 1:
            return parts[0][1]
        shape = count, len(indices)
        arrays = {"ra_rad": np.empty(shape), "dec_rad": np.empty(shape)}
        if self._carries_times:
            arrays["mjd"] = np.empty(shape)
        for positions, batch in parts:
            for name, values in batch.get_arrays().items():
                if name not in arrays:
                    arrays[name] = np.zeros(shape, values.dtype)
                arrays[name][:, positions] = values
        return EventBatch(**arrays)


def _move_events(events: Events, batch: EventBatch) -> Events:
    # To nine decimals, so that rounded directions equal the values that a file would contain.
    ra_deg, dec_deg = np.degrees([batch.ra_rad[0], batch.dec_rad[0]]).round(9)
    return replace(events, ra_deg=ra_deg % 360, dec_deg=dec_deg)
