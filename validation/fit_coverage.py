"""The coverage and bias of `fit_source`.

Each dataset has a Poisson number of source events. It is drawn from a toy detector's formulae,
which the fit knows only through a table of simulated events. Its background is estimated from the
dataset itself. Angular errors depend on energy, and the point spread has a tail.
"""

import argparse
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import binom, qmc

from skysift import Dataset, Events, PointSource, SourceModel, read_events
from skysift.analysis.fit.config import FitConfig
from skysift.analysis.fit.fit_source import measure_source
from skysift.analysis.fit.summary import list_problems, summarize_parameters
from skysift.response.read import read_response
from skysift.trials.threads import limit_blas_threads

RA_DEG, DEC_DEG, SIN_DEC_RANGE = 80.0, 30.0, (0.2, 0.8)
LOG10_ENERGIES = np.linspace(2.0005, 7.9995, 6000)
BACKGROUND_INDEX, BACKGROUND_COUNT = 3.7, 3000
# The source lies this far inside the allowed region.
MASK_MARGIN_DEG = 0.3


@dataclass(frozen=True)
class Season:
    area_slope: float
    energy_resolution: float
    error_deg: float
    days: float

    def compute_area_cm2(self, log10_energy):
        return 1e5 / (1 + 10 ** (self.area_slope * (4.5 - log10_energy)))

    def compute_counts(self, index):
        """Events by true energy, for dN/dE = 1 at 1 TeV."""
        energy = 10**LOG10_ENERGIES
        flux = (energy / 1e3) ** -index * np.gradient(energy)
        return flux * self.compute_area_cm2(LOG10_ENERGIES) * self.days * 86400

    def reconstruct(self, log10_energy, ra_rad, dec_rad, rng):
        """Measured RA, declination and error in radians, and log10(energy)."""
        log10_measured = rng.normal(1.2 + 0.65 * log10_energy, self.energy_resolution)
        error = np.radians(self.error_deg) * (0.5 + 10 ** (-0.3 * (log10_measured - 2)))
        width = error * np.where(rng.random(len(error)) < 0.2, 2, 1)
        distance, bearing = rng.rayleigh(width), rng.uniform(0, 2 * np.pi, len(error))
        north, east = np.sin(distance) * np.cos(bearing), np.sin(distance) * np.sin(bearing)
        dec = np.arcsin(np.sin(dec_rad) * np.cos(distance) + np.cos(dec_rad) * north)
        ra = ra_rad + np.arctan2(east, np.cos(dec_rad) * np.cos(distance) - np.sin(dec_rad) * north)
        return ra % (2 * np.pi), dec, error, log10_measured

    def draw_source_events(self, index, count, rng):
        counts = self.compute_counts(index)
        log10_energy = rng.choice(LOG10_ENERGIES, count, p=counts / counts.sum())
        return np.array(self.reconstruct(log10_energy, *np.radians([RA_DEG, DEC_DEG]), rng))

    def simulate_response(self, path, rng, count=2**18):
        low, high = (2, SIN_DEC_RANGE[0]), (8, SIN_DEC_RANGE[1])
        log10_energy, sin_dec = qmc.scale(qmc.Sobol(2, rng=rng).random(count), low, high).T
        volume = 6 * np.log(10) * 10**log10_energy * 2 * np.pi * np.ptp(SIN_DEC_RANGE)
        truth = np.ones(count), np.arcsin(sin_dec)
        weight = self.compute_area_cm2(log10_energy) * volume / count
        columns = 10**log10_energy, weight, *truth, *self.reconstruct(log10_energy, *truth, rng)
        names = "trueE,ow,trueRa,trueDec,ra,dec,angErr,logE"
        np.save(path, np.rec.fromarrays(columns, names=names))
        return read_response(path, None)


SEASONS = Season(1.5, 0.3, 0.6, 300), Season(1.8, 0.4, 0.9, 500)
#: The number of seasons, and whether a mask's edge passes the source.
SETUPS = {"plain": (1, False), "mask": (1, True), "seasons": (2, False), "both": (2, True)}
MAX_RA_DEG = RA_DEG + MASK_MARGIN_DEG / np.cos(np.radians(DEC_DEG))


