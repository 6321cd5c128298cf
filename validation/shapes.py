"""The discovery potential of each method, and of the default, for sources of different shapes.

Each figure is the exact number of injected events at which half of the pseudo-experiments reach 2
or 3 sigma post-trial, from a probit fit in the logarithm of that number. Methods with similar
discovery potentials share their pseudo-experiments. Takes about 40 CPU-minutes, and resumes.
"""

import argparse
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from skysift.plotting.figures import BLACK, COLORS, GREY, PAGE_WIDTH, open_figure, save_figure
from skysift.plotting.study_figures import format_log_axis
from skysift.stats.calibration import Calibration
from skysift.stats.sigma import convert_sigma_to_p
from validation.shape_experiments import SCRAMBLES_PER_DRAW, SHAPES, TRIALS_PER_TASK, ScoreStore

TRIALS, EXPERIMENTS, RESAMPLES = 1600, 140, 60
SIGMAS = (2, 3)
#: For each search: its methods, with the beginnings of the names of the channels it uses.
SEARCHES = {
    "size + likelihood": {"multiscale": "size", "likelihood": ""},
    "size, peak + likelihood": {"multiscale": "", "likelihood": ""},
    "multiscale, size": {"multiscale": "size"},
    "multiscale, peak": {"multiscale": "peak"},
    **{name: {name: ""} for name in ("likelihood", "em", "grid", "cone", "tophat", "twopoint")},
}
JOINT, SINGLE = list(SEARCHES)[:2], list(SEARCHES)[2:]
DEFAULT, PAPER = "size, peak + likelihood", "multiscale, size"
MAIN_SHAPES = list(SHAPES)[:6]
#: The initial number of events in the search for each shape's crossings.
INITIAL_COUNTS = dict(zip(SHAPES, (10, 13, 75, 175, 150, 75, 110, 300), strict=True))
ROOT = Path(__file__).resolve().parents[1]

SIGNAL_COUNTS = np.unique(np.round(5 * 1.15 ** np.arange(44)).astype(int))
_CENTRES = np.arange(np.log(4), np.log(2 * SIGNAL_COUNTS[-1]), 0.01)
_WIDTHS = np.geomspace(0.08, 0.8, 9)
# A small floor and ceiling limit the influence of outliers far from the crossing.
_PASS_PROBABILITY = 0.005 + 0.99 * ndtr(
    (np.log(SIGNAL_COUNTS) - _CENTRES[:, None, None]) / _WIDTHS[:, None]
)
_LOG_PASS, _LOG_FAIL = np.log(_PASS_PROBABILITY), np.log1p(-_PASS_PROBABILITY)


def fit_probit_crossing(counts, passed, weights):
    """The number of events that passes half of the time; infinite beyond those injected."""
    count_indices = SIGNAL_COUNTS.searchsorted(counts)
    passes, failures = (
        np.bincount(count_indices, weights * outcome, len(SIGNAL_COUNTS))
        for outcome in (passed, ~passed)
    )
    log_likelihood = _LOG_PASS @ passes + _LOG_FAIL @ failures
    likelihood = np.exp(log_likelihood - log_likelihood.max()).sum(axis=1)
    crossing = np.exp(np.average(_CENTRES, weights=likelihood))
    return crossing if crossing < SIGNAL_COUNTS[-1] else np.inf


