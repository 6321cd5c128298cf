"""Toy neutrino telescopes: their acceptance, energy dispersion and angular resolution."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Floats
from skysift.errors import ConfigurationError
from skysift.sky.geometry import compute_earth_rotation_rad

if TYPE_CHECKING:
    from skysift.models import SpectralModel

# log10(E / GeV), and log10 of a muon neutrino telescope's relative effective area.
_AREA_KNOTS = (2, 3, 4, 5, 6, 7, 8), (-5.3, -2.7, -1.2, -0.2, 0.35, 0.55, 0.6)
_LOG_ENERGY = np.linspace(2, 8, 301)
# Only the muon's energy on arrival is measured, which rises more slowly than the neutrino's.
_MEASURED_SLOPE = 0.6
_MEASURED_SCATTER = 0.35


@dataclass(frozen=True)
class Detector:
    """A telescope on the rotating Earth, with no dead time.

    Parameters
    ----------
    name : str
        Names the simulated sample.
    latitude_deg, longitude_deg : float
        The site.
    first_mjd, last_mjd : float
        The interval observed.
    acceptance : (tuple of float, tuple of float)
        Knots in cos(zenith), and the relative rate at each: at most 1, and 0 beyond the last.
    best_error_deg, extra_error_deg : float
        The median angular error per axis is ``best_error_deg + extra_error_deg / sqrt(E / TeV)``.
    error_scatter : float
        The standard deviation of the logarithm of the angular error, from event to event.
    threshold : (tuple of float, tuple of float)
        Knots in cos(zenith), and log10 of the minimum neutrino energy accepted at each, in GeV.

    Examples
    --------
    >>> from skysift import simulate
    >>> polar = Detector("polar", -90, 0, 60000, 60365, ((-1, 0), (1, 1)), best_error_deg=0.5)
    >>> bool(simulate(polar, 100, seed=1).dec_deg.min() > 0)
    True
    """

    name: str
    latitude_deg: float
    longitude_deg: float
    first_mjd: float
    last_mjd: float
    acceptance: tuple[tuple[float, ...], tuple[float, ...]]
    best_error_deg: float
    extra_error_deg: float = 0.0
    error_scatter: float = 0.0
    threshold: tuple[tuple[float, ...], tuple[float, ...]] = ((0,), (2,))

    def compute_cos_zenith(self, ra_rad: Floats, dec_rad: Floats, mjd: Floats) -> Floats:
        latitude = np.radians(self.latitude_deg)
        hour_angle = compute_earth_rotation_rad(mjd) + np.radians(self.longitude_deg) - ra_rad
        hour_angle_term = np.cos(latitude) * np.cos(dec_rad) * np.cos(hour_angle)
        return np.sin(latitude) * np.sin(dec_rad) + hour_angle_term

    def compute_acceptance(self, cos_zenith: Floats) -> Floats:
        return np.interp(cos_zenith, *self.acceptance, right=0)

    def draw_energies(
        self, cos_zenith: Floats, spectrum: SpectralModel, rng: np.random.Generator
    ) -> Floats:
        """Measured energies in GeV, of events from these zenith angles."""
        log_rate = np.interp(_LOG_ENERGY, *_AREA_KNOTS) + spectrum.evaluate_log10_per_decade(
            _LOG_ENERGY
        )
        # Summed downwards, so that a steep spectrum keeps its precision above a threshold.
        survival = np.cumsum(10 ** log_rate[::-1])
        accepted = np.interp(np.interp(cos_zenith, *self.threshold), _LOG_ENERGY, survival[::-1])
        log_true = np.interp(accepted * rng.random(len(accepted)), survival, _LOG_ENERGY[::-1])
        return 10 ** rng.normal(3 + _MEASURED_SLOPE * (log_true - 3), _MEASURED_SCATTER)

    def draw_errors_deg(self, energy_gev: Floats, rng: np.random.Generator) -> Floats:
        median = self.best_error_deg + self.extra_error_deg / np.sqrt(energy_gev / 1000)
        return median * rng.lognormal(0, self.error_scatter, len(median))


_UPGOING = (-1, -0.25, 0), (1, 0.95, 0.3)
DETECTORS = {
    detector.name: detector
    for detector in (
        Detector("antares", 42.8, 6.17, 54131, 56292, _UPGOING, 0.39),
        Detector("km3", 36.27, 16.1, 60310, 60675, _UPGOING, 0.1, 0.3, 0.3),
        Detector(
            "icecube",
            *(-90, 0, 56043, 56408),
            acceptance=((-1, -0.4, -0.05, 1.001), (0.47, 0.57, 1, 1)),
            best_error_deg=0.35,
            extra_error_deg=0.35,
            error_scatter=0.4,
            threshold=((0, 0.25), (2, 5.5)),
        ),
    )
}


def get_detector(detector: str | Detector) -> Detector:
    if isinstance(detector, Detector):
        return detector
    if str(detector).lower() not in DETECTORS:
        raise ConfigurationError(
            f"there is no detector {detector!r}: choose from {', '.join(DETECTORS)}"
        )
    return DETECTORS[detector.lower()]
