"""The covariance of a fit, from the curvature of its likelihood."""

from collections.abc import Callable
from itertools import combinations_with_replacement, product

import numpy as np

from skysift.analysis.fit.objective import FitPoint, Objective
from skysift.arrays import Floats
from skysift.models import SourceModel

# Finite differences, in units of the parameters' scales. Twice this stays inside the bounds.
_STEP = 0.04


class Covariance:
    """Of `n_signal` and of the coordinates that are not at a bound."""

    def __init__(self, objective: Objective, best: FitPoint) -> None:
        self._objective = objective
        self._centre = np.array([best.n_signal, *best.coordinates])
        pairs = zip(objective.parameters, best.coordinates, strict=True)
        scales = [0 if parameter.is_at_bound(x) else parameter.scale for parameter, x in pairs]
        scales.insert(0, min(best.n_signal, np.sqrt(best.n_signal)))
        self._steps = _STEP * np.diag(scales)[np.flatnonzero(scales)]
        #: In units of the steps. None without signal, or if the point is no maximum.
        self._matrix: Floats | None = None
        if best.n_signal > 0:
            information = self._compute_information()
            if np.linalg.eigvalsh(information).min() > 0:
                self._matrix = np.linalg.inv(information)

    @property
    def exists(self) -> bool:
        return self._matrix is not None

    def propagate(self, function: Callable[[float, SourceModel], Floats]) -> Floats:
        """The covariance of a vector function of `n_signal` and the model."""

        def evaluate(point: Floats) -> Floats:
            return function(point[0], self._objective.get_model(tuple(point[1:].tolist())))

        centre = self._centre
        jacobian = np.array([evaluate(centre + s) - evaluate(centre - s) for s in self._steps]) / 2
        return jacobian.T @ self._matrix @ jacobian

    def _compute_information(self) -> Floats:
        def compute_ts(point: Floats) -> float:
            return self._objective.evaluate(point[1:].tolist(), lambda _: point[0]).ts

        steps = self._steps
        information = np.empty((len(steps), len(steps)))
        for i, j in combinations_with_replacement(range(len(steps)), 2):
            information[i, j] = information[j, i] = -sum(
                a * b * compute_ts(self._centre + a * steps[i] + b * steps[j]) / 8
                for a, b in product((-1, 1), repeat=2)
            )
        return information
