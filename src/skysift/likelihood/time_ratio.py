"""Density ratios for a source whose time profile is known."""

import copy
from dataclasses import replace

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.time_density import TimeDensity
from skysift.errors import ConfigurationError
from skysift.events.table import Events
from skysift.likelihood.density_ratio import DensityRatio, EventArrays
from skysift.models import FlareModel, GaussianSource, TemporalModel

_ACCEPTANCE_DRAWS = 20_000


class TimedDensityRatio(DensityRatio):
    """The r_i, times the ratio of the signal's density in time to the background's.

    `dataset` has the live times for which a steady source would give the same events. A flux is
    then that during a box, at a Gaussian's peak, or a light curve's mean over the live time.
    """

    def __init__(
        self,
        background: Background,
        error_floor_deg: float,
        no_energy: bool,
        source: GaussianSource,
        profile: TemporalModel,
    ) -> None:
        background = copy.copy(background.require_randomized({"time"}, "fit"))
        dataset, densities = background.dataset, background.time_densities
        self._profile, self._time_densities = profile, densities
        centre = np.radians([source.ra, source.dec])
        means, exposures = np.transpose([_average_flux(profile, d, centre) for d in densities])
        if not means.any():
            raise ConfigurationError(f"{profile} has no flux in the live time: change its time")
        if isinstance(profile, FlareModel):
            reference_flux = profile.compute_relative_flux(np.array(profile.centre_mjd))
        else:
            reference_flux = np.average(
                means, weights=[d.livetime_days if d else 0 for d in densities]
            )
        intervals = tuple(
            replace(sample, livetime_s=sample.livetime_s * exposure / reference_flux)
            for sample, exposure in zip(dataset.good_time_intervals, exposures, strict=False)
        )
        background.dataset = dataset.with_good_time_intervals(intervals)
        if not dataset.responses and len(densities) > 1:
            # No weight by sample divides the signal, so one normalisation serves for all.
            samples = background.events.sample
            levels = [background.density(samples == s).at(*centre) for s in range(len(densities))]
            exposures[:] = np.average(exposures, weights=np.add(levels, 1e-300))
        self._exposures = exposures
        super().__init__(background, error_floor_deg, no_energy)

    def convert_events(self, events: Events) -> EventArrays:
        assert events.mjd is not None
        time_ratios = self.compute_time_ratios(events.mjd, events.sample)
        return super().convert_events(events)._replace(time_ratio=time_ratios)

    def compute_time_ratios(self, mjd: Floats, samples: Ints) -> Floats:
        ratios = np.zeros(len(mjd))
        for sample, density in enumerate(self._time_densities):
            if density and (exposure := self._exposures[sample]) > 0:
                times = mjd[samples == sample]
                rates = density.get_relative_rate(density.to_livetime(times))
                ratios[samples == sample] = (
                    self._profile.compute_relative_flux(times) / rates / exposure
                )
        return ratios


def _average_flux(
    profile: TemporalModel, density: TimeDensity | None, centre_rad: Floats
) -> tuple[float, float]:
    """The profile's mean over a sample's live time: plain, and weighted by the acceptance."""
    if density is None:
        return 0.0, 0.0
    edges = density.intervals.edges_mjd
    if (mean := np.diff(profile.integrate(edges))[::2].sum() / density.livetime_days) <= 0:
        return 0.0, 0.0
    mjd = profile.draw(_ACCEPTANCE_DRAWS, np.random.default_rng(0), edges[::2], edges[1::2])
    acceptance = density.compute_acceptance(mjd, *centre_rad).mean()
    return mean, mean * float(acceptance / density.compute_mean_acceptance(*centre_rad))