class Search:
    def __init__(self, scores, name):
        self.scores, self.channels = scores, {}
        for method, start in SEARCHES[name].items():
            self.channels[method] = [
                c.startswith(start) for c in scores.get_scorer(method).channels
            ]
        edges = accumulate(map(sum, self.channels.values()), initial=0)
        self.groups = [slice(*pair) for pair in pairwise(edges)]
        self.null = self.get_scores(
            [("trials", 0, batch) for batch in range(TRIALS // TRIALS_PER_TASK)]
        )
        self.calibration = Calibration(self.null, self.groups)

    def get_scores(self, tasks):
        return np.hstack(
            [self.scores.get_scores(m, tasks)[:, used] for m, used in self.channels.items()]
        )

    def list_tasks(self, shape):
        """Every draw of the shape that all of this search's methods have scored."""
        common = set.intersection(
            *(self.scores.requested_tasks[method] for method in self.channels)
        )
        return sorted(task for task in common if task[0] == shape)

    def run_experiments(self, shape):
        """Bracket the crossings, then run pseudo-experiments at the counts around them."""
        count_index, visited = int(SIGNAL_COUNTS.searchsorted(INITIAL_COUNTS[shape])), set()
        while count_index not in visited and 0 <= count_index < len(SIGNAL_COUNTS):
            visited.add(count_index)
            p = self.calibration.p_post(
                self.get_scores([(shape, int(SIGNAL_COUNTS[count_index]), d) for d in (0, 1)])
            )
            count_index += -3 if np.median(p) < convert_sigma_to_p(np.mean(SIGMAS)) else 3
        for experiment_count in EXPERIMENTS // 8, EXPERIMENTS // 3, EXPERIMENTS:
            low, high = np.minimum(self.find_crossings(shape), SIGNAL_COUNTS[-1])
            nearby_counts = SIGNAL_COUNTS[
                (low / 1.2 <= SIGNAL_COUNTS) & (max(low, high) * 1.2 >= SIGNAL_COUNTS)
            ]
            draws = -(-experiment_count // (SCRAMBLES_PER_DRAW * len(nearby_counts)))
            self.get_scores(
                [(shape, int(count), draw) for count in nearby_counts for draw in range(draws)]
            )
            if experiment_count > EXPERIMENTS // 8 and np.isinf(self.find_crossings(shape)).all():
                return

    def find_crossings(self, shape, resample=None):
        """A resample takes half of the trials, and bootstraps the draws, alike for all searches."""
        tasks = self.list_tasks(shape)
        calibration, weights = self.calibration, np.ones(len(tasks))
        if resample is not None:
            calibration = self._half_samples[resample]
            table = np.random.default_rng([resample, *shape.encode()]).poisson(
                1, (len(SIGNAL_COUNTS), 99)
            )
            weights = np.array(
                [table[SIGNAL_COUNTS.searchsorted(count), draw] for _, count, draw in tasks]
            )
        p = calibration.p_post(self.get_scores(tasks))
        counts, weights = np.repeat(
            [[task[1] for task in tasks], weights], SCRAMBLES_PER_DRAW, axis=1
        )
        return [
            fit_probit_crossing(counts, p <= convert_sigma_to_p(sigma), weights) for sigma in SIGMAS
        ]

    @cached_property
    def _half_samples(self):
        orders = (np.random.default_rng(seed).permutation(TRIALS) for seed in range(RESAMPLES))
        return [Calibration(self.null[order[: TRIALS // 2]], self.groups) for order in orders]


def measure_discovery_potentials(scores, names):
    """By search and shape, the events needed: (the estimate and then its resamples, sigmas)."""
    searches = {name: Search(scores, name) for name in names}
    pairs = [
        (name, shape)
        for name in names
        for shape in SHAPES
        if shape in MAIN_SHAPES or name in (PAPER, "twopoint")
    ]
    for name, shape in pairs:
        searches[name].run_experiments(shape)
        print(f"{name}, {shape}: {np.round(searches[name].find_crossings(shape), 1)}", flush=True)
    resamples = [None, *range(RESAMPLES)]
    return {
        (n, s): np.array([searches[n].find_crossings(s, r) for r in resamples]) for n, s in pairs
    }


def compute_error(values):
    """Half of the central 68% of the resamples."""
    return np.diff(np.quantile(np.minimum(values[1:], 1e9), [0.16, 0.84]))[0] / 2


def format_estimate(values, decimals=None):
    if np.isinf(values[0]):
        return f"over {SIGNAL_COUNTS[-1]}"
    decimals = int(values[0] < 30) if decimals is None else decimals
    error = f"{compute_error(values):.{decimals}f}" if compute_error(values) < values[0] else "?"
    return f"{values[0]:.{decimals}f} ± {error}"


def print_tables(potentials, names):
    for column, sigma in enumerate(SIGMAS):
        print(f"\n| {sigma} sigma | {' | '.join(SHAPES)} |\n{'|---' * (len(SHAPES) + 1)}|")
        for name in names:
            cells = [
                format_estimate(potentials[name, s][:, column]) if (name, s) in potentials else ""
                for s in SHAPES
            ]
            print(f"| {name} | {' | '.join(cells)} |")


def print_comparisons(potentials):
    """A search with no crossing is assigned the largest number of injected events."""
    capped = {key: np.minimum(values, SIGNAL_COUNTS[-1]) for key, values in potentials.items()}

    def print_ratio(label, ratio):
        print(
            f"{label}: {format_estimate(ratio[:, 0], 2)} at 2 sigma, "
            f"{format_estimate(ratio[:, 1], 2)} at 3 sigma"
        )

    def compute_mean_ratio(name, other):
        return np.exp(np.mean([np.log(capped[name, s] / capped[other, s]) for s in MAIN_SHAPES], 0))

    for name in JOINT:
        print_ratio(
            f"\n{name} over the paper's search, geometric mean", compute_mean_ratio(name, PAPER)
        )
        for shape in MAIN_SHAPES:
            best = [min(SINGLE, key=lambda n, c=c: capped[n, shape][0, c]) for c in (0, 1)]
            best_potentials = np.column_stack([capped[n, shape][:, c] for c, n in enumerate(best)])
            print_ratio(
                f"  {shape}, over the best ({'; '.join(best)})",
                capped[name, shape] / best_potentials,
            )
    print_ratio(
        "\nWith the peak over without, geometric mean", compute_mean_ratio(JOINT[1], JOINT[0])
    )
    for name in PAPER, "multiscale, peak":
        print_ratio(
            f"Point, {name} over likelihood", capped[name, "point"] / capped["likelihood", "point"]
        )
        print_ratio(
            f"20 x 20 over 2 x 2, {name}", capped[name, "box 20 x 20"] / capped[name, "box 2 x 2"]
        )
    for shape in list(SHAPES)[5:]:
        print_ratio(
            f"{shape}, twopoint over {PAPER}", capped["twopoint", shape] / capped[PAPER, shape]
        )


def plot_results(potentials):
    names = [DEFAULT, *SINGLE]
    colours = [BLACK, *COLORS[:-1], GREY, "#7a4b00"]
    with open_figure(PAGE_WIDTH, 3.5) as figure:
        axes = figure.subplots()
        for number, (name, colour, marker) in enumerate(
            zip(names, colours, "*so^vD<>P", strict=True)
        ):
            values = [potentials[name, shape][:, 1] for shape in MAIN_SHAPES]
            axes.errorbar(
                np.arange(len(values)) + 0.09 * (number - 4),
                [resamples[0] for resamples in values],
                [min(compute_error(resamples), resamples[0] / 2) for resamples in values],
                fmt=marker,
                color=colour,
                markersize=4 if number else 8,
                elinewidth=0.8,
                label=name if number else "default",
            )
        for edge in np.arange(1, len(MAIN_SHAPES)) - 0.5:
            axes.axvline(edge, color=GREY, linewidth=0.4)
        axes.set(
            yscale="log", ylabel=r"Events for 3$\sigma$ in half of the skies", xlim=(-0.5, 5.5)
        )
        axes.set_xticks(range(len(MAIN_SHAPES)), [s.replace(" in ", "\nin ") for s in MAIN_SHAPES])
        format_log_axis(axes.yaxis)
        figure.legend(loc="outside lower center", ncols=5)
    save_figure(figure, ROOT / "docs" / "figures" / "shapes", ["png"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path, default=ROOT / "build" / "shapes", help="for scores")
    parser.add_argument("--only", action="append", choices=SEARCHES, help="just these searches")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    names = arguments.only or list(SEARCHES)
    potentials = measure_discovery_potentials(ScoreStore(arguments.store, arguments.workers), names)
    print_tables(potentials, names)
    if not arguments.only:
        print_comparisons(potentials)
        plot_results(potentials)


if __name__ == "__main__":
    main()
