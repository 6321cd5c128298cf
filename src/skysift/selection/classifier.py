"""The two-step classifier (section 2.1 of the ANTARES multiscale paper)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from skysift.arrays import Bools, Floats
from skysift.errors import ConfigurationError, DataError
from skysift.input_guard import protect_inputs
from skysift.option_names import format_option
from skysift.selection import columns, learners, metrics
from skysift.selection.classifier_report import evaluate_classifier, measure_importance
from skysift.selection.leakage import is_separating, select_features
from skysift.selection.network import Networks, train_networks
from skysift.selection.store import load_model, save_model
from skysift.selection.trees import Trees
from skysift.trials.threads import resolve_worker_count

PAPER_EFFICIENCY = 0.817
#: The first step loses at most this fraction of the signal.
MAX_FIRST_STEP_LOSS = 0.01
#: It passes at least this many background events, on which the second step is trained.
MIN_BACKGROUND_PASSED = 500
MIN_EVENTS_PER_CLASS = 10
LEARNERS = ("forest", "boosting", "network")


@dataclass(frozen=True)
class Classifier:
    """A trained two-step classifier, from `train_classifier` or `load`.

    Attributes
    ----------
    features : list of str
        The columns that the model requires.
    threshold : float
        The working point: events with at least this score are selected.
    report : dict
        The performance on the test set, as in ``report.json``.
    """

    features: list[str]
    first: Trees = field(repr=False)
    second: Trees | Networks = field(repr=False)
    #: The minimum output of the first step for an event to reach the second.
    gate: float
    threshold: float
    report: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not all(step.is_valid(len(self.features), 1) for step in (self.first, self.second)):
            raise ValueError("the steps' arrays do not match the features")

    def compute_scores(self, rows: Floats, workers: int = 1) -> Floats:
        """The score of each row of a matrix whose columns are ``features``."""
        first = self.first.predict(rows, workers)[:, 0]
        passed = first >= self.gate
        return _combine_scores(first, passed, self.second.predict(rows, workers, passed)[:, 0])

    def apply(self, table: Table, workers: int | None = None) -> dict[str, Floats]:
        """Score and select events.

        Parameters
        ----------
        table : astropy.table.Table
            Events with every column that the model was trained on.
        workers : int, optional
            The number of threads. By default, one per core.

        Returns
        -------
        dict of str to array
            ``score``, from 0 to 1 and below 0.5 where the first step rejects the event, and
            ``selected`` (0 or 1).

        Examples
        --------
        See `train_classifier`.
        """
        rows = columns.read_matrix(table, self.features)
        score = self.compute_scores(rows, resolve_worker_count(workers))
        return {"score": score, "selected": (score >= self.threshold).astype(np.int16)}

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
        See `train_classifier`.
        """
        save_model(self, "classify", path, overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Classifier:
        """Read a model that `save` wrote.

        Parameters
        ----------
        path : str or Path
            The model file.

        Returns
        -------
        Classifier

        Examples
        --------
        See `train_classifier`.
        """
        return load_model(path, "classify", cls)


@protect_inputs
def train_classifier(
    table: Table,
    label: str | int,
    *,
    signal: str | None = None,
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    weight: str | None = None,
    energy: str | None = None,
    reweight: tuple[float, float] | None = None,
    efficiency: float | None = None,
    rejection: float | None = None,
    learner: str = "forest",
    trees: int = learners.TREES,
    seed: int = 0,
    workers: int | None = None,
) -> Classifier:
    """Train a two-step classifier, and evaluate it on a test set of a fifth of the events.

    Parameters
    ----------
    table : astropy.table.Table
        One row per simulated event.
    label : str or int
        The column of the true class, by name or by number from 1.
    signal : str, optional
        The signal's label, or several separated by commas. Labels such as 1, ``true`` or ``up``
        are recognised by default.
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
    efficiency, rejection : float, optional
        The working point: either the signal efficiency (by default 0.817), or the fraction of
        background to reject.
    learner : {"forest", "boosting", "network"}
        The model of the second step.
    trees : int
        The number of trees in each step.
    seed : int
        The model depends on the seed, and not on ``workers``.
    workers : int, optional
        The number of threads. By default, one per core.

    Returns
    -------
    Classifier
        Its ``report`` has the performance on the test set.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> is_signal = rng.random(300) < 0.5
    >>> table = Table({"kind": is_signal, "x": rng.normal(3 * is_signal)})
    >>> train_classifier(table, "kind", trees=10, workers=1).save("classifier.skops")
    >>> Classifier.load("classifier.skops").apply(Table({"x": [-2, 5]}))["selected"].tolist()
    [0, 1]
    """
    options = f"{format_option('efficiency')} or {format_option('rejection')}"
    if efficiency is not None and rejection is not None:
        raise ConfigurationError(f"give {options}, not both")
    if efficiency is None and rejection is None:
        efficiency = PAPER_EFFICIENCY
    if not 0 < (fraction := efficiency or rejection or 0) < 1:
        raise ConfigurationError(f"{options} must be a fraction between 0 and 1, not {fraction}")
    if learner not in LEARNERS:
        raise ConfigurationError(f"{format_option('learner', learner)}: choose from {LEARNERS}")
    learners.check_tree_count(trees)
    rng, workers = metrics.make_rng(seed), resolve_worker_count(workers)

    label = columns.find_column(table, label, "label")
    target = columns.parse_labels(table, label, signal)
    weights, energy, reserved = columns.read_weights(table, weight, energy, reweight, target)
    if not weights.all():
        table, target, weights = (values[weights > 0] for values in (table, target, weights))
    if min(target.sum(), (~target).sum()) < MIN_EVENTS_PER_CLASS:
        raise DataError(
            f"there are {target.sum()} signal and {(~target).sum()} background events, "
            f"but training needs at least {MIN_EVENTS_PER_CLASS} of each"
        )
    reserved[label] = "the label"
    names, excluded = select_features(
        table, reserved, features, ignore, lambda values: is_separating(values, target)
    )
    if not names:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in list(excluded.items())[:8])
        raise DataError(f"every column is excluded ({reasons}): give {format_option('features')}")
    rows = columns.read_matrix(table, names)

    def fit(mask: Bools) -> Classifier:
        sample = rows[mask], target[mask], weights[mask]
        return _fit_steps(names, *sample, efficiency, rejection, learner, trees, rng, workers)

    is_test = metrics.draw_test_mask(rng, target)
    model = fit(~is_test)
    energies = columns.read_numbers(table, energy)[is_test] if energy else None
    test_rows, test_truth = rows[is_test], (target[is_test], weights[is_test])
    compute_scores = partial(model.compute_scores, workers=workers)
    selected = compute_scores(test_rows) >= model.threshold
    first_score = model.first.predict(test_rows, workers)[:, 0]
    report = evaluate_classifier(selected, first_score, *test_truth, energies, rng)
    report["importance"] = measure_importance(compute_scores, names, test_rows, *test_truth, rng)
    if len(table) < metrics.REFIT_BELOW_EVENTS:
        model = fit(np.ones(len(table), bool))
    metadata = {"events": len(table), "signal_events": int(target.sum()), "label": label}
    metadata |= {"learner": learner, "seed": seed, "energy": energy, "left_out": excluded}
    return replace(model, report=metadata | {"features": names} | report)


