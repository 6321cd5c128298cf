"""A sample's background in time: its live time, its rate, and its acceptance by hour angle.

Trials keep each event's hour angle and draw times at this rate, so a method may bind to all of it.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats
from skysift.background.uptime import infer_intervals
from skysift.errors import BackgroundError
from skysift.events.table import Events
from skysift.option_names import format_option
from skysift.response.livetime import SECONDS_PER_DAY, GoodTimeIntervals, find_time_step
from skysift.sky.geometry import TURN, compute_earth_rotation_rad

_MIN_EVENTS_PER_RATE_BIN = 200
_MAX_OUTSIDE_FRACTION = 0.1
#: The shape of the tables by (declination, hour angle) and by (declination, RA).
LOCAL_SHAPE = 90, 180
#: The lowest acceptance relative to its mean over a day. It keeps density ratios finite.
MIN_ACCEPTANCE = 0.02
_UNIFORMITY_SHAPE, _UNIFORMITY_SIGMAS = (6, 12), 4.0


class TimeDensity:
    """The distribution of one sample's background times. Get it from `Background.time_densities`.

    ``is_local`` says that trials keep hour angles, so that the density depends on direction.
    """

    def __init__(self, events: Events, gti: GoodTimeIntervals | None, is_local: bool) -> None:
        assert events.mjd is not None
        self._events, self._mjd, self.is_local = events, events.mjd, is_local
        self.sorted_mjd = np.sort(events.mjd)
        #: The step to which times are rounded, in days, or 0.
        self.step_days = find_time_step(self.sorted_mjd)
        self.is_inferred = gti is None or gti.intervals_mjd is None
        self.intervals = (
            infer_intervals(self.sorted_mjd, self.step_days)
            if gti is None or self.is_inferred
            else self._extend_to_events(gti)
        )
        self.livetime_days = self.intervals.livetime_s / SECONDS_PER_DAY
        count = len(events)
        bin_count = max(1, int(min(count / _MIN_EVENTS_PER_RATE_BIN, np.sqrt(count) / 4)))
        #: The rate is constant in each of these equal bins of live days.
        self.bin_edges_days = np.linspace(0, self.livetime_days, bin_count + 1)
        days = self.to_livetime(self.sorted_mjd).clip(0, self.livetime_days)
        counts = np.maximum(np.histogram(days, self.bin_edges_days)[0], 0.5)
        #: The rate in each bin, relative to the mean.
        self.relative_rates = counts / counts.mean()
        self._bin_quantiles = np.append(0, np.cumsum(counts)) / counts.sum()

    def to_livetime(self, mjd: ArrayLike) -> Floats:
        """The live days before each time."""
        return self.intervals.to_livetime(mjd)

    def to_mjd(self, livetime_days: ArrayLike) -> Floats:
        """The inverse of `to_livetime`."""
        return self.intervals.to_mjd(livetime_days)

    def compute_cdf(self, mjd: ArrayLike) -> Floats:
        """The fraction of the background, from all directions, that arrives before each time."""
        return np.interp(self.to_livetime(mjd), self.bin_edges_days, self._bin_quantiles)

    def compute_quantiles(self, fractions: Floats) -> Floats:
        """The inverse of `compute_cdf`."""
        return self.to_mjd(np.interp(fractions, self._bin_quantiles, self.bin_edges_days))

    def round_times(self, mjd: Floats) -> Floats:
        """Round like the data. A method must give no window less live time than `step_days`."""
        if not self.step_days:
            return mjd
        origin = self.sorted_mjd[0]
        return origin + np.rint((mjd - origin) / self.step_days) * self.step_days

    def get_relative_rate(self, livetime_days: ArrayLike) -> Floats:
        """The rate from all directions, relative to its mean."""
        bin_count = len(self.relative_rates)
        indices = (np.asarray(livetime_days) * (bin_count / self.livetime_days)).astype(np.int64)
        return self.relative_rates[indices.clip(0, bin_count - 1)]

    def compute_acceptance(self, mjd: ArrayLike, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        """A direction's acceptance at a time, relative to its mean over a sidereal day."""
        hour_angle_rad = compute_earth_rotation_rad(mjd) - np.asarray(ra_rad)
        return _get_cells(self.acceptance_table, hour_angle_rad, dec_rad)

    def compute_mean_acceptance(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        """The mean of `compute_acceptance` over the background's times."""
        return _get_cells(self._mean_acceptance_table, ra_rad, dec_rad)

    def evaluate(self, mjd: ArrayLike, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        """The probability density per live day of the times of events from a direction.

        A source's rate has the same factor of acceptance, which then cancels in a density ratio.
        """
        rate = self.get_relative_rate(self.to_livetime(mjd)) / self.livetime_days
        acceptance = self.compute_acceptance(mjd, ra_rad, dec_rad)
        return rate * acceptance / self.compute_mean_acceptance(ra_rad, dec_rad)

    @cached_property
    def acceptance_table(self) -> Floats:
        """By declination and hour angle at Greenwich, each row with a mean of 1.

        Of shape `LOCAL_SHAPE`, or (1, 1) if the hour angles are uniform.
        """
        hour_angle_rad = (compute_earth_rotation_rad(self._mjd) - self._events.ra_rad) % TURN
        if not self.is_local or are_hour_angles_uniform(hour_angle_rad, self._events.dec_rad):
            return np.ones((1, 1))
        counts = _count_in_cells(hour_angle_rad, self._events.dec_rad, LOCAL_SHAPE)
        width_rad = np.radians(max(90 / len(self._mjd) ** (1 / 3), 2))
        dec_rad = (np.arange(LOCAL_SHAPE[0]) + 0.5) * np.pi / LOCAL_SHAPE[0] - np.pi / 2
        counts = np.exp(-0.5 * ((dec_rad[:, None] - dec_rad) / width_rad) ** 2) @ counts
        orders = np.arange(LOCAL_SHAPE[1] // 2 + 1)
        transfer = np.exp(-0.5 * (orders * width_rad / np.cos(dec_rad)[:, None] ** 0.5) ** 2)
        table = np.fft.irfft(np.fft.rfft(counts) * transfer) + 1e-200
        return np.maximum(table / table.mean(axis=1, keepdims=True), MIN_ACCEPTANCE)

    @cached_property
    def sidereal_pmf(self) -> Floats:
        """The fraction of the background in each column's range of the Earth's rotation angle."""
        mjd = self.compute_quantiles(np.arange(50_000) * (np.sqrt(5) - 1) / 2 % 1)
        counts = np.histogram(compute_earth_rotation_rad(mjd), LOCAL_SHAPE[1], (0, TURN))[0]
        return counts / counts.sum()

    @cached_property
    def _mean_acceptance_table(self) -> Floats:
        if self.acceptance_table.size == 1:
            return self.acceptance_table
        columns = np.arange(LOCAL_SHAPE[1])
        return (
            self.acceptance_table @ self.sidereal_pmf[(columns[:, None] + columns) % len(columns)]
        )

    def _extend_to_events(self, gti: GoodTimeIntervals) -> GoodTimeIntervals:
        """The intervals, extended to the few events outside them, such as injected ones."""
        outside_mjd = self.sorted_mjd[~gti.contains(self.sorted_mjd, self.step_days)]
        if len(outside_mjd) > _MAX_OUTSIDE_FRACTION * len(self._mjd):
            raise BackgroundError(
                f"{len(outside_mjd):,} of {len(self._mjd):,} events lie outside the good time "
                f"intervals: give these events' own {format_option('livetime')}"
            )
        margin = gti.livetime_s / SECONDS_PER_DAY / len(self._mjd)
        starts, stops = gti.edges_mjd.reshape(-1, 2).T
        return GoodTimeIntervals.from_intervals(
            np.append(starts, outside_mjd - margin), np.append(stops, outside_mjd + margin)
        )


def are_hour_angles_uniform(hour_angle_rad: Floats, dec_rad: Floats) -> bool:
    """A chi-squared test in bands of declination."""
    counts = _count_in_cells(hour_angle_rad, dec_rad, _UNIFORMITY_SHAPE)
    # Without the fullest cell, which a burst may have filled.
    is_used = np.arange(counts.size).reshape(counts.shape) != counts.argmax()
    means = np.mean(counts, axis=1, where=is_used, keepdims=True)
    chi_squared = np.sum((counts - means) ** 2 / np.maximum(means, 1), where=is_used)
    dof = np.count_nonzero(means) * (counts.shape[1] - 1)
    return bool(chi_squared <= dof + _UNIFORMITY_SIGMAS * np.sqrt(2 * dof))


def _count_in_cells(longitude_rad: Floats, dec_rad: Floats, shape: tuple[int, int]) -> Floats:
    cells = _get_cells(np.arange(shape[0] * shape[1]).reshape(shape), longitude_rad, dec_rad)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


def _get_cells(table: Floats, longitude_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
    row_count, column_count = table.shape
    rows = ((np.asarray(dec_rad) / np.pi + 0.5) * row_count).astype(np.int64)
    columns = np.floor(np.asarray(longitude_rad) * (column_count / TURN)).astype(np.int64)
    return table[rows.clip(0, row_count - 1), columns % column_count]
