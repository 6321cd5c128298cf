"""The coverage of a search's upper limits, and the population test's calibration and power.

The events are simulated here, without skysift's injection or scrambling: isotropic, with Gaussian
errors. Usage: python -m validation.catalog {coverage,population} [--datasets N]
"""

import argparse
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import skysift
from skysift.dataset import make_dataset
from skysift.errors import BackgroundError
from skysift.sky.geometry import apply_offset
from tests.calibration import compute_false_alarm_rates, find_failed_levels
from tests.methods.likelihood import toy_response

OPTIONS = {"workers": 1, "progress": False}
#: Three pairs 0.3 deg apart, a pair at one position, and 12 isolated sources.
POPULATION_SOURCES = [
    *((ra + offset, 10.0) for ra in (30, 150, 270) for offset in (0, 0.3)),
    *((90.0, -20.0), (90.001, -20.0)),
    *((30.0 * index, dec) for index, dec in enumerate(np.linspace(-60, 60, 12))),
]
POPULATION_TRIALS = 199
MEANS = 0, 3, 10, 100


def simulate_events(rng, background_count, centres, counts, index=None):
    """With an `index`, the events have the energies of the toy response."""
    signal_count = int(np.sum(counts))
    error_deg = np.full(signal_count + background_count, 0.5)
    if index is None:
        error_deg = rng.uniform(0.4, 1.2, len(error_deg))
    offsets = rng.normal(0, np.radians(error_deg[:signal_count]), (2, signal_count))
    true_rad = np.radians(np.repeat(np.array(centres, float), counts, axis=0).T)
    ra_deg, dec_deg = np.degrees(apply_offset(*true_rad, *offsets))
    energy = index and np.append(
        toy_response.draw_measured_gev(rng, index, signal_count),
        toy_response.draw_measured_gev(rng, 3.7, background_count),
    )
    return skysift.Events(
        np.append(ra_deg, rng.uniform(0, 360, background_count)),
        np.append(dec_deg, np.degrees(np.arcsin(rng.uniform(-1, 1, background_count)))),
        energy=energy,
        error_deg=error_deg,
    )


def iter_accepted(analyze, dataset_count, *arguments, **options):
    """The result for each seed, unless the background's checks refuse its dataset by chance."""
    for seed in range(dataset_count):
        with suppress(BackgroundError):
            yield analyze(seed, *arguments, **options)


def search_population(seed, mean=0.0, source_count=0):
    """A search of a dataset in which the last `source_count` sources have this mean."""
    rng = np.random.default_rng([seed, source_count])
    means = mean * (np.arange(len(POPULATION_SOURCES))[::-1] < source_count)
    events = simulate_events(rng, 3000, POPULATION_SOURCES, rng.poisson(means))
    return skysift.search(
        events,
        at=POPULATION_SOURCES,
        population=True,
        trials=POPULATION_TRIALS,
        seed=seed,
        **OPTIONS,
    )


def check_population(dataset_count):
    print(
        "| Sources | Datasets | p-value | <= 0.01 | <= 0.05 | <= 0.5 |\n|---|---|---|---|---|---|"
    )
    cases = (0, 0, dataset_count), (1.2, 12, dataset_count // 5), (4, 1, dataset_count // 5)
    for mean, source_count, count in cases:
        rows = []
        for result in iter_accepted(search_population, count, mean, source_count):
            population = result.method("population")
            p_binomial = 10 ** -population.findings.candidates[0].score
            rows.append([result.p_post, population.p_post, result.methods[0].p_post, p_binomial])
        labels = "joint", "population", "best source", "binomial, uncorrected"
        for label, p in zip(labels, np.array(rows).T, strict=True):
            rates = " | ".join(f"{rate:.3f}" for rate in compute_false_alarm_rates(p).values())
            print(
                f"| {source_count} of mean {mean} | {len(rows)} | {label} | {rates} |", flush=True
            )
            if not mean and label != labels[-1]:
                assert not find_failed_levels(p, POPULATION_TRIALS)


def compute_limits(seed, means, index=None, response=None, acceptance_error=0.0):
    """Each source's limit, in one dataset. The sources have separate bands of declination."""
    rng = np.random.default_rng(seed)
    decs = np.degrees(np.arcsin(np.linspace(-0.85, 0.85, len(means))))
    centres = [(137.5 * number % 360, dec) for number, dec in enumerate(decs)]
    if acceptance_error:
        means = means * rng.gamma(acceptance_error**-2, acceptance_error**2, len(means))
    events = simulate_events(rng, 30_000, centres, rng.poisson(means), index)
    result = skysift.search(
        make_dataset(events, **response or {}),
        at=centres,
        upper_limits=True,
        inject=f"point:index={index or 2}",
        acceptance_error=acceptance_error,
        precision=0.1,
        trials=100,
        seed=seed,
        **OPTIONS,
    )
    return [source.n_signal_upper_limit for source in result.sources]


def check_coverage(dataset_count, case_names):
    means = np.tile(MEANS, 4)
    print("| Case | True mean | Limits | Covered | Median limit |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        response = {"response": str(toy_response.write_simulation(Path(directory, "mc.npy")))}
        cases = {
            "directions": {},
            "systematic": {"acceptance_error": 0.3},
            "index2": {"index": 2, "response": response},
            "index3": {"index": 3, "response": response},
        }
        for name in case_names or cases:
            limits = np.array(
                list(iter_accepted(compute_limits, dataset_count, means, **cases[name]))
            )
            for mean in MEANS:
                values = limits[:, means == mean].ravel()
                coverage = np.mean(values >= mean)
                cells = name, mean, len(values), f"{coverage:.1%}", f"{np.median(values):.1f}"
                print("|", " | ".join(map(str, cells)), "|", flush=True)
                assert coverage > 0.9 - 3 * np.sqrt(0.9 * 0.1 / len(values))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["coverage", "population"])
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--case", action="append", help="of the coverage (default: all)")
    arguments = parser.parse_args()
    if arguments.check == "coverage":
        check_coverage(arguments.datasets, arguments.case)
    else:
        check_population(arguments.datasets)


if __name__ == "__main__":
    main()