def _combine_scores(first: Floats, passed: Bools, second: Floats) -> Floats:
    score = first / 2
    # A weight of 1/4 on the first step breaks the second's ties and reduces its variance.
    score[passed] = 0.5 + (3 * second + first[passed]) / 8
    return np.clip(score, 0, 1).round(6)


def _fit_steps(
    names: list[str],
    rows: Floats,
    signal: Bools,
    weight: Floats,
    efficiency: float | None,
    rejection: float | None,
    learner: str,
    trees: int,
    rng: np.random.Generator,
    workers: int,
) -> Classifier:
    # Each class gets the same total, whatever the units of its weights.
    weight = weight / np.where(signal, weight[signal].sum(), weight[~signal].sum()) * len(rows)
    first, out_of_fold = learners.train_forest(rows, signal, weight, rng, workers, trees=trees)
    first_score = out_of_fold[:, 0]
    top_background = np.sort(first_score[~signal])[-MIN_BACKGROUND_PASSED:]
    max_gate = metrics.compute_quantile(first_score[signal], weight[signal], MAX_FIRST_STEP_LOSS)
    gate = min(max_gate, top_background[0])
    passed = first_score >= gate
    second: Trees | Networks
    if learner == "network":
        # The events that pass the first step contain too little background to train a network.
        second, out_of_fold = train_networks(rows, signal, weight, rng, workers)
        out_of_fold = out_of_fold[passed]
    else:
        learn = learners.train_forest if learner == "forest" else learners.train_boosting
        passed_sample = rows[passed], signal[passed], weight[passed]
        second, out_of_fold = learn(*passed_sample, rng, workers, trees=trees)
    score = _combine_scores(first_score, passed, out_of_fold[:, 0])
    if rejection is not None:
        threshold = metrics.compute_quantile(score[~signal], weight[~signal], rejection) + 5e-7
    else:
        threshold = -metrics.compute_quantile(-score[signal], weight[signal], efficiency or 0)
    return Classifier(names, first, second, float(gate), threshold)
