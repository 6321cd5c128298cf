"""Bias and sensitivity of each point spread, for sources drawn from IceCube's smearing table.

The background is IC86-2012, scrambled in RA. Injected events do not enter its densities.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.stats import poisson

from skysift import Dataset, Events, GaussianSource, PowerLaw, read_events
from skysift.background.choose import make_background
from skysift.likelihood.density_ratio import DensityRatio
from skysift.likelihood.maximize import fit_spectrum
from skysift.likelihood.point_spread import DEFAULT_SPECTRUM
from skysift.response.read import read_response
from validation import icecube_dr2

PSFS = "gaussian", "king:gamma=2,scale=0.7", "response"
INDICES = np.linspace(1, 4, 31)
SPECTRA = [PowerLaw(index) for index in INDICES]
SIGNAL_COUNTS = np.array([0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 100, 140])
BIAS_COUNT, DISCOVERY_TS = 100, 25.0


def compute_ratios(ratio, source, events):
    """The events near the source, and their ratios in a fit and in a search, by spectrum."""
    spatial = ratio.compute_spatial_ratios(source, events)
    in_fit = ratio.apply_spectra(source, spatial, SPECTRA)
    # A search uses one point spread for all spectra.
    weights = ratio.point_spread.get_mixtures(DEFAULT_SPECTRUM).weights[spatial.psf_classes]
    energy_weights = ratio.apply_spectra(
        source, spatial._replace(ratios=np.ones_like(spatial.ratios)), SPECTRA
    )
    sums = [ratio.point_spread.get_mixtures(s).weights.sum(axis=1) for s in SPECTRA]
    energy_weights /= np.transpose(sums)[spatial.psf_classes]
    return spatial.indices, in_fit, (spatial.ratios * weights).sum(1)[:, None] * energy_weights


def fit_ratios(ratios, event_count):
    rows = np.arange(len(ratios), dtype=np.int32)
    ts, count, column = fit_spectrum(np.ones(len(ratios)), rows, ratios, -1, float(event_count))
    return ts, count, INDICES[column]


def find_mean_count(is_passed, fraction):
    """The Poisson mean at which this fraction of datasets passes."""
    counts, means = np.arange(300), np.arange(0, 150, 0.05)
    by_count = np.interp(counts, SIGNAL_COUNTS, is_passed.mean(axis=0))
    return np.interp(fraction, poisson.pmf(counts, means[:, None]) @ by_count, means, right=np.nan)


def measure(ratio, dec_deg, signals, dataset_count):
    """For each true index: TS by dataset and signal count, and the fits of BIAS_COUNT events."""
    source, total = GaussianSource(180, dec_deg, 0), len(ratio.observed.ra_rad)
    pools = {}
    for index, events in signals.items():
        near, *ratios = compute_ratios(ratio, source, ratio.convert_events(events))
        pool = np.zeros((2, len(events), len(SPECTRA)))
        pool[:, near] = ratios
        pools[index] = pool.reshape(2, dataset_count, -1, len(SPECTRA))
    is_in_band = np.abs(ratio.observed.dec_rad - np.radians(dec_deg)) < (
        ratio.compute_max_distances(source, ratio.observed)
    )
    band = ratio.observed.take(np.flatnonzero(is_in_band))
    results = {index: ([], []) for index in signals}
    for trial in range(dataset_count):
        ra_rad = np.random.default_rng(trial).uniform(0, 2 * np.pi, total)[is_in_band]
        _, in_fit, in_search = compute_ratios(ratio, source, band._replace(ra_rad=ra_rad))
        for index, (scores, fits) in results.items():
            signal_in_fit, signal_in_search = pools[index][:, trial]
            ratios = np.vstack([in_search, signal_in_search])
            stops = len(in_search) + SIGNAL_COUNTS
            scores.append([fit_ratios(ratios[:stop], total)[0] for stop in stops])
            fits.append(fit_ratios(np.vstack([in_fit, signal_in_fit[:BIAS_COUNT]]), total))
    return {index: tuple(map(np.array, result)) for index, result in results.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=1000)
    dataset_count = parser.parse_args().datasets
    events = read_events(icecube_dr2.EVENTS)
    response = read_response(icecube_dr2.SMEARING, icecube_dr2.AREA)
    datasets = {psf: Dataset(events, response=response, psf=psf, scramble="ra") for psf in PSFS}
    ratios = {psf: DensityRatio(make_background(d), 0.2, False) for psf, d in datasets.items()}
    print(f"Events for 90% above the median TS, and for 50% above {DISCOVERY_TS:g};")
    print(f"the mean fit of {BIAS_COUNT} events\ndec index {'psf':22} sensitivity discovery")
    rng = np.random.default_rng(1)
    for dec_deg in (-40, 5, 40):
        count = dataset_count * SIGNAL_COUNTS[-1]
        signals = {
            index: replace(
                Events(**icecube_dr2.draw_events(rng, 180, dec_deg, index, count)),
                samples=events.samples,
            )
            for index in (2, 3)
        }
        results = {psf: measure(r, dec_deg, signals, dataset_count) for psf, r in ratios.items()}
        for index in signals:
            for psf in PSFS:
                scores, fits = results[psf][index]
                sensitivity = find_mean_count(scores > np.median(scores[:, 0]), 0.9)
                discovery = find_mean_count(scores > DISCOVERY_TS, 0.5)
                means, errors = fits.mean(axis=0), fits.std(axis=0) / np.sqrt(dataset_count)
                print(
                    f"{dec_deg:3} {index:5} {psf:22} {sensitivity:11.1f} {discovery:9.1f}",
                    f"TS {means[0]:6.1f}  events {means[1]:5.1f} +- {errors[1]:.1f}",
                    f" index {means[2]:.2f} +- {errors[2]:.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
