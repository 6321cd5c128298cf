"""The arrival times of a variable source that is injected into real data."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.background.time_density import MIN_ACCEPTANCE, TimeDensity
from skysift.models import SourceModel
from skysift.simulation.injection import Columns, Injector, OutOfViewError, draw_flare_time

# At a measured direction, so that the true one is in view too.
_MIN_CENTRAL_ACCEPTANCE = 10 * MIN_ACCEPTANCE


class FlareSampler:
    """Times that follow the source's profile, the live time, and the acceptance at each moment."""

    def __init__(
        self,
        injector: Injector,
        time_densities: Sequence[TimeDensity | None],
        source: SourceModel,
        rng: np.random.Generator,
    ) -> None:
        self._sample_count = len(time_densities)
        densities = {sample: density for sample, density in enumerate(time_densities) if density}
        edges = np.concatenate([density.intervals.edges_mjd for density in densities.values()])
        span_mjd, is_observed = (edges.min(), edges.max()), partial(_is_observed, densities)
        self._profile = draw_flare_time(injector, source, span_mjd, rng, is_observed)
        #: For each sample that is live during the flare: its density, and the profile's integral.
        self._live_samples = {}
        for sample, density in densities.items():
            integral = np.diff(self._profile.integrate(density.intervals.edges_mjd))[::2].sum()
            if integral > 0:
                self._live_samples[sample] = density, integral
        if not self._live_samples:
            raise OutOfViewError(f"the source {source} has no flux in the live time: move it")

    def propose_times(
        self, ra_rad: Floats, dec_rad: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Times, and the factors on a steady source's rates, both as (samples, directions)."""
        mjd, factors = np.zeros((2, self._sample_count, len(ra_rad)))
        for sample, (density, integral) in self._live_samples.items():
            edges = density.intervals.edges_mjd
            times = self._profile.draw(len(ra_rad), rng, edges[::2], edges[1::2])
            acceptance = density.compute_acceptance(times, ra_rad, dec_rad)
            acceptance = np.where(acceptance > MIN_ACCEPTANCE, acceptance, 0)
            acceptance /= density.compute_mean_acceptance(ra_rad, dec_rad)
            mjd[sample] = density.round_times(times)
            factors[sample] = acceptance * integral / density.livetime_days
        return mjd, factors


def _is_observed(densities: Mapping[int, TimeDensity], events: Columns) -> Bools:
    """A steady source's injected event keeps its template's hour angle, and may fall in a gap."""
    mjd, directions = events["mjd"], np.radians([events["ra_deg"], events["dec_deg"]])
    is_observed = np.zeros(len(mjd), bool)
    for sample, density in densities.items():
        is_live = density.intervals.edges_mjd.searchsorted(mjd) % 2 == 1
        is_in_view = density.compute_acceptance(mjd, *directions) > _MIN_CENTRAL_ACCEPTANCE
        is_observed |= (events["sample"] == sample) & is_live & is_in_view
    return is_observed