def compute_flux(seasons, is_masked, mean_count, index):
    """The dN/dE at 1 TeV that gives `mean_count` detected events."""
    total = 0
    for season in seasons:
        ra_rad = season.draw_source_events(index, 200_000, np.random.default_rng(0))[0]
        fraction = np.mean(np.degrees(ra_rad) < MAX_RA_DEG) if is_masked else 1
        total += fraction * season.compute_counts(index).sum()
    return mean_count / total


def simulate_dataset(seasons, responses, is_masked, flux, index, rng):
    samples = []
    for season in seasons:
        count = rng.poisson(flux * season.compute_counts(index).sum())
        background_count = rng.poisson(BACKGROUND_COUNT / len(seasons))
        background = season.draw_source_events(BACKGROUND_INDEX, background_count, rng)
        background[0] = rng.uniform(0, 2 * np.pi, background_count)
        background[1] = np.arcsin(rng.uniform(*SIN_DEC_RANGE, background_count))
        columns = np.hstack([background, season.draw_source_events(index, count, rng)])
        ra, dec, error = np.degrees(columns[:3])
        samples.append(Events(ra, dec, energy=10 ** columns[3], error_deg=error))
    masks = [f"{MAX_RA_DEG}<ra<{MAX_RA_DEG + 30}"] * is_masked
    days = [season.days for season in seasons]
    return Dataset(read_events(*samples, masks=masks), response=responses, good_time_intervals=days)


def measure_dataset(dataset, config, mean_count, flux, index):
    """Whether each interval covers, the two biases, and whether the fit is valid."""
    measurement = measure_source(config, dataset, SourceModel(PointSource(RA_DEG, DEC_DEG)))
    parameters = summarize_parameters(measurement)
    true_flux = flux * (measurement.pivot_gev / 1e3) ** -index
    row = []
    for name, truth in {"n_signal": mean_count, "flux": true_flux, "spectral_index": index}.items():
        p = parameters[name]
        row += [p.lower_68 <= truth <= p.upper_68, p.lower_90 <= truth <= p.upper_90]
    return [
        *row,
        true_flux <= parameters["flux"].upper_90,
        not list_problems(measurement),
        parameters["flux"].value / true_flux - 1 if flux else np.nan,
        parameters["spectral_index"].value - index,
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=1000, help="for each row")
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--means", nargs="+", type=int, default=[0, 3, 10, 100])
    parser.add_argument("--indices", nargs="+", type=int, default=[2, 3])
    parser.add_argument("--trials", type=int, default=1000)
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory:
        rng = np.random.default_rng(0)
        responses = [season.simulate_response(Path(directory, "mc.npy"), rng) for season in SEASONS]
    headings = "n 68%", "n 90%", "Flux 68%", "Flux 90%", "Index 68%", "Index 90%", "Limit", "Valid"
    print("| Setup | Events | Index |", " | ".join(headings), "| Flux bias | Index bias |")
    print("|---" * 13 + "|")
    failure_count = 0
    for setup, mean_count, index in product(arguments.setups, arguments.means, arguments.indices):
        season_count, is_masked = SETUPS[setup]
        seasons, rows = SEASONS[:season_count], []
        flux = compute_flux(seasons, is_masked, mean_count, index)
        for seed in range(arguments.datasets):
            rng = np.random.default_rng([seed, season_count, is_masked, mean_count, index])
            dataset = simulate_dataset(
                seasons, responses[:season_count], is_masked, flux, index, rng
            )
            config = FitConfig(trials=arguments.trials, seed=seed)
            rows.append(measure_dataset(dataset, config, mean_count, flux, index))
        means, errors = np.mean(rows, axis=0), np.std(rows, axis=0) / np.sqrt(len(rows))
        cells = [f"{mean:.2f}" for mean in means[:8]]
        cells += [f"{means[i]:+.3f} ± {errors[i]:.3f}" if mean_count >= 100 else "" for i in (8, 9)]
        print(f"| {setup} | {mean_count} | {index} |", " | ".join(cells), "|", flush=True)
        levels = [0.6827, 0.9] * 3 + [0.9]
        failure_count += np.sum(means[:7] < binom.ppf(1e-3, len(rows), levels) / len(rows))
        if mean_count >= 100:
            failure_count += np.sum(np.abs(means[8:]) - 2 * errors[8:] > 0.05)
    assert not failure_count, f"{failure_count} values undercover or are biased"


if __name__ == "__main__":
    with limit_blas_threads():
        main()
