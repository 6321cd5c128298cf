"""EM against well-tuned grid and cone searches, in a km3 Mediterranean telescope.

A point source with an E^-2 spectrum is sought over the whole sky and at its own position. Every
search analyses the same pseudo-experiments. The grid and the cone are each tried in seven sizes,
and the best size on those same pseudo-experiments is reported, which favours them.
Takes about 12 CPU-minutes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from skysift.analysis.study.criteria import Criterion
from skysift.analysis.study.solver import CalibratedSearch, SignalStrengthSolver, ThresholdEstimate
from skysift.background.choose import make_background
from skysift.methods.cone import Cone
from skysift.methods.em import EM
from skysift.methods.grid import Grid
from skysift.models import PointSource, SourceModel
from skysift.plotting.figures import COLORS, PAGE_WIDTH, open_figure, save_figure
from skysift.plotting.study_figures import format_log_axis
from skysift.simulation.detectors import DETECTORS
from skysift.simulation.experiment import ExperimentGenerator
from skysift.simulation.injection import DetectorInjector
from skysift.simulation.simulate import simulate
from skysift.trials.pools import open_pool
from skysift.trials.run import run_trials
from skysift.trials.scorer import Scorer

EVENTS, SEED, PRECISION = 13_283, 40_417, 0.04
DECLINATIONS = (-60, -20, 20)
SIGMAS = (3, 5)
TRIALS = {"all sky": 10_000, "fixed point": 30_000}
RADII = (0.2, 0.27, 0.35, 0.45, 0.58, 0.75, 1.0)
METHODS = {
    "grid": Grid(radius=RADII),
    "cone": Cone(radius=RADII),
    "EM, directions": EM(no_energy=True, no_errors=True),
    "EM, with errors": EM(no_energy=True),
    "EM, with errors and energy": EM(),
}
FIGURE = Path(__file__).resolve().parents[1] / "docs" / "figures" / "em_study"


def calibrate_searches(generator, methods, trials, workers):
    """A search for each kind of EM, and one for each size of the grid and the cone."""
    scorer = Scorer(generator.background, methods)
    null = run_trials(scorer, SEED, range(trials), workers)
    return [
        CalibratedSearch(name, [method], [slice(channel, channel + 1)], null)
        for name, method, group in zip(METHODS, methods, scorer.groups, strict=True)
        for channel in range(group.start, group.stop)
    ]


def measure_discovery_potentials(solver, searches, trials):
    """By method and significance: the discovery potential, its error, and the best channel."""
    estimates = [ThresholdEstimate(s, Criterion(sigma)) for s in searches for sigma in SIGMAS]
    solver.run_until_converged(estimates)
    potentials = {}
    for estimate in estimates:
        # Scrambled source events of high energy thicken the tail of the trials.
        if estimate.search.name.endswith("energy"):
            solver.check_with_fresh_trials(estimate, trials // 4, trials)
        key = estimate.search.name, estimate.criterion.sigma
        potential = (
            *solver.compute_signal_strength(estimate, estimate.null),
            estimate.search.channels.start,
        )
        potentials[key] = min(potential, potentials.get(key, potential))
    return potentials


def run_study(workers):
    background = make_background(simulate("km3", EVENTS, seed=SEED))
    generator = ExperimentGenerator(background, DetectorInjector(DETECTORS["km3"]), SEED)
    results, searches = {}, []
    with open_pool(generator, workers) as pool:
        for mode, trials in TRIALS.items():
            for position, dec in enumerate(DECLINATIONS):
                at = (180, dec) if mode == "fixed point" else None
                methods = [replace(method, at=at) for method in METHODS.values()]
                if at or not searches:
                    searches = calibrate_searches(generator, methods, trials, workers)
                source = SourceModel(PointSource(180, dec))
                solver = SignalStrengthSolver(
                    pool, generator, methods, source, position, 100, PRECISION
                )
                results[mode, dec] = measure_discovery_potentials(solver, searches, trials)
                print_rows(mode, dec, results[mode, dec], len(solver.signal_counts))
    return results


def print_rows(mode, dec, potentials, experiment_count):
    for sigma in SIGMAS:
        cells = ["{:.2f} +- {:.2f}".format(*potentials[name, sigma]) for name in METHODS]
        radii = [RADII[potentials[name, sigma][2] % len(RADII)] for name in ("grid", "cone")]
        print(
            f"| {mode} | {dec} | {sigma} | {' | '.join(cells)} | {radii} | {experiment_count} |",
            flush=True,
        )


def print_ratios(results):
    print("\nEvents that EM needs, over the other method's (geometric mean over declinations):")
    for mode in TRIALS:
        for sigma in SIGMAS:
            values = {
                name: np.array([results[mode, dec][name, sigma][:2] for dec in DECLINATIONS]).T
                for name in METHODS
            }
            cells = [
                f"{name} / {reference} {format_ratio(values[name], values[reference])}"
                for name in list(METHODS)[2:]
                for reference in ("grid", "cone")
            ]
            print(f"{mode}, {sigma} sigma:", *cells, sep="\n  ")


def format_ratio(first, second):
    """The error is that of one declination, since they share the error of their thresholds."""
    ratio = np.exp(np.log(first[0] / second[0]).mean())
    error = np.hypot(first[1] / first[0], second[1] / second[0]).mean()
    return f"{ratio:.2f} +- {ratio * error:.2f}"


def plot_results(results):
    with open_figure(PAGE_WIDTH, 3.1) as figure:
        cases = [(mode, sigma) for mode in TRIALS for sigma in SIGMAS]
        panels = figure.subplots(1, len(cases), sharey=True)
        for axes, (mode, sigma) in zip(panels, cases, strict=True):
            for name, colour, marker in zip(METHODS, COLORS, "so^vD", strict=False):
                rows = [results[mode, dec][name, sigma][:2] for dec in DECLINATIONS]
                style = {"color": colour, "marker": marker, "markersize": 3.5, "label": name}
                axes.errorbar(DECLINATIONS, *np.transpose(rows), elinewidth=0.8, **style)
            axes.set(title=rf"{mode.capitalize()}, {sigma}$\sigma$", xlabel="Declination (deg)")
            axes.set(xticks=DECLINATIONS, xlim=(-72, 32))
        panels[0].set(yscale="log", ylabel="Mean number of source events")
        format_log_axis(panels[0].yaxis)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    FIGURE.parent.mkdir(exist_ok=True)
    save_figure(figure, FIGURE, ["png"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int)
    workers = parser.parse_args().workers
    print(
        f"| search | Dec | sigma | {' | '.join(METHODS)} | best grid and cone radii | experiments |"
    )
    results = run_study(workers)
    print_ratios(results)
    plot_results(results)


if __name__ == "__main__":
    main()
