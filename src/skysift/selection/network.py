"""Small neural networks as the classifier's second step, stored and evaluated as plain arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from skysift.arrays import Bools, Floats, Ints
from skysift.errors import import_extra
from skysift.selection.learners import fit_folds
from skysift.trials.threads import limit_blas_threads

_WIDTH, _BATCH_SIZE, _STEPS, _MAX_EPOCHS = 64, 256, 6000, 60
_QUANTILES = np.linspace(0.005, 0.995, 64)
_MISSING_INPUT = -3.5
#: Log odds are divided by this, so that extreme scores still differ after rounding.
_LOGIT_TEMPERATURE = 4


@dataclass(frozen=True)
class Networks:
    """The mean log odds of several networks, each with two hidden layers of rectifiers."""

    #: Each feature's quantiles, which are mapped onto those of a Gaussian.
    quantiles: Floats
    #: Each layer's weights as (network, inputs + 1, outputs). The last input is the constant 1.
    first: Floats
    second: Floats
    last: Floats

    def is_valid(self, features: int, outputs: int) -> bool:
        count, _, width = self.first.shape
        shapes = (
            (features, len(_QUANTILES)),
            (count, features + 1, width),
            (count, width + 1, width),
            (count, width + 1, outputs),
        )
        arrays = zip(vars(self).values(), shapes, strict=True)
        return all(array.shape == shape and np.isfinite(array).all() for array, shape in arrays)

    def predict(self, rows: Floats, workers: int = 1, mask: Bools | None = None) -> Floats:
        """A score from 0 to 1 for each row, or for each row in ``mask``."""
        inputs = _normalize_features(rows if mask is None else rows[mask], self.quantiles)
        total = np.zeros((len(inputs), 1))
        with limit_blas_threads():
            for *hidden, last in zip(self.first, self.second, self.last, strict=True):
                values = inputs
                for layer in hidden:
                    values = np.maximum(values @ layer[:-1] + layer[-1], 0)
                total += values @ last[:-1] + last[-1]
        return expit(total / (_LOGIT_TEMPERATURE * len(self.first)))


def train_networks(
    rows: Floats, target: Bools, weight: Floats, rng: np.random.Generator, workers: int
) -> tuple[Networks, Floats]:
    """One network for each fold, and each event's out-of-fold score."""
    module = import_extra("sklearn.neural_network", "selection")
    quantiles = np.array([_compute_quantiles(column) for column in rows.T])
    inputs = _normalize_features(rows, quantiles)

    def fit_model(indices: Ints, state: int, is_warm_up: bool) -> Networks:
        model = module.MLPClassifier(
            (_WIDTH, _WIDTH),
            alpha=0.005,
            batch_size=min(_BATCH_SIZE, len(indices)),
            random_state=np.random.RandomState(state),
        )
        sample = inputs[indices], target[indices]
        for _ in range(int(np.clip(_STEPS * _BATCH_SIZE // len(indices), 5, _MAX_EPOCHS))):
            model.partial_fit(*sample, sample_weight=weight[indices], classes=[False, True])
            # The weights of unused units decay into denormal numbers, which are very slow.
            for layer in model.coefs_:
                layer[np.abs(layer) < 1e-12] = 0
        pairs = zip(model.coefs_, model.intercepts_, strict=True)
        return Networks(quantiles, *(np.vstack(pair)[None] for pair in pairs))

    with limit_blas_threads():
        parts, predicted = fit_folds(fit_model, rows, target, weight, rng, workers)
    layers = zip(*((part.first, part.second, part.last) for part in parts), strict=True)
    return Networks(quantiles, *map(np.concatenate, layers)), predicted


def _compute_quantiles(column: Floats) -> Floats:
    known = column[np.isfinite(column)]
    return np.quantile(known.astype(float), _QUANTILES) if len(known) else 0 * _QUANTILES


def _normalize_features(rows: Floats, quantiles: Floats) -> Floats:
    inputs = np.empty(rows.shape, np.float32, order="F")
    for k, column in enumerate(rows.T):
        # A value that spans several quantiles maps to their midpoint.
        values, inverse = np.unique(quantiles[k], return_inverse=True)
        midpoints = np.bincount(inverse, _QUANTILES) / np.bincount(inverse)
        inputs[:, k] = np.interp(column, values, ndtri(midpoints))
    return np.nan_to_num(inputs, copy=False, nan=_MISSING_INPUT)
