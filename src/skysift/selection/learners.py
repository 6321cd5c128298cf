"""Train forests and boosted trees with scikit-learn.

Each learner returns its trees and, for every training event, an out-of-fold prediction: by the
trees that were not trained on it. Later training and calibration use these, so no label leaks.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from skysift.arrays import Floats, Ints
from skysift.errors import ConfigurationError, import_extra
from skysift.option_names import format_option
from skysift.selection.trees import Trees
from skysift.trials.threads import map_in_threads

TREES, MAX_TREES = 150, 10_000
FOLDS = 4
#: A tree is trained on at most this many events, which bounds its size and its cost.
MAX_EVENTS_PER_TREE = 100_000
_BIN_COUNT = 255


def check_tree_count(trees: int) -> None:
    # With fewer, many events would be in every tree's sample, with no out-of-fold prediction.
    if not 10 <= trees <= MAX_TREES:
        raise ConfigurationError(f"{format_option('trees')} must be 10 to {MAX_TREES}, not {trees}")


def train_forest(
    rows: Floats,
    target: Floats,
    weight: Floats,
    rng: np.random.Generator,
    workers: int,
    *,
    trees: int,
    leaf: int = 1,
    features: int | str = "sqrt",
    subsample: float = 0.63,
) -> tuple[Trees, Floats]:
    """A random forest: the probability of a Boolean target, or the mean of a 2-D one.

    Each tree is trained on the fraction ``subsample`` of the events; the rest are out of fold.
    """
    module = import_extra("sklearn.tree", "selection")
    binned, edges = _bin_features(rows)
    rows = np.asfortranarray(rows, np.float32)
    size = int(np.clip(subsample * len(rows), 1, MAX_EVENTS_PER_TREE))
    classifier = partial(module.DecisionTreeClassifier, criterion="entropy")
    model_class = classifier if target.ndim == 1 else module.DecisionTreeRegressor
    make_model = partial(model_class, min_samples_leaf=leaf, max_features=features)

    def fit_tree(tree_rng: np.random.Generator) -> tuple[Trees, Ints, Floats]:
        in_sample = np.zeros(len(rows), bool)
        in_sample[tree_rng.choice(len(rows), size, replace=False)] = True
        model = make_model(random_state=int(tree_rng.integers(2**31)))
        # scikit-learn skips events of zero weight, which saves copying the rest.
        model.fit(binned, target, weight * in_sample, check_input=False)
        tree = model.tree_
        value = tree.value[:, 0, -1:] * target.any() if target.ndim == 1 else tree.value[:, :, 0]
        children = tree.children_left, tree.children_right
        fitted = _build_tree(tree.feature, tree.threshold, children, value, edges)
        return fitted, np.flatnonzero(~in_sample), fitted.predict(rows, mask=~in_sample)

    parts, counts = [], np.zeros((len(rows), 1))
    sums = np.zeros((len(rows), 1 if target.ndim == 1 else target.shape[1]))
    for part, out_of_fold, predicted in map_in_threads(fit_tree, rng.spawn(trees), workers):
        parts.append(part)
        sums[out_of_fold] += predicted
        counts[out_of_fold] += 1
    prior = np.average(target, axis=0, weights=weight)
    return Trees.join(parts, 1 / trees), np.where(counts, sums / np.maximum(counts, 1), prior)


def train_boosting(
    rows: Floats,
    target: Floats,
    weight: Floats,
    rng: np.random.Generator,
    workers: int,
    *,
    trees: int,
) -> tuple[Trees, Floats]:
    """Gradient boosting for a Boolean target: the mean log odds of one model for each fold."""
    module = import_extra("sklearn.ensemble", "selection")
    binned, edges = _bin_features(rows)

    def fit_model(in_sample: Ints, state: int, is_warm_up: bool) -> Trees:
        model = module.HistGradientBoostingClassifier(
            max_iter=1 if is_warm_up else trees,
            learning_rate=min(10 / trees, 0.3),
            max_features=0.3,
            l2_regularization=1.0,
            early_stopping=False,
            random_state=state,
        )
        # One thread per fold: OpenMP's busy-waiting is very slow on a loaded machine.
        with threadpool_limits(1, "openmp"):
            model.fit(binned[in_sample], target[in_sample], weight[in_sample] / weight.mean())
        return _convert_boosting(model, edges)

    parts, predicted = fit_folds(fit_model, rows, target, weight, rng, workers)
    return Trees.join(parts, 1 / FOLDS, logistic=True), predicted


def fit_folds(
    fit: Callable[[Ints, int, bool], Any],
    rows: Floats,
    target: Floats,
    weight: Floats,
    rng: np.random.Generator,
    workers: int,
) -> tuple[list[Any], Floats]:
    """Stratified k-fold training: each fold's model, and each event's out-of-fold prediction.

    ``fit`` takes the training rows' indices, a seed, and whether the call is only a warm-up.
    """
    fold = np.empty(len(target), int)
    fold[np.lexsort((rng.random(len(target)), target))] = np.arange(len(target)) % FOLDS
    states = rng.integers(2**31, size=FOLDS).tolist()
    predicted = np.empty((len(rows), 1))

    def fit_fold(index: int) -> Any:
        model = fit(np.flatnonzero(fold != index), states[index], False)
        predicted[fold == index] = model.predict(rows[fold == index])
        return model

    def run_warm_up() -> None:
        # A few rows of each class with positive weight are enough for a fit to run.
        indices = [np.flatnonzero((target == k) & (weight > 0))[:4] for k in (0, 1)]
        fit(np.concatenate(indices), 0, True).predict(rows[:1])

    return list(map_in_threads(fit_fold, range(FOLDS), workers, warm_up=run_warm_up)), predicted


def _bin_features(rows: Floats) -> tuple[Floats, Floats]:
    """Quantile bins, with NaN in the lowest, and the upper edge of each.

    Bins sort faster than values, and make the trees invariant to a column's scale.
    """
    binned = np.empty(rows.shape, np.float32, order="F")
    edges = np.full((rows.shape[1], _BIN_COUNT), np.inf, np.float32)
    edges[:, 0] = -np.inf
    for k, column in enumerate(np.asarray(rows, np.float32).T):
        known = np.sort(column[np.isfinite(column)])
        if len(known):
            cuts = np.unique(known[np.linspace(0, len(known) - 1, _BIN_COUNT - 2).astype(int)])
            edges[k, 1 : len(cuts) + 1] = cuts
        binned[:, k] = np.where(np.isnan(column), 0, np.searchsorted(edges[k], column))
    return binned, edges


def _build_tree(
    feature: Ints, bin_threshold: Floats, children: tuple[Ints, Ints], value: Floats, edges: Floats
) -> Trees:
    inner = feature >= 0
    threshold = np.zeros(len(feature), np.float32)
    threshold[inner] = edges[feature[inner], bin_threshold[inner].astype(int)]
    return Trees(
        np.zeros(1, np.uint32),
        np.where(inner, feature, -1).astype(np.int32),
        threshold,
        (np.column_stack(children) * inner[:, None]).astype(np.uint32),
        (value * ~inner[:, None]).astype(np.float32),
    )


def _convert_boosting(model: Any, edges: Floats) -> Trees:
    # scikit-learn has no public view of these trees; a test compares the predictions.
    parts: list[Trees] = []
    for (predictor,) in model._predictors:
        nodes = predictor.nodes
        feature = np.where(nodes["is_leaf"], -1, nodes["feature_idx"])
        value = nodes["value"][:, None] + (0 if parts else model._baseline_prediction)
        children = nodes["left"], nodes["right"]
        parts.append(_build_tree(feature, nodes["num_threshold"], children, value, edges))
    return Trees.join(parts, 1, logistic=True)
