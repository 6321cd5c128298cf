"""Temporal models: the distribution of a source's arrival times, in MJD."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats
from skysift.errors import ConfigurationError
from skysift.models.parameters import Model, declare_parameter
from skysift.specs import parse_number

#: The range of a flare's duration, in days. An MJD in double precision resolves a microsecond.
MIN_DURATION_DAYS, MAX_DURATION_DAYS = 1e-8, 1e5


class TemporalModel(Model, ABC):
    """The base of temporal models, which are normalised over the time observed.

    ``start_mjd`` and ``stop_mjd`` bound one interval, or are arrays of sorted, disjoint intervals.
    """

    @abstractmethod
    def compute_relative_flux(self, mjd: Floats) -> Floats:
        """The flux in any normalisation."""

    @abstractmethod
    def integrate(self, mjd: Floats) -> Floats:
        """An antiderivative of `compute_relative_flux`, in days."""

    @abstractmethod
    def invert_integral(self, integral: Floats) -> Floats:
        """The times at which `integrate` has these values."""

    def evaluate(self, mjd: ArrayLike, start_mjd: ArrayLike, stop_mjd: ArrayLike) -> Floats:
        """The probability density per day, which integrates to 1 over the intervals."""
        mjd, starts, stops = np.asarray(mjd, float), *np.atleast_1d(start_mjd, stop_mjd)
        is_inside = starts.searchsorted(mjd, "right") > stops.searchsorted(mjd)
        total = self._integrate_intervals(starts, stops).sum()
        return is_inside * self.compute_relative_flux(mjd) / total

    def draw(
        self, count: int, rng: np.random.Generator, start_mjd: ArrayLike, stop_mjd: ArrayLike
    ) -> Floats:
        """``count`` times distributed as `evaluate`."""
        starts, stops = np.atleast_1d(start_mjd, stop_mjd)
        cumulative = np.append(0, np.cumsum(self._integrate_intervals(starts, stops)))
        values = rng.uniform(0, cumulative[-1], count)
        index = cumulative.searchsorted(values, "right") - 1
        integrals = self.integrate(starts[index]) + (values - cumulative[index])
        return self.invert_integral(integrals).clip(starts[index], stops[index])

    def _integrate_intervals(self, starts: Floats, stops: Floats) -> Floats:
        integrals = self.integrate(stops) - self.integrate(starts)
        if not integrals.sum() > 0:
            raise ConfigurationError(
                f"{self} has no flux in the live time, which lies between MJD {starts[0]:.2f} "
                f"and {stops[-1]:.2f}: change its time"
            )
        return integrals


@dataclass(frozen=True)
class Steady(TemporalModel):
    """A constant flux.

    Examples
    --------
    >>> print(Steady().evaluate([55001, 55020], 55000, 55010))
    [0.1 0. ]
    """

    name = "steady"

    def compute_relative_flux(self, mjd: Floats) -> Floats:
        return np.ones_like(mjd)

    def integrate(self, mjd: Floats) -> Floats:
        return mjd

    def invert_integral(self, integral: Floats) -> Floats:
        return integral


@dataclass(frozen=True)
class FlareModel(TemporalModel):
    """The base of single flares, of a duration in days around a central MJD."""

    duration: float = declare_parameter(MIN_DURATION_DAYS, MAX_DURATION_DAYS, "day")
    mjd: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (mjd := self.mjd) is not None:
            mjd = mjd.utc.mjd if hasattr(mjd, "utc") else mjd
            object.__setattr__(self, "mjd", parse_number(mjd, f"{self.name}: mjd", 0, 1e5))

    @property
    def centre_mjd(self) -> float:
        if self.mjd is None:
            raise ConfigurationError(f"{self} needs the time of its centre: give mjd=")
        return self.mjd

    def move_to(self, mjd: float, first_mjd: float, last_mjd: float) -> Self:
        """The flare centred as near to ``mjd`` as keeps it between the other two times."""
        margin = min(self.duration, last_mjd - first_mjd) / 2
        return replace(self, mjd=min(max(mjd, first_mjd + margin), last_mjd - margin))


@dataclass(frozen=True)
class BoxFlare(FlareModel):
    """A constant flux during one interval.

    Parameters
    ----------
    duration : float or Quantity
        The length of the interval, in days.
    mjd : float or astropy.time.Time, optional
        Its centre. By default an injection draws one for each dataset.

    Examples
    --------
    >>> print(BoxFlare(duration=2, mjd=55001).evaluate([55001.5, 55003], 55000, 55010))
    [0.5 0. ]
    """

    name = "box"

    def compute_relative_flux(self, mjd: Floats) -> Floats:
        # The tolerance includes events on the edges, where a fitted box has them.
        return (np.abs(mjd - self.centre_mjd) <= self.duration / 2 + 1e-10).astype(float)

    def integrate(self, mjd: Floats) -> Floats:
        return np.clip(mjd - self.centre_mjd, -self.duration / 2, self.duration / 2)

    def invert_integral(self, integral: Floats) -> Floats:
        return self.centre_mjd + integral


@dataclass(frozen=True)
class GaussianFlare(FlareModel):
    """A flux that is a Gaussian function of time.

    Parameters
    ----------
    duration : float or Quantity
        Twice the standard deviation, in days.
    mjd : float or astropy.time.Time, optional
        The mean. By default an injection draws one for each dataset.

    Examples
    --------
    >>> print(GaussianFlare(duration=2, mjd=55050).evaluate([55050, 55051], 55000, 55100).round(3))
    [0.399 0.242]
    """

    name = "gaussian"

    def compute_relative_flux(self, mjd: Floats) -> Floats:
        sigma = self.duration / 2
        return np.exp(-0.5 * ((mjd - self.centre_mjd) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))

    def integrate(self, mjd: Floats) -> Floats:
        from scipy.special import ndtr

        return ndtr((mjd - self.centre_mjd) / (self.duration / 2))

    def invert_integral(self, integral: Floats) -> Floats:
        from scipy.special import ndtri

        return self.centre_mjd + self.duration / 2 * ndtri(integral.clip(0, 1))


@dataclass(frozen=True)
class LightCurve(TemporalModel):
    """A flux proportional to a binned light curve, which is read on first use.

    Parameters
    ----------
    light_curve : str
        A table with a column ``flux``, and each bin's ``mjd_start`` and ``mjd_stop`` or its centre
        ``mjd``. The flux is zero outside the bins, and where it is negative or missing.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("curve.csv").write_text("mjd_start,mjd_stop,flux\\n55000,55001,3\\n55001,55002,1")
    >>> print(LightCurve("curve.csv").evaluate([55000.5, 55001.5], 55000, 55010))
    [0.75 0.25]
    """

    name = "lightcurve"
    light_curve: str

    @cached_property
    def steps(self) -> tuple[Floats, Floats]:
        """Ascending edges in MJD, and the flux between each pair of them."""
        from skysift.models.light_curve_file import read_light_curve

        return read_light_curve(self.light_curve)

    @cached_property
    def _cumulative(self) -> Floats:
        edges, flux = self.steps
        return np.append(0, np.cumsum(flux * np.diff(edges)))

    def compute_relative_flux(self, mjd: Floats) -> Floats:
        edges, flux = self.steps
        return np.pad(flux, 1)[edges.searchsorted(mjd, "right")]

    def integrate(self, mjd: Floats) -> Floats:
        return np.interp(mjd, self.steps[0], self._cumulative)

    def invert_integral(self, integral: Floats) -> Floats:
        return np.interp(integral, self._cumulative, self.steps[0])
