"""An instrument response: the event rate from a flux, and the reconstruction of each event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.errors import DataError
from skysift.response.effective_area import EffectiveArea, Spectrum

#: The bins of log10(measured energy / GeV). The first and last are open-ended.
MEASURED_EDGES = np.linspace(0, 10, 51)
_DECLINATIONS_PER_BIN = 10


def get_measured_bin(log10_gev: Floats) -> Ints:
    # Rounded, since energies that were written as logarithms often lie exactly on an edge.
    return np.searchsorted(MEASURED_EDGES[1:-1].round(9), np.round(log10_gev, 9), "right")


def _get_true_bin(edges: tuple[Floats, Floats], log10_energy: Floats, sin_dec: Floats) -> Ints:
    """Values outside the edges of energy and sin(declination) get the nearest bin."""
    row = edges[0][1:-1].searchsorted(log10_energy, "right")
    return row * (len(edges[1]) - 1) + edges[1][1:-1].searchsorted(sin_dec, "right")


@dataclass(frozen=True, eq=False)
class Smearing:
    """Reconstruction outcomes, each with a true bin, a probability in it, and value ranges."""

    #: Of log10(true energy / GeV), and of sin(declination).
    edges: tuple[Floats, Floats]
    #: ``energy bin * declination bins + declination bin``, ascending.
    true_bin: Ints
    probability: Floats
    #: Ranges, of shape (2, outcomes). The angles are None if simulated events lack them.
    log10_measured: Floats
    offset_deg: Floats | None
    error_deg: Floats | None
    #: A migration matrix's outer edges. An event beyond them counts in the nearest column.
    log10_measured_limits: tuple[float, float] = (-np.inf, np.inf)
    #: The columns that each quantity was read from.
    provenance: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_outcomes(
        cls,
        edges: tuple[Floats, Floats],
        log10_true: Floats,
        sin_dec: Floats,
        weight: Floats,
        *ranges: Floats | None,
    ) -> Self:
        """Sort outcomes by true bin, and normalise their weights within each."""
        bins = _get_true_bin(edges, log10_true, sin_dec)
        order = np.argsort(bins, kind="stable")
        probability = weight / np.maximum(np.bincount(bins, weight)[bins], 1e-300)
        sorted_ranges: list = [None if bounds is None else bounds[:, order] for bounds in ranges]
        return cls(edges, bins[order], probability[order], *sorted_ranges)

    @cached_property
    def migration(self) -> Floats:
        """The probability of each bin of measured energy, for each true bin."""
        bin_count = (len(self.edges[0]) - 1) * (len(self.edges[1]) - 1)
        low, high = self.log10_measured
        cdf = np.zeros((len(MEASURED_EDGES), bin_count))
        for k, edge in enumerate([*MEASURED_EDGES[1:-1], np.inf], 1):
            fraction = np.clip((edge - low) / np.maximum(high - low, 1e-9), 0, 1)
            cdf[k] = np.bincount(self.true_bin, self.probability * fraction, bin_count)
        return np.diff(cdf, axis=0).T / np.maximum(cdf[-1], 1e-300)[:, None]


@dataclass(frozen=True, eq=False)
class Response:
    area: EffectiveArea
    #: None where only the effective area is known.
    smearing: Smearing | None
    #: Of the files that were read, by keyword.
    checksums: Mapping[str, str]

    def compute_energy_pmf(self, dec_rad: Floats, spectra: Sequence[Spectrum]) -> Floats:
        """The probability of each bin of measured energy, as (declination, bin, spectrum)."""
        migrations, columns = _get_migrations(self, tuple(np.ravel(dec_rad).tolist()))
        rates = np.array([self.area.compute_rates(spectrum)[:, columns] for spectrum in spectra])
        measured_rates = migrations @ rates.T
        return measured_rates / np.maximum(measured_rates.sum(axis=1, keepdims=True), 1e-300)

    def compute_true_bin_rates(self, spectrum: Spectrum) -> Floats:
        """The relative rate in each true bin of the smearing, for an isotropic flux."""
        assert self.smearing is not None
        edges = self.smearing.edges[1]
        # Several declinations in each bin, as the area can have finer bins than the smearing.
        sines = np.linspace(edges[:-1], edges[1:], 2 * _DECLINATIONS_PER_BIN + 1)[1::2].T.ravel()
        bins, columns = self._locate_declinations(np.arcsin(sines))
        widths = np.repeat(np.diff(edges), _DECLINATIONS_PER_BIN)
        rates = self.area.compute_rates(spectrum)[:, columns] * widths
        return np.bincount(bins.ravel(), rates.ravel(), len(self.smearing.migration))

    def draw(
        self, dec_rad: Floats, spectrum: Spectrum, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """For an event from each declination: measured GeV, stated error in degrees, and the
        angle to the source in radians. An angle that the response does not have is NaN."""
        smearing = self.smearing
        assert smearing is not None
        bins, columns = self._locate_declinations(dec_rad)
        is_filled = smearing.migration.sum(axis=1)[bins] > 0
        rates = np.cumsum(self.area.compute_rates(spectrum)[:, columns] * is_filled, axis=0)
        if not np.all(rates[-1] > 0):
            raise DataError("the response is zero at a declination of the source")
        count = len(columns)
        true_bin = bins[(rates <= rates[-1] * rng.random(count)).sum(axis=0), np.arange(count)]
        first, stop = (smearing.true_bin.searchsorted(true_bin, side) for side in ("left", "right"))
        cdf = np.concatenate([[0], np.cumsum(smearing.probability)])
        outcome = cdf.searchsorted(rng.uniform(cdf[first], cdf[stop]), "right") - 1
        log10_measured, error_deg, offset_deg = (
            np.full(count, np.nan)
            if bounds is None
            else rng.uniform(*bounds[:, np.clip(outcome, first, stop - 1)], size=count)
            for bounds in (smearing.log10_measured, smearing.error_deg, smearing.offset_deg)
        )
        return 10**log10_measured, error_deg, np.radians(offset_deg)

    def _locate_declinations(self, dec_rad: Floats) -> tuple[Ints, Ints]:
        """For each declination: the true bin at each energy of the area, and its column there."""
        assert self.smearing is not None
        edges, sin_dec = self.area.log10_energy_edges, np.sin(dec_rad)
        centres = (edges[1:, None] + edges[:-1, None]) / 2
        bins = _get_true_bin(self.smearing.edges, centres, sin_dec)
        return bins, self.area.sin_dec_edges[1:-1].searchsorted(sin_dec, "right")


# A fit asks for the same declinations with hundreds of spectra.
@lru_cache(maxsize=16)
def _get_migrations(response: Response, dec_rad: tuple[float, ...]) -> tuple[Floats, Ints]:
    """Probabilities as (declination, measured bin, true energy), and the area's columns."""
    assert response.smearing is not None
    bins, columns = response._locate_declinations(np.array(dec_rad))
    return response.smearing.migration[bins].transpose(1, 2, 0), columns
