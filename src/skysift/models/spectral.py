"""Spectral models: the shape of a source's flux against true energy, in GeV."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats
from skysift.errors import DataError
from skysift.events.columns import find_column
from skysift.events.tables import read_table
from skysift.models.parameters import Model, declare_parameter
from skysift.response.effective_area import PIVOT_GEV, require_column

_QUADRATURE_ORDER = 32
_DRAW_BIN_COUNT = 2000
# A finite logarithm for a tabulated flux of 0, and the most by which a flux may exceed the pivot's.
_LOG_ZERO, _MAX_LOG_RANGE = -1e9, 200.0


class SpectralModel(Model, ABC):
    """The base of spectral models. A subclass needs only `evaluate`."""

    @abstractmethod
    def evaluate(self, energy_gev: ArrayLike) -> Floats:
        """dN/dE in any normalisation. It must be positive at the pivot energy, 1 TeV."""

    def evaluate_log10_per_decade(self, log10_energy: Floats) -> Floats:
        """log10(E dN/dE), up to an additive constant."""
        with np.errstate(divide="ignore"):
            return log10_energy + np.log10(self.evaluate(10**log10_energy))

    def integrate(self, log10_energy_edges: Floats) -> Floats:
        """The integral of dN/dE over each bin, in GeV, for dN/dE = 1 at the pivot energy."""
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_ORDER)
        half_widths = np.diff(log10_energy_edges) / 2
        energy = 10 ** (log10_energy_edges[:-1, None] + half_widths[:, None] * (nodes + 1))
        integrals = np.log(10) * half_widths * ((energy * self.evaluate(energy)) @ weights)
        return integrals / self.evaluate(np.asarray(PIVOT_GEV))

    def draw(self, count: int, rng: np.random.Generator, min_gev: float, max_gev: float) -> Floats:
        """``count`` true energies in GeV between the bounds, distributed as `evaluate`."""
        edges = np.linspace(np.log10(min_gev), np.log10(max_gev), _DRAW_BIN_COUNT + 1)
        cumulative = np.append(0, np.cumsum(self.integrate(edges)))
        return 10 ** np.interp(rng.uniform(0, cumulative[-1], count), cumulative, edges)


@dataclass(frozen=True)
class PowerLaw(SpectralModel):
    """The spectrum dN/dE = (E / 1 TeV) ** -index.

    Parameters
    ----------
    index : float
        The spectral index, from 1 to 5.

    Examples
    --------
    >>> print(PowerLaw(index=2).evaluate([1e3, 1e4]))
    [1.   0.01]
    """

    name = "powerlaw"
    index: float = declare_parameter(1, 5, default=2.0)

    def evaluate(self, energy_gev: ArrayLike) -> Floats:
        return np.divide(energy_gev, PIVOT_GEV) ** -self.index

    def evaluate_log10_per_decade(self, log10_energy: Floats) -> Floats:
        return (1 - self.index) * log10_energy

    def integrate(self, log10_energy_edges: Floats) -> Floats:
        edges = np.log(10**log10_energy_edges / PIVOT_GEV)
        slope, widths = 1 - self.index, np.diff(edges)
        integrals = np.expm1(slope * widths) / slope if slope else widths
        return PIVOT_GEV * np.exp(slope * edges[:-1]) * integrals


@dataclass(frozen=True)
class CutoffPowerLaw(SpectralModel):
    """The spectrum dN/dE = (E / 1 TeV) ** -index * exp(-E / cutoff).

    Parameters
    ----------
    index : float
        The spectral index, from 0 to 5.
    cutoff : float or Quantity
        The cut-off energy in GeV, from 100 to 1e10.

    Examples
    --------
    >>> print(CutoffPowerLaw(index=2, cutoff=1e3).evaluate(1e3).round(3))
    0.368
    """

    name = "cutoff"
    index: float = declare_parameter(0, 5, default=2.0)
    cutoff: float = declare_parameter(100, 1e10, "GeV", default=1e6)

    def evaluate(self, energy_gev: ArrayLike) -> Floats:
        energy = np.asarray(energy_gev)
        return (energy / PIVOT_GEV) ** -self.index * np.exp(-energy / self.cutoff)


@dataclass(frozen=True)
class LogParabola(SpectralModel):
    """The spectrum dN/dE = x ** -(index + curvature * ln(x)), with x = E / 1 TeV.

    Parameters
    ----------
    index : float
        The spectral index at 1 TeV, from -2 to 5.
    curvature : float
        From 0, which is a power law, to 1. It multiplies the natural logarithm.

    Examples
    --------
    >>> print(LogParabola(index=2, curvature=0.1).evaluate(1e4).round(5))
    0.00588
    """

    name = "logparabola"
    index: float = declare_parameter(-2, 5, default=2.0)
    curvature: float = declare_parameter(0, 1, default=0.0)

    def evaluate(self, energy_gev: ArrayLike) -> Floats:
        log_energy = np.log(np.divide(energy_gev, PIVOT_GEV))
        return np.exp(-(self.index + self.curvature * log_energy) * log_energy)


@dataclass(frozen=True)
class TabulatedSpectrum(SpectralModel):
    """A spectrum from a table: a power law between its rows, and zero beyond them.

    Parameters
    ----------
    spectrum_file : str or path
        A table with the columns ``energy``, in GeV unless it states a unit, and ``dnde`` or
        ``e2dnde``, in any normalisation. It must be positive at 1 TeV, and is read on first use.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("spectrum.csv").write_text("energy,e2dnde\\n100,5\\n1e6,5\\n")
    >>> print(TabulatedSpectrum("spectrum.csv").evaluate([1e3, 1e4, 1e7]))
    [1.   0.01 0.  ]
    """

    name = "table"
    spectrum_file: str

    def evaluate(self, energy_gev: ArrayLike) -> Floats:
        log_energies, log_fluxes = self._log_table
        return np.exp(np.interp(np.log(energy_gev), log_energies, log_fluxes, -np.inf, -np.inf))

    def integrate(self, log10_energy_edges: Floats) -> Floats:
        # Split at the rows, where the spectrum has kinks and ends.
        rows = np.clip(self._log_table[0] / np.log(10), *log10_energy_edges[[0, -1]])
        edges = np.union1d(log10_energy_edges, rows)
        bins = np.searchsorted(log10_energy_edges, edges[:-1], "right") - 1
        integrals = np.bincount(bins, super().integrate(edges), len(log10_energy_edges) - 1)
        return integrals.astype(float)

    @cached_property
    def _log_table(self) -> tuple[Floats, Floats]:
        """ln(E / GeV), ascending, and ln(dN/dE) relative to the pivot energy."""
        table = read_table(self.spectrum_file)
        energy = require_column(table, "energy", "e_ref", "E")
        flux = require_column(table, "dnde", "e2dnde", consequence=" or e2dnde")
        energies, fluxes = energy.to_gev(), flux.to_finite_floats()
        fluxes = 10**fluxes if flux.log else fluxes
        energy.require(energies > 0, "a positive energy")
        flux.require(fluxes >= 0, "zero or more")
        if find_column(table, "e2dnde", ["e2dnde"]):
            fluxes = fluxes / energies**2
        log_energies, rows = np.unique(np.log(energies), return_index=True)
        energy.require(np.isin(np.arange(len(energies)), rows), "different in each row")
        with np.errstate(divide="ignore"):
            log_fluxes = np.maximum(np.log(fluxes[rows]), _LOG_ZERO)
        at_pivot = np.interp(np.log(PIVOT_GEV), log_energies, log_fluxes, _LOG_ZERO, _LOG_ZERO)
        if len(rows) < 2 or at_pivot < log_fluxes.max() - _MAX_LOG_RANGE or not fluxes.any():
            raise DataError(
                f"{self.spectrum_file} must have a positive flux on both sides of 1 TeV, where "
                "spectra are normalised: add rows there"
            )
        return log_energies, log_fluxes - at_pivot


@dataclass(frozen=True)
class EnergyBin(SpectralModel):
    """The part of a spectrum between two true energies, in that spectrum's normalisation."""

    name = "bin"
    spectrum: SpectralModel
    log10_bounds: tuple[float, float]

    def evaluate(self, energy_gev: ArrayLike) -> Floats:
        low, high = 10 ** np.array(self.log10_bounds)
        return self.spectrum.evaluate(energy_gev) * ((low <= energy_gev) & (energy_gev < high))

    def integrate(self, log10_energy_edges: Floats) -> Floats:
        return self.spectrum.integrate(np.clip(log10_energy_edges, *self.log10_bounds))
