"""The signal-to-background probability ratio of an event's sample and measured energy."""

from collections.abc import Sequence

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.errors import ConfigurationError
from skysift.events.observables import get_gev_per_unit, require_energies
from skysift.events.table import Events
from skysift.likelihood.neighbours import compute_row_centres
from skysift.models import SpectralModel
from skysift.option_names import format_option
from skysift.response.smearing import MEASURED_EDGES, get_measured_bin
from skysift.sky.raster import ROWS, get_row_index

_BAND_COUNT = 90
# The background's spectrum in a band is estimated from at least this many events around it.
_MIN_SPECTRUM_EVENTS = 1000


class SpectralRatio:
    """Weights by event category (sample, declination band, energy bin), for any spectral model.

    Without a response there is one category, of weight 1.
    """

    def __init__(self, background: Background, no_energy: bool) -> None:
        self._dataset, events = background.dataset, background.events
        self.uses_energy = self._dataset.has_smearing and not no_energy
        #: An event's category is its entry here plus that of its raster row in `category_by_dec`.
        self.category = np.zeros(len(events), np.int64)
        self.category_by_dec = np.zeros((ROWS, 1), np.int64)
        #: Background events in each category, as (sample, band, bin).
        self.background_counts = np.ones((1, 1, 1))
        if not self._dataset.responses:
            return
        bin_count = 1
        if self.uses_energy:
            if not background.keeps_energy_trends:
                raise ConfigurationError(
                    "an exposure or a map does not say how the background's energies vary over "
                    f"the sky, which {format_option('response')} needs: leave it out, so as to "
                    f"scramble, or give {format_option('no_energy', True)}"
                )
            bin_count = len(MEASURED_EDGES) - 1
        self.category = self.categorize_events(events)
        self.category_by_dec = np.arange(ROWS)[:, None] * _BAND_COUNT // ROWS * bin_count
        counts, smooth = _count_background(background, self.category % bin_count, bin_count)
        self.background_counts = counts if background.keeps_declination else smooth
        self._background_pmf = smooth / np.maximum(smooth.sum(axis=(0, 2), keepdims=True), 1e-300)
        pmf = self._background_pmf
        rarest = pmf.min(axis=2, keepdims=True, where=pmf > 0, initial=np.inf)
        self._filled_pmf = np.maximum(pmf, rarest)

    def categorize_events(self, events: Events) -> Ints:
        """`category` for any events of the dataset's samples, such as injected ones."""
        sample = events.sample.astype(np.int64)
        if not self.uses_energy:
            return sample * _BAND_COUNT * bool(self._dataset.responses)
        gev = require_energies(events, "response") * get_gev_per_unit(events)[sample]
        smearings = [response.smearing for response in self._dataset.responses]
        low, high = np.array([s.log10_measured_limits for s in smearings if s])[sample].T
        energy_bin = get_measured_bin(np.log10(np.maximum(gev, 1e-30)).clip(low, high - 1e-6))
        return sample * _BAND_COUNT * (len(MEASURED_EDGES) - 1) + energy_bin

    def get_categories(self, event_indices: Ints, dec_rad: Floats) -> Ints:
        return self.category[event_indices] + self.category_by_dec[get_row_index(dec_rad), 0]

    def compute_weights(self, spectra: Sequence[SpectralModel], fill_empty: bool = False) -> Floats:
        """The probability ratio within a declination band, as (category, spectrum).

        A category with no background has weight 0. For injected events, ``fill_empty`` gives it
        the background of the band's rarest category, as a real event would by its own presence.
        """
        dataset, centres = self._dataset, compute_row_centres(_BAND_COUNT)
        if not dataset.responses:
            return np.ones((1, len(spectra)))
        rates = np.stack([dataset.compute_events_per_flux(centres, s) for s in spectra], axis=-1)
        signal = (rates / np.maximum(rates.sum(axis=0), 1e-300))[:, :, None]
        if self.uses_energy:
            pmfs = [response.compute_energy_pmf(centres, spectra) for response in dataset.responses]
            signal = signal * np.array(pmfs)
        background = (self._filled_pmf if fill_empty else self._background_pmf)[..., None]
        weights = np.divide(signal, background, out=np.zeros_like(signal), where=background > 0)
        return weights.reshape(-1, len(spectra))

    def normalize_by_band(self, weights: Floats) -> Floats:
        """Scale weights to a mean of one in each band, which preserves a wide kernel's norm."""
        counts = self.background_counts
        table = weights.reshape(*counts.shape, -1)
        sums = np.einsum("sbe,sbeg->bg", counts, table)
        mean = sums / np.maximum(counts.sum(axis=(0, 2)), 1e-300)[:, None]
        return (table / np.where(mean > 0, mean, 1)[:, None]).reshape(weights.shape)


def _count_background(
    background: Background, energy_bin: Ints, bin_count: int
) -> tuple[Floats, Floats]:
    """Events by sample, band and energy bin: as observed, and smoothed over bands."""
    events = background.events
    band = get_row_index(background.observed().dec_rad[0]) * _BAND_COUNT // ROWS
    counts, smooth = np.zeros((2, len(events.samples), _BAND_COUNT, bin_count))
    for sample in np.unique(events.sample):
        members = np.flatnonzero(events.sample == sample)
        np.add.at(counts[sample], (band[members], energy_bin[members]), 1)
        pooled = _sum_adjacent_bands(counts[sample], min(_MIN_SPECTRUM_EVENTS, len(members)))
        expected = background.density(members).counts().reshape(_BAND_COUNT, -1).sum(axis=1)
        smooth[sample] = pooled * (expected / pooled.sum(axis=1))[:, None]
    return counts, smooth


def _sum_adjacent_bands(counts: Floats, min_count: int) -> Floats:
    """Each band's counts, summed over the narrowest window that holds ``min_count`` events."""
    cumulative = np.pad(np.cumsum(counts, axis=0), ((1, 0), (0, 0)))
    bands = np.arange(_BAND_COUNT)
    low = np.maximum(bands - bands[:, None], 0)
    high = np.minimum(bands + bands[:, None] + 1, _BAND_COUNT)
    totals = cumulative.sum(axis=1)
    half_width = np.argmax(totals[high] - totals[low] >= min_count, axis=0)
    return cumulative[high[half_width, bands]] - cumulative[low[half_width, bands]]
