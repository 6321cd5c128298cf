"""Critical values of the profile likelihood ratio, from pseudo-experiments at a fixed position.

This is Feldman and Cousins' construction, with the spectrum profiled. The log-likelihood is a sum
over events, so each pseudo-experiment is a table over (spectrum, n_signal) to which the injected
events are added one by one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np
from scipy.sparse import csr_array

from skysift.analysis.fit.profiles import CriticalValues
from skysift.arrays import Bools, Floats, Ints
from skysift.background.batch import EventBatch
from skysift.background.streams import Stream, make_generator
from skysift.jit import fast_kernel
from skysift.likelihood.density_ratio import DensityRatio, EventArrays
from skysift.likelihood.time_ratio import TimedDensityRatio
from skysift.likelihood.unbinned import to_gaussian_source
from skysift.models import GaussianSource, SourceModel, SpectralModel
from skysift.simulation.data_injection import DataInjector

# Signal strengths are uniform in sqrt(n_signal). The first are tested, and all are fitted.
_TESTED_COUNT, _GRID_SIZE = 22, 32
_SIGNAL_POOL_SIZE = 1000
# With few events TS is nearly discrete. Ties are accepted, within the error of the grids.
_TIE_TOLERANCE = 0.05
# Events further than this many median widths from the source, in RA or declination, are numerous
# but contribute a few percent of the variance of TS. They are drawn in fewer scrambles.
_CORE_WIDTHS, _OUTER_SCRAMBLE_COUNT = 2.2, 20
# Bounds the cost of a wide source: scrambles are reused beyond this many events in their cores.
_MAX_CORE_EVENTS, _MIN_SCRAMBLE_COUNT = 500_000, 100
_BATCH_DIRECTIONS = 200_000


def simulate_critical_values(
    ratio: DensityRatio,
    injector: DataInjector,
    models: Sequence[SourceModel],
    spectra: Sequence[SpectralModel],
    best_count: float,
    max_count: float,
    trials: int,
    seed: int,
) -> CriticalValues:
    """Inject ``models`` with Poisson means up to ``max_count``, and fit each of ``spectra``.

    The models differ only in their spectra, and the largest of their critical values applies.
    The data's ``best_count`` signal events are excluded from the background's normalisation.
    """
    rng = make_generator(seed, Stream.CALIBRATION)
    counts = max_count * (np.arange(_GRID_SIZE) / (_TESTED_COUNT - 1)) ** 2
    background_fraction = 1 - best_count / len(ratio.background.events)
    scaled_counts = counts / background_fraction
    source = to_gaussian_source(models[0])
    tables = np.tile(-counts, (trials, len(spectra), 1))
    for is_core in True, False:
        numbers = range(trials) if is_core else range(trials, trials + _OUTER_SCRAMBLE_COUNT)
        batches = _draw_background_ratios(
            ratio, source, spectra, is_core, numbers, seed, background_fraction, rng
        )
        sums = np.concatenate([_sum_log_terms(*batch, scaled_counts) for batch in batches])
        tables += sums[np.arange(trials) % len(sums)]
    delta_ts = []
    for model in models:
        ratios = draw_signal_ratios(ratio, injector, model, spectra, _SIGNAL_POOL_SIZE, rng)
        signal_terms = np.log1p(ratios[:, :, None] * scaled_counts)
        delta_ts.append(_add_signal(tables.copy(), signal_terms, counts, rng))

    def get_critical_values(confidence: float, n_signal: Floats) -> Floats:
        quantiles = np.quantile(delta_ts, confidence, axis=-1, method="higher").max(axis=0)
        # The quantile can jump between two tested means, so the larger one applies.
        above = counts.searchsorted(n_signal).clip(1, _TESTED_COUNT - 1)
        return np.maximum(quantiles[above - 1], quantiles[above]) + _TIE_TOLERANCE

    return get_critical_values


def _add_signal(
    tables: Floats, signal_terms: Floats, counts: Floats, rng: np.random.Generator
) -> Floats:
    """The best TS minus the TS at the true mean, as (tested mean, pseudo-experiment)."""
    delta_ts, shape = np.empty((_TESTED_COUNT, len(tables))), (len(tables), len(signal_terms))
    for index, increment in enumerate(np.diff(counts[:_TESTED_COUNT], prepend=0)):
        offsets = np.append(0, np.cumsum(rng.poisson(increment, len(tables))))
        drawn = rng.integers(len(signal_terms), size=offsets[-1])
        selection = csr_array((np.ones(len(drawn)), drawn, offsets), shape)
        tables += (selection @ signal_terms.reshape(len(signal_terms), -1)).reshape(tables.shape)
        profiles = tables.max(axis=1)
        delta_ts[index] = 2 * (profiles.max(axis=1) - profiles[:, index])
    return delta_ts


def draw_signal_ratios(
    ratio: DensityRatio,
    injector: DataInjector,
    model: SourceModel,
    spectra: Sequence[SpectralModel],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """The density ratios of ``count`` events injected from ``model``, as (event, spectrum)."""
    events = replace(ratio.background.events, **injector.draw(model, count, rng))  # type: ignore[arg-type]
    source = to_gaussian_source(model)
    spatial = ratio.compute_spatial_ratios(source, ratio.convert_events(events))
    ratios = np.zeros((count, len(spectra)))
    ratios[spatial.indices] = ratio.apply_spectra(source, spatial, spectra)
    return ratios


def convert_batch(
    ratio: DensityRatio, batch: EventBatch, indices: Ints, is_selected: Bools
) -> EventArrays:
    """Some entries of ``batch``, which holds scrambles of the events at ``indices``."""
    indices = indices[np.nonzero(is_selected)[1]]
    events = ratio.observed.take(indices)
    events = events._replace(ra_rad=batch.ra_rad[is_selected], dec_rad=batch.dec_rad[is_selected])
    if isinstance(ratio, TimedDensityRatio) and batch.mjd is not None:
        samples = ratio.background.events.sample[indices]
        return events._replace(
            time_ratio=ratio.compute_time_ratios(batch.mjd[is_selected], samples)
        )
    return events


def _draw_background_ratios(
    ratio: DensityRatio,
    source: GaussianSource,
    spectra: Sequence[SpectralModel],
    is_core: bool,
    trial_numbers: range,
    seed: int,
    kept_fraction: float,
    rng: np.random.Generator,
) -> Iterator[tuple[Floats, Ints]]:
    """For batches of scrambles: ratios as (event, spectrum), and each scramble's first row.

    The events are those inside the core, a box around the source, or else those outside it.
    """
    background, observed = ratio.background, ratio.observed
    ra_rad, dec_rad, sigma_rad = np.radians([source.ra % 360, source.dec, source.sigma])
    core_rad = _CORE_WIDTHS * np.sqrt(np.median(ratio.variance_quantiles) + sigma_rad**2)
    indices = np.arange(len(background.events))
    if background.keeps_declination:
        max_offsets_rad = core_rad if is_core else ratio.compute_max_distances(source, observed)
        indices = indices[np.abs(observed.dec_rad - dec_rad) <= max_offsets_rad]
    size, event_count = max(len(indices), 1), 0
    for numbers in batched(trial_numbers, max(_BATCH_DIRECTIONS // size, 1), strict=False):
        batch = background.draw(seed, numbers, indices)
        ra_offsets = np.pi - np.abs(np.abs(batch.ra_rad - ra_rad) - np.pi)
        offsets_rad = np.maximum(ra_offsets * np.cos(dec_rad), np.abs(batch.dec_rad - dec_rad))
        is_selected = (offsets_rad <= core_rad) == is_core
        spatial = ratio.compute_spatial_ratios(
            source, convert_batch(ratio, batch, indices, is_selected)
        )
        is_kept = rng.random(len(spatial.indices)) < kept_fraction
        scrambles = np.nonzero(is_selected)[0][spatial.indices[is_kept]]
        first_rows = scrambles.searchsorted(np.arange(len(numbers) + 1))
        yield ratio.apply_spectra(source, spatial, spectra)[is_kept], first_rows
        event_count += len(is_kept)
        if is_core and event_count > _MAX_CORE_EVENTS and numbers[-1] >= _MIN_SCRAMBLE_COUNT:
            return


@fast_kernel
def _sum_log_terms(ratios: Floats, offsets: Ints, counts: Floats) -> Floats:
    """The sum of ln(1 + n r) over each scramble's events, as (scramble, spectrum, n)."""
    sums = np.zeros((len(offsets) - 1, ratios.shape[1], len(counts)))
    products = np.empty(len(counts))
    for scramble in range(len(offsets) - 1):
        for column in range(ratios.shape[1]):
            products[:] = 1.0
            for row in range(offsets[scramble], offsets[scramble + 1]):
                value = ratios[row, column]
                for j in range(len(counts)):
                    products[j] *= 1 + counts[j] * value
                # The last product is the largest.
                if products[-1] > 1e200:
                    sums[scramble, column] += np.log(products)
                    products[:] = 1.0
            sums[scramble, column] += np.log(products)
    return sums
