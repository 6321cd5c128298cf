"""Selectfit (section 2.2 of the ANTARES multiscale paper): the best fit, and its error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from skysift.arrays import Bools, Floats, Ints
from skysift.errors import ConfigurationError, DataError
from skysift.input_guard import protect_inputs
from skysift.limits import check_limit
from skysift.option_names import format_option
from skysift.selection import calibration, columns, metrics
from skysift.selection.directions import (
    FAILED_DEG,
    check_angle_unit,
    compute_separation_deg,
    infer_angle_unit,
    read_directions_deg,
)
from skysift.selection.leakage import MIN_LEAKAGE_TEST_EVENTS, select_features
from skysift.selection.learners import TREES, check_tree_count, train_forest
from skysift.selection.selectfit_report import compute_rank_correlation, evaluate_selectfit
from skysift.selection.store import load_model, save_model
from skysift.selection.trees import Trees
from skysift.trials.threads import resolve_worker_count

MIN_EVENTS = 25
MAX_FITS = 64


@dataclass(frozen=True)
class Selectfit:
    """A trained choice between direction fits, from `train_selectfit` or `load`.

    Attributes
    ----------
    fits : dict of str to list of str
        Each fit's zenith and azimuth columns.
    angles : {"deg", "rad"}
        The unit of those columns.
    features : list of str
        The other columns that the model requires.
    report : dict
        The performance on the test set, as in ``report.json``.
    """

    fits: dict[str, list[str]]
    angles: str
    features: list[str]
    #: The forest that predicts each fit's regret. The field names are keys in the model file.
    chooser: Trees = field(repr=False)
    #: The forest that predicts the error's distribution function at the class edges.
    judge: Trees = field(repr=False)
    curves: dict[str, calibration.Curve] = field(repr=False)
    report: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        count = len(self.fits)
        inputs = len(self.features) + count + count * (count - 1) // 2
        classes = len(calibration.CLASS_EDGES_DEG)
        if not (
            self.chooser.is_valid(inputs, count)
            and self.judge.is_valid(inputs + 2 * count + 1, classes)
        ):
            raise ValueError("the trees' arrays do not match the features")

    def apply(self, table: Table, workers: int | None = None) -> dict[str, Floats]:
        """Choose each event's best fit, and estimate its angular error.

        Parameters
        ----------
        table : astropy.table.Table
            Events with every column that the model was trained on.
        workers : int, optional
            The number of threads. By default, one per core.

        Returns
        -------
        dict of str to array
            ``fit`` and, in degrees, ``zenith``, ``azimuth``, ``error`` and ``error_class``.
            ``error`` is the width per axis of a Gaussian with the right median. Where every fit
            failed, ``fit`` is "none" and the rest are NaN.

        Examples
        --------
        See `train_selectfit`.
        """
        pairs = list(self.fits.values())
        columns.require_columns(table, [*self.features, *(name for p in pairs for name in p)])
        check_angle_unit(table, pairs, self.angles, "convert them to the model's training unit")
        fitted, rows = _build_inputs(table, pairs, self.angles, self.features)
        workers = resolve_worker_count(workers)
        choice = _choose_fit(self.chooser.predict(rows, workers), fitted)
        cdf = self.judge.predict(_build_error_inputs(rows, fitted, choice), workers)
        zenith, azimuth = _get_directions(fitted, choice)
        failed = np.isnan(zenith)
        error, error_class = calibration.predict_errors_deg(cdf, self.curves)
        return {
            "fit": np.array([*self.fits, "none"])[np.where(failed, -1, choice)],
            "zenith": zenith,
            "azimuth": azimuth,
            "error": np.where(failed, np.nan, error),
            "error_class": np.where(failed, np.nan, error_class),
        }

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the model to a file.

        Parameters
        ----------
        path : str or Path
            The file to write.
        overwrite : bool
            Whether to replace an existing file.

        Examples
        --------
        See `train_selectfit`.
        """
        save_model(self, "selectfit", path, overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Selectfit:
        """Read a model that `save` wrote.

        Parameters
        ----------
        path : str or Path
            The model file.

        Returns
        -------
        Selectfit

        Examples
        --------
        See `train_selectfit`.
        """
        return load_model(path, "selectfit", cls)


@protect_inputs
def train_selectfit(
    table: Table,
    truth: Sequence[str],
    fits: Mapping[str, Sequence[str]],
    *,
    angles: str | None = None,
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    weight: str | None = None,
    energy: str | None = None,
    reweight: tuple[float, float] | None = None,
    trees: int = TREES,
    seed: int = 0,
    workers: int | None = None,
) -> Selectfit:
    """Train Selectfit, and evaluate it on a test set of a fifth of the events.

    Parameters
    ----------
    table : astropy.table.Table
        One row per simulated event. Events with no true direction, or in which every fit failed,
        are skipped.
    truth : (str, str)
        The columns of the true zenith and azimuth.
    fits : mapping of str to (str, str)
        By name, each fit's zenith and azimuth columns.
    angles : {"deg", "rad"}, optional
        The unit of all those columns. By default it is inferred from their range.
    features : sequence of str, optional
        Names or glob patterns of the feature columns, which are then not checked for leakage.
        By default, every numeric column that passes the checks.
    ignore : sequence of str, optional
        Names or glob patterns of columns to exclude from the features.
    weight, energy : str, optional
        The columns of event weights and of true energy. ``true_energy`` and ``mc_energy`` are
        found by default.
    reweight : (float, float), optional
        Spectral indices: ``(2, 2.5)`` reweights signal that follows E^-2 to E^-2.5.
    trees : int
        The number of trees in each step.
    seed : int
        The model depends on the seed, and not on ``workers``.
    workers : int, optional
        The number of threads. By default, one per core.

    Returns
    -------
    Selectfit
        Its ``report`` has the performance on the test set.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> true = rng.uniform(40, 140, (2, 200))
    >>> names = ["zen", "azi", "a_zen", "a_azi", "b_zen", "b_azi"]
    >>> table = Table([*true, *rng.normal(true, 0.1), *rng.normal(true, 9)], names=names)
    >>> fits = {"a": names[2:4], "b": names[4:]}
    >>> train_selectfit(table, names[:2], fits, trees=10, workers=1).save("selectfit.skops")
    >>> Selectfit.load("selectfit.skops").apply(table[:3])["fit"].tolist()
    ['a', 'a', 'a']
    """
    if not fits or "none" in fits or angles not in (None, "deg", "rad"):
        raise ConfigurationError("give one or more fits, not named 'none', in 'deg' or 'rad'")
    check_limit("fits", len(fits), MAX_FITS)
    check_tree_count(trees)
    rng, workers = metrics.make_rng(seed), resolve_worker_count(workers)
    truth = [columns.find_column(table, name, "truth") for name in truth]
    pairs = [[columns.find_column(table, name, "fits") for name in p] for p in fits.values()]
    if overlap := set(truth) & {name for pair in pairs for name in pair}:
        raise ConfigurationError(f"{overlap.pop()} is given as truth and as a fit")
    angles = angles or infer_angle_unit(table, truth)
    if angles is None:
        raise DataError(f"too few events to infer the unit: give {format_option('angles')}")
    remedy = f"give truth and fits in the unit of {format_option('angles')}"
    check_angle_unit(table, [truth, *pairs], angles, remedy)

    is_signal = np.ones(len(table), bool)
    weights, energy, reserved = columns.read_weights(table, weight, energy, reweight, is_signal)
    true, *directions = (read_directions_deg(table, pair, angles) for pair in (truth, *pairs))
    errors = np.array([compute_separation_deg(direction, true) for direction in directions]).T
    usable = ~np.isnan(errors).all(axis=1) & (weights > 0)
    if usable.sum() < MIN_EVENTS:
        raise DataError(
            f"{usable.sum()} events have a true direction and a fit, but training needs "
            f"{MIN_EVENTS}: check their columns (zenith must be 0 to 180 deg)"
        )
    skipped = int((~usable).sum())
    table, errors, weights, true = table[usable], errors[usable], weights[usable], true[:, usable]

    reserved |= dict.fromkeys(truth, "the truth")
    reserved |= {name: "a fit's direction" for pair in pairs for name in pair}
    names, excluded = select_features(
        table, reserved, features, ignore, lambda values: _is_truth_proxy(values, errors, true)
    )
    fitted, rows = _build_inputs(table, pairs, angles, names)
    named_pairs = dict(zip(fits, pairs, strict=True))

    def fit(mask: Bools) -> Selectfit:
        sample = rows[mask], fitted[..., mask], errors[mask], weights[mask]
        return Selectfit(named_pairs, angles, names, *_fit_forests(*sample, trees, rng, workers))

    is_test = metrics.draw_test_mask(rng, np.zeros(len(table), int))
    model = fit(~is_test)
    report = evaluate_selectfit(
        model.apply(table[is_test], workers),
        dict(zip(fits, errors.T, strict=True)),
        dict(zip(names, rows.T, strict=False)),
        weights,
        columns.read_numbers(table, energy) if energy else None,
        is_test,
        rng,
    )
    if len(table) < metrics.REFIT_BELOW_EVENTS:
        model = fit(np.ones(len(table), bool))
    excluded = {name: reason for name, reason in excluded.items() if reason != "a fit's direction"}
    metadata = {"events": len(table), "skipped": skipped, "angles": angles, "seed": seed}
    metadata |= {"energy": energy, "features": names, "left_out": excluded}
    return replace(model, report=metadata | report)


def _is_truth_proxy(values: Floats, errors: Floats, true: Floats) -> bool:
    """Whether a column is monotonic in a true angle, a fit's true error or the best fit's index."""
    if len(values) < MIN_LEAKAGE_TEST_EVENTS:
        return False
    subset = slice(None, None, len(values) // 2000 + 1)
    errors, values = errors[subset], values[subset]
    targets = [*errors.T, np.nanmin(errors, axis=1), np.nanargmin(errors, axis=1)]
    return any(abs(compute_rank_correlation(values, target)) > 0.995 for target in targets) or any(
        abs(compute_rank_correlation(values, angle[subset])) > 1 - 1e-7 for angle in true
    )


def _build_inputs(
    table: Table, pairs: Sequence[Sequence[str]], angles: str, features: Sequence[str]
) -> tuple[Floats, Floats]:
    """Directions by fit, angle and event; and the features, zeniths and angles between fits."""
    fitted = np.array([read_directions_deg(table, pair, angles) for pair in pairs])
    separations = [compute_separation_deg(*pair) for pair in combinations(fitted, 2)]
    inputs = [columns.read_matrix(table, features).T, fitted[:, 0], *separations]
    return fitted, np.vstack(inputs, dtype=np.float32).T


def _choose_fit(regret: Floats, fitted: Floats) -> Ints:
    return np.where(np.isnan(fitted[:, 0].T), np.inf, regret).argmin(axis=1)


def _get_directions(fitted: Floats, choice: Ints) -> Floats:
    return fitted[choice, :, np.arange(len(choice))].T


def _build_error_inputs(rows: Floats, fitted: Floats, choice: Ints) -> Floats:
    direction = _get_directions(fitted, choice)
    separations = [compute_separation_deg(direction, other) for other in fitted]
    one_hot = choice == np.arange(len(fitted))[:, None]
    return np.vstack([rows.T, one_hot, separations, direction[0]], dtype=np.float32).T


def _fit_forests(
    rows: Floats,
    fitted: Floats,
    errors: Floats,
    weight: Floats,
    trees: int,
    rng: np.random.Generator,
    workers: int,
) -> tuple[Trees, Trees, dict[str, calibration.Curve]]:
    # Regression on each fit's regret, unlike classification, gives near ties little weight.
    weight = weight / weight.mean()
    max_features = min(max(int(0.15 * rows.shape[1]), 6), rows.shape[1])
    leaf = max(int(len(rows) ** 0.5 / 6), 3)
    train = partial(train_forest, trees=trees, leaf=leaf, features=max_features, subsample=0.5)
    logs = np.log(np.maximum(np.nan_to_num(errors, nan=FAILED_DEG), 1e-3))
    regret = logs - logs.min(axis=1, keepdims=True)
    chooser, out_of_fold = train(rows, regret, weight, rng, workers)
    choice = _choose_fit(out_of_fold, fitted)
    error = errors[np.arange(len(choice)), choice]
    cdf = (error[:, None] < calibration.CLASS_EDGES_DEG).astype(float)
    inputs = _build_error_inputs(rows, fitted, choice)
    judge, out_of_fold = train(inputs, cdf, weight, rng, workers)
    return chooser, judge, calibration.calibrate(out_of_fold, error, weight)
