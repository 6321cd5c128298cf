"""The signal expected in a window, and each event's ratio of signal to background.

Both are per unit fluence: a constant flux times the window's duration, dead time included. With no
response, the background's rate from a direction stands in for the acceptance.
"""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.support import estimate_supports
from skysift.background.time_density import TimeDensity
from skysift.background.window_draws import EventList
from skysift.likelihood.density_ratio import MIN_RELATIVE_DENSITY
from skysift.likelihood.spectral_ratio import SpectralRatio
from skysift.methods.transient.priors import Nodes
from skysift.models import SpectralModel
from skysift.sky.geometry import TURN, apply_offset, compute_earth_rotation_rad, to_angles
from skysift.sky.raster import get_cell_centres, get_row_index

# A lower acceptance, relative to the day's mean, is only the smoothed edge of the field of view.
_MIN_ACCEPTANCE = 0.05
_TIME_STEP_DAYS, _MAX_TIME_STEPS, _MAX_ANGLES = 0.007, 4999, 36
# Equally probable offsets of a measured direction, in angular errors.
_PROBES = np.sqrt(-2 * np.log1p(-(np.arange(13) + 0.5) / 13)) * np.exp(
    1j * TURN * np.arange(13) * 5 / 13
)


class Exposure:
    def __init__(self, background: Background, spectrum: SpectralModel, no_energy: bool) -> None:
        self._background, self._spectrum = background, spectrum
        self._dataset = dataset = background.dataset
        #: The samples that have events.
        self.densities = {k: d for k, d in enumerate(background.time_densities) if d}
        self._spectral_ratio = SpectralRatio(background, no_energy)
        self._weights = self._spectral_ratio.compute_weights([spectrum])[:, 0]
        self._livetimes_s = dataset.livetimes_s or (1.0,)
        if dataset.responses:
            dec_rad = get_cell_centres(1)[1]
            self._events_per_flux = dataset.compute_events_per_flux(dec_rad, spectrum).sum(axis=0)

    @property
    def span_mjd(self) -> tuple[float, float]:
        edges_mjd = np.concatenate([d.intervals.edges_mjd for d in self.densities.values()])
        return float(edges_mjd.min()), float(edges_mjd.max())

    def compute_live_days(self, mjd: Floats) -> Floats:
        """The samples' summed live time before each time."""
        return np.sum([density.to_livetime(mjd) for density in self.densities.values()], axis=0)

    def compute_signal_counts(self, nodes: Nodes, windows_mjd: Floats, error_rad: float) -> Floats:
        """Events per unit fluence, as (window, node), for windows as (window, transient, 2).

        ``error_rad`` is a typical angular error, by which events leave the observed sky.
        """
        background, owners = self._background, nodes.owners
        counts, supports = np.zeros((len(windows_mjd), len(owners))), estimate_supports(background)
        for sample, density in self.densities.items():
            limits_days = density.to_livetime(windows_mjd)
            live_days = np.diff(limits_days)[..., 0]
            indices = np.flatnonzero(live_days.any(axis=0)[owners])
            ra_rad, dec_rad = to_angles(nodes.vectors[indices])
            rates = self._compute_rates(sample, ra_rad, dec_rad)
            if not supports[sample].is_whole_sky:
                offsets = _PROBES[:, None] * np.sqrt(error_rad**2 + nodes.variances[indices])
                probes = apply_offset(ra_rad, dec_rad, offsets.real, offsets.imag)
                rates *= supports[sample].contains(*probes).mean(axis=0)
            for window, days in enumerate(live_days):
                acceptance = _average_acceptance(
                    density, limits_days[window], owners[indices], ra_rad, dec_rad
                )
                live_fractions = days / np.diff(windows_mjd[window])[:, 0]
                counts[window, indices] += rates * acceptance * live_fractions[owners[indices]]
        return counts

    def compute_event_weights(self, events: EventList) -> Floats:
        """The ratio for a unit fluence in one day, and a unit density per steradian."""
        weights, samples = np.empty(len(events.mjd)), self._background.events.sample
        for sample, density in self.densities.items():
            indices = np.flatnonzero(samples[events.event_index] == sample)
            part = events.take(indices)
            weights[indices] = 1 / density.get_relative_rate(density.to_livetime(part.mjd))
            if self._dataset.responses:
                mean_acceptance = density.compute_mean_acceptance(part.ra_rad, part.dec_rad)
                scale = density.livetime_days / self._livetimes_s[sample]
                weights[indices] *= scale * mean_acceptance * self.compute_steady_weights(part)
        return weights

    def compute_steady_weights(self, events: EventList) -> Floats:
        """The ratio for a steady unit flux, and a unit density per steradian."""
        density = self._background.density()
        min_level = MIN_RELATIVE_DENSITY * density.total / (4 * np.pi)
        weights = 1 / np.maximum(density.at(events.ra_rad, events.dec_rad), min_level)
        if not self._dataset.responses:
            return weights
        categories = self._spectral_ratio.get_categories(events.event_index, events.dec_rad)
        rates = self._events_per_flux[get_row_index(events.dec_rad)]
        return weights * rates * self._weights[categories]

    def _compute_rates(self, sample: int, ra_rad: Floats, dec_rad: Floats) -> Floats:
        """Events per unit fluence from each direction, at the day's mean acceptance."""
        if self._dataset.responses:
            area = self._dataset.responses[sample].area
            return area.compute_events_per_flux(dec_rad, self._spectrum, 1.0)
        background, density = self._background, self.densities[sample]
        level = background.density(background.events.sample == sample).at(ra_rad, dec_rad)
        return level / density.livetime_days / density.compute_mean_acceptance(ra_rad, dec_rad)


def _average_acceptance(
    density: TimeDensity, limits_days: Floats, owners: Ints, ra_rad: Floats, dec_rad: Floats
) -> Floats:
    """Each direction's mean acceptance over the live time of its transient's window."""
    durations_days = np.diff(limits_days)
    step_count = min(1 + int(durations_days.max() / _TIME_STEP_DAYS), _MAX_TIME_STEPS)
    mjd = density.to_mjd(
        limits_days[:, :1] + durations_days * (np.arange(step_count) + 0.5) / step_count
    )
    # Quantiles of the rotation angle represent the times, so that a long window costs little.
    bin_count = min(step_count, _MAX_ANGLES)
    mjd = np.take_along_axis(mjd, np.argsort(compute_earth_rotation_rad(mjd), axis=1), axis=1)
    ranks = ((np.arange(bin_count) + 0.5) * step_count / bin_count).astype(np.int64)
    total = np.zeros(len(owners))
    for time in mjd[:, ranks].T:
        acceptance = density.compute_acceptance(time[owners], ra_rad, dec_rad)
        total += acceptance * (acceptance >= _MIN_ACCEPTANCE)
    return total / bin_count
