"""Evaluate Selectfit on its test set, against each single fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skysift.arrays import Bools, Floats
from skysift.selection.calibration import COVERAGE, MEDIAN_IN_WIDTHS
from skysift.selection.directions import FAILED_DEG
from skysift.selection.metrics import (
    bin_energies,
    compute_quantile,
    estimate_fraction,
    estimate_pass_ratio,
)

#: Selectfit is compared at the median errors where the best single fit has these efficiencies.
REFERENCE_EFFICIENCIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_BOOTSTRAP_COUNT = 30


class QualityCut:
    """An adjustable upper limit on ``cut_variable``. Failed fits never pass."""

    def __init__(self, error_deg: Floats, cut_variable: Floats) -> None:
        order = np.argsort(cut_variable, kind="stable")
        self.order = order[~np.isnan(error_deg[order])]
        self.error_deg = error_deg[self.order]

    def select(self, median_deg: float, weight: Floats) -> Bools:
        """The mask of the loosest cut that has at most this median error."""
        balance = np.cumsum(np.where(self.error_deg <= median_deg, 1, -1) * weight[self.order])
        kept = np.zeros(len(weight), bool)
        kept[self.order[: np.flatnonzero(balance >= 0).max(initial=-1) + 1]] = True
        return kept

    def compute_efficiency(self, median_deg: float, weight: Floats) -> float:
        return float(weight[self.select(median_deg, weight)].sum() / weight.sum())

    def compute_median_deg(self, efficiency: float, weight: Floats) -> float:
        """The median error of the cut with this efficiency; infinite if none reaches it."""
        count = np.searchsorted(np.cumsum(weight[self.order]), efficiency * weight.sum()) + 1
        if count > len(self.order):
            return np.inf
        return compute_quantile(self.error_deg[:count], weight[self.order[:count]], 0.5)


def compute_rank_correlation(first: Floats, second: Floats) -> float:
    """Spearman's, over the events that have both values; 0 where they are few or constant."""
    known = ~(np.isnan(first) | np.isnan(second))
    ranks = rankdata([first[known], second[known]], axis=1)
    if known.sum() < 20 or not np.ptp(ranks, axis=1).all():
        return 0.0
    return float(np.corrcoef(ranks)[0, 1])


