"""Signal injection into real data, with real events as templates."""

from functools import cached_property
from itertools import zip_longest

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.background.background import Background
from skysift.background.support import estimate_supports
from skysift.background.time_density import TimeDensity
from skysift.dataset import Dataset
from skysift.errors import ConfigurationError
from skysift.events.observables import (
    compute_median_error_deg,
    fill_angular_errors,
    get_gev_per_unit,
)
from skysift.models import SourceModel, SpectralModel, Steady
from skysift.option_names import format_option
from skysift.response.psf import ResponsePSF, has_offsets
from skysift.simulation.flare_times import FlareSampler
from skysift.simulation.injection import Columns, collect_events
from skysift.sky.geometry import TURN, apply_offset

_SIDEREAL_DAY = 0.99726957
_MAX_NEIGHBOURS = 50
# A true direction is in view if the support lies within this many median angular errors of it.
_VIEW_MARGIN_ERRORS = 2.0
_PROBE_BEARINGS_RAD = np.arange(8)[:, None] * TURN / 8
# The median angular error assumed for that margin where only the response has angular errors.
_DEFAULT_ERROR_DEG = 1.0


class DataInjector:
    """Each injected event has a real event at about its declination as its template.

    It arrives within half a day of the template, at the same hour angle. The source is then in
    view, and a time shuffle treats the event as a real one. It takes the template's energy and
    angular error too, unless ``dataset`` has a smearing to draw them from. It is accepted only if
    its measured direction lies in its sample's support, as a real event's does. A flare's
    events get their times from a `FlareSampler` instead.
    """

    def __init__(
        self, dataset: Dataset, background: Background, resolution_deg: float | None = None
    ) -> None:
        self.dataset, self.resolution_deg = dataset, resolution_deg
        self._background = background
        self.events = events = background.events
        #: Each sample's point spread, or None to draw from its response. A response describes
        #: the instrument even where the likelihood assumes another profile.
        self._profiles = [
            None if isinstance(psf, ResponsePSF) or has_offsets(response) else psf
            for psf, response in zip_longest(dataset.psfs, dataset.responses)
        ]
        if any(self._profiles) and not (resolution_deg or events.has("error_deg")):
            raise ConfigurationError(
                "injected events need an angular error, and these events have none: "
                f"give {format_option('resolution')}, the Gaussian width per axis in degrees"
            )
        order = np.argsort(events.dec_deg, kind="stable")
        self._indices = [order[events.sample[order] == s] for s in range(len(events.samples))]
        self._sin_dec = [np.sin(events.dec_rad[indices]) for indices in self._indices]
        self._densities = [background.density(indices) for indices in self._indices]
        self._supports = estimate_supports(background)
        median_deg = compute_median_error_deg(events, resolution_deg or _DEFAULT_ERROR_DEG)
        self._view_margin_rad = _VIEW_MARGIN_ERRORS * np.radians(median_deg or 0)
        self._errors_deg = fill_angular_errors(events, resolution_deg or 0)

    def draw(self, source: SourceModel, count: int, rng: np.random.Generator) -> Columns:
        spatial, spectrum = source.spatial.draw_realization(rng), source.spectral
        flare = None
        if not isinstance(source.temporal, Steady):
            flare = FlareSampler(self, self._time_densities, source, rng)

        def draw_accepted(size: int) -> Columns:
            # At least 200 directions, so that their maximum rate approximates the source's.
            ra_rad, dec_rad = spatial.draw(max(size, 200), rng)
            rates = self._compute_rates(ra_rad, dec_rad, spectrum)
            if flare:
                mjd, relative_rates = flare.propose_times(ra_rad, dec_rad, rng)
                rates *= relative_rates
            rates = np.cumsum(rates, axis=0)
            sample = (rates <= rng.uniform(0, rates.max(), len(ra_rad))).sum(axis=0)
            is_detected = sample < len(rates)
            columns, is_contained = self._draw_events(
                ra_rad[is_detected], dec_rad[is_detected], sample[is_detected], spectrum, rng
            )
            if flare:
                columns["mjd"] = mjd[sample[is_detected], is_detected]
            return {name: values[is_contained] for name, values in columns.items()}

        return collect_events(draw_accepted, count, source)

    def draw_containment(
        self, ra_rad: Floats, dec_rad: Floats, spectrum: SpectralModel, rng: np.random.Generator
    ) -> Bools:
        is_contained = self._compute_rates(ra_rad, dec_rad, spectrum) > 0
        for sample_index, row in enumerate(is_contained):
            sample = np.full(row.sum(), sample_index)
            row[row.copy()] = self._draw_events(ra_rad[row], dec_rad[row], sample, spectrum, rng)[1]
        return is_contained

    def describe(self) -> list[str]:
        if not any(self._profiles):
            return ["Injected events get their energies and angular errors from the response."]
        profiles = " or ".join(dict.fromkeys(p.describe() for p in self._profiles if p))
        smearing = f"is smeared by {profiles} of that error"
        if not self.events.has("error_deg"):
            smearing += f", or of {self.resolution_deg:g} deg per axis where there is none"
        if self.dataset.has_smearing:
            return [
                "Injected events get their energies from the response. Where it has no point "
                f"spread, each copies the angular error of a real event, and {smearing}."
            ]
        lines = [
            "With no response, each injected event copies the energy and angular error of a real "
            f"event at about its declination, and {smearing}."
        ]
        if self.events.energy is not None:
            lines.append(
                "Injected events therefore have the background's energies, whatever the "
                "spectrum. The figures are conservative for a harder source."
            )
        return lines

    @cached_property
    def _time_densities(self) -> list[TimeDensity | None]:
        if not self.events.has("mjd"):
            raise ConfigurationError(
                "a flare can be injected only among events with times: name their column with "
                + format_option("columns", {"mjd": "NAME"})
            )
        return self._background.require_randomized({"time"}, "injection").time_densities

    def _compute_rates(self, ra_rad: Floats, dec_rad: Floats, spectrum: SpectralModel) -> Floats:
        """The relative signal rate before losses at the support's edge: (samples, directions)."""
        bearings = np.sin(_PROBE_BEARINGS_RAD), np.cos(_PROBE_BEARINGS_RAD)
        ring = apply_offset(ra_rad, dec_rad, *self._view_margin_rad * np.array(bearings))
        probes = np.vstack([ra_rad, ring[0]]), np.vstack([dec_rad, ring[1]])
        is_in_view, rates = np.empty((2, len(self._supports), len(ra_rad)))
        for sample_index, support in enumerate(self._supports):
            is_inside = support.contains(*probes)
            # Events scatter in from just outside, where the density inside approximates the rate.
            first_inside = is_inside.argmax(axis=0), np.arange(len(ra_rad))
            position = probes[0][first_inside], probes[1][first_inside]
            is_in_view[sample_index] = is_inside[first_inside]
            rates[sample_index] = self._densities[sample_index].at(*position)
        if self.dataset.responses:
            rates = self.dataset.compute_events_per_flux(dec_rad, spectrum) * (rates > 0)
        return rates * is_in_view

    def _draw_events(
        self,
        ra_rad: Floats,
        dec_rad: Floats,
        sample: Ints,
        spectrum: SpectralModel,
        rng: np.random.Generator,
    ) -> tuple[Columns, Bools]:
        """An event from each true direction, and whether it is measured inside the support."""
        templates = np.empty(len(sample), np.int64)
        for sample_index in np.unique(sample):
            sin_dec = np.sin(dec_rad[sample == sample_index])
            neighbours = _draw_neighbours(self._sin_dec[sample_index], sin_dec, rng)
            templates[sample == sample_index] = self._indices[sample_index][neighbours]
        columns = {name: values[templates] for name, values in self.events.columns().items()}
        errors_deg, offsets_rad = self._errors_deg[templates], np.empty((2, len(sample)))
        if self.dataset.has_smearing:
            measured = self._draw_from_responses(dec_rad, sample, spectrum, rng)
            columns["energy"], response_errors_deg, offset_rad = measured
            errors_deg = np.where(np.isnan(response_errors_deg), errors_deg, response_errors_deg)
            columns["error_deg"] = errors_deg
            bearing = rng.uniform(0, TURN, len(offset_rad))
            offsets_rad[:] = offset_rad * np.sin(bearing), offset_rad * np.cos(bearing)
        for profile in dict.fromkeys(filter(None, self._profiles)):
            is_member = np.array([other == profile for other in self._profiles])[sample]
            offsets_rad[:, is_member] = profile.draw_offsets(np.radians(errors_deg[is_member]), rng)
        ra_rad, dec_rad = apply_offset(ra_rad, dec_rad, *offsets_rad)
        if "mjd" in columns:
            turns = (ra_rad - np.radians(columns["ra_deg"])) / TURN
            columns["mjd"] += (turns - np.rint(turns)) * _SIDEREAL_DAY
        columns |= {"ra_deg": np.degrees(ra_rad), "dec_deg": np.degrees(dec_rad)}
        is_inside = np.array([support.contains(ra_rad, dec_rad) for support in self._supports])
        return columns, is_inside[sample, np.arange(len(sample))]

    def _draw_from_responses(
        self, dec_rad: Floats, sample: Ints, spectrum: SpectralModel, rng: np.random.Generator
    ) -> Floats:
        """Rows of energy in the sample's unit, angular error in degrees and offset in radians.

        An angle that the response does not have is NaN.
        """
        measured = np.empty((3, len(dec_rad)))
        for sample_index in np.unique(sample):
            is_member, response = sample == sample_index, self.dataset.responses[sample_index]
            measured[:, is_member] = response.draw(dec_rad[is_member], spectrum, rng)
        measured[0] /= get_gev_per_unit(self.events)[sample]
        return measured


def _draw_neighbours(sorted_values: Floats, values: Floats, rng: np.random.Generator) -> Ints:
    """For each of ``values``, the index of a random one of the nearby ``sorted_values``."""
    half_width = min(1 + int(len(sorted_values) ** 0.5), _MAX_NEIGHBOURS)
    # The window extends from both ends of a run of equal values, which rounding produces.
    low = np.maximum(sorted_values.searchsorted(values, "left") - half_width, 0)
    high = np.minimum(sorted_values.searchsorted(values, "right") + half_width, len(sorted_values))
    return rng.integers(low, high)