def evaluate_selectfit(
    predictions: Mapping[str, Floats],
    errors: Mapping[str, Floats],
    qualities: Mapping[str, Floats],
    weight: Floats,
    energy: Floats | None,
    is_test: Bools,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """``predictions`` covers the ``is_test`` events, and the other arguments all events."""
    training = rng.permutation(np.flatnonzero(~is_test))[:5000]
    training_values = {name: values[training] for name, values in qualities.items()}
    training_weight, weight = weight[training], weight[is_test]
    singles, fits = {}, []
    for name, error in errors.items():
        column, sign = _find_best_cut(error[training], training_values, training_weight)
        error = error[is_test]
        cut_variable = sign * qualities[column][is_test] if column else np.zeros(len(error))
        singles[name] = QualityCut(error, cut_variable)
        fits.append(
            {
                "fit": name,
                "cut_on": column,
                "failed": estimate_fraction(np.isnan(error), weight)["value"],
                "chosen": estimate_fraction(predictions["fit"] == name, weight)["value"],
                "median_deg": compute_quantile(np.nan_to_num(error, nan=FAILED_DEG), weight, 0.5),
            }
        )
    test_errors = [error[is_test] for error in errors.values()]
    error = np.select([predictions["fit"] == name for name in errors], test_errors)
    min_error = np.nanmin(test_errors, axis=0)
    selectfit, perfect = QualityCut(error, predictions["error"]), QualityCut(min_error, min_error)

    low, high = compute_quantile(min_error, weight, 0.02), 3 * min(f["median_deg"] for f in fits)
    medians = np.geomspace(max(low, 1e-4), max(high, 1e-3), 60).tolist()

    def tabulate(cut: QualityCut) -> list[float]:
        return [cut.compute_efficiency(median, weight) for median in medians]

    curves = {"median_deg": medians, "selectfit": tabulate(selectfit), "perfect": tabulate(perfect)}
    test_energy = None if energy is None else energy[is_test]
    return {
        "held_out": int(is_test.sum()),
        "fits": fits,
        "median_deg": compute_quantile(error, weight, 0.5),
        "perfect_median_deg": compute_quantile(min_error, weight, 0.5),
        "curves": curves | {"fits": {name: tabulate(cut) for name, cut in singles.items()}},
        "gains": compute_gains(selectfit, singles, weight, rng),
        "area_ratio": _compute_area_ratio(selectfit, singles, weight, test_energy),
        "stated_coverage": COVERAGE,
        "classes": measure_class_coverage(predictions["error_class"], error, weight),
        "within_median": estimate_fraction(error < MEDIAN_IN_WIDTHS * predictions["error"], weight),
    }


def compute_gains(
    selectfit: QualityCut,
    singles: Mapping[str, QualityCut],
    weight: Floats,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """The ratio of Selectfit's efficiency to the best single fit's, at equal median error."""
    weights = [weight, *weight * rng.exponential(size=(_BOOTSTRAP_COUNT, len(weight)))]
    gains = []
    points = {_find_best_single(singles, level, weight) for level in REFERENCE_EFFICIENCIES}
    for name, median in sorted(points, key=lambda point: point[::-1]):
        if np.isfinite(median):
            cuts = selectfit, singles[name]
            kept = np.array([[c.compute_efficiency(median, w) for c in cuts] for w in weights])
            ratio = kept[:, 0] / np.maximum(kept[:, 1], 1 / len(weight))
            gains.append(
                {"median_deg": median, "fit": name, "single": kept[0, 1], "selectfit": kept[0, 0]}
                | {"value": ratio[0], "error": ratio[1:].std()}
            )
    return gains


def measure_class_coverage(
    error_class: Floats, error: Floats, weight: Floats
) -> list[dict[str, Any]]:
    members = {edge: error_class == edge for edge in np.unique(error_class).tolist()}
    return [
        {"below_deg": e, **estimate_fraction(error[m] <= e, weight[m])} for e, m in members.items()
    ]


def _find_best_single(
    singles: Mapping[str, QualityCut], efficiency: float, weight: Floats
) -> tuple[str, float]:
    medians = {name: cut.compute_median_deg(efficiency, weight) for name, cut in singles.items()}
    return min(medians.items(), key=lambda item: item[1])


def _find_best_cut(
    error: Floats, qualities: Mapping[str, Floats], weight: Floats
) -> tuple[str | None, int]:
    """The column, and its sign, that gives a fit the smallest median errors when cut on."""

    def compute_cost(candidate: tuple[str, int]) -> float:
        cut = QualityCut(error, candidate[1] * qualities[candidate[0]])
        medians = [cut.compute_median_deg(e, weight) for e in REFERENCE_EFFICIENCIES[::2]]
        return float(np.log(np.clip(medians, 1e-6, FAILED_DEG)).sum())

    cuts = [(name, sign) for name in qualities for sign in (1, -1)]
    return min(cuts, key=compute_cost) if cuts else (None, 1)


def _compute_area_ratio(
    selectfit: QualityCut, singles: Mapping[str, QualityCut], weight: Floats, energy: Floats | None
) -> dict[str, Any] | None:
    """Both cuts have the median error at which the best single fit keeps half the events."""
    name, median = _find_best_single(singles, 0.5, weight)
    if energy is None or not np.isfinite(median):
        return None
    kept, single = selectfit.select(median, weight), singles[name].select(median, weight)
    bins = [
        {"from": low, "to": high, **ratio}
        for low, high, in_bin in bin_energies(energy)
        if (ratio := estimate_pass_ratio(kept[in_bin], single[in_bin], weight[in_bin]))
    ]
    return {"median_deg": median, "fit": name, "bins": bins} if bins else None
