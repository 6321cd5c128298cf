"""The extended likelihood of one source, and its maxima with some parameters fixed.

With n expected signal events, N observed events and a background of b N expected events,

    TS = 2 max_b [sum_i ln(b + n r_i) - n - (b - 1) N].

Its maximum is that of `UnbinnedLikelihood`. Away from it, the profile also includes the Poisson
fluctuation of N, which matters where the source supplies a large fraction of the events.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.optimize import minimize

from skysift.analysis.fit.parameters import FreeParameter
from skysift.arrays import Floats
from skysift.jit import fast_kernel
from skysift.likelihood.density_ratio import DensityRatio
from skysift.likelihood.maximize import fit_signal_count
from skysift.likelihood.unbinned import to_gaussian_source
from skysift.models import SourceModel

#: Fixes the number of signal events, as a function of the model. A fixed flux does so.
type CountConstraint = Callable[[SourceModel], float]

# In units of TS and of the parameters' scales.
_GRADIENT_TOLERANCE, _MAX_FINAL_GRADIENT, _DIFFERENCE_STEP = 0.01, 0.3, 1e-4


@dataclass(frozen=True)
class FitPoint:
    ts: float
    n_signal: float
    #: One for each `FreeParameter`.
    coordinates: tuple[float, ...]
    converged: bool = True


class Objective:
    def __init__(
        self, ratio: DensityRatio, model: SourceModel, parameters: Sequence[FreeParameter]
    ) -> None:
        self.ratio, self.start_model, self.parameters = ratio, model, parameters
        self.event_count = float(len(ratio.background.events))
        self.get_model = lru_cache(maxsize=256)(self._build_model)
        self.get_ratios = lru_cache(maxsize=128)(
            lambda model: ratio.evaluate(to_gaussian_source(model), model.spectral)
        )

    def find_indices(self, *names: str) -> list[int]:
        return [i for i, parameter in enumerate(self.parameters) if parameter.name in names]

    def evaluate(
        self, coordinates: Sequence[float], constraint: CountConstraint | None = None
    ) -> FitPoint:
        """The likelihood at ``coordinates``, with `n_signal` fitted unless it is constrained."""
        model = self.get_model(coordinates := tuple(coordinates))
        ratios = self.get_ratios(model)
        if constraint is None:
            ts, count = fit_signal_count(ratios, self.event_count)
        else:
            count = float(constraint(model))
            ts, _ = profile_background(count * ratios, count, self.event_count)
        return FitPoint(ts, count, coordinates)

    def fit(self) -> FitPoint:
        """The best fit."""
        point = self.evaluate([parameter.start for parameter in self.parameters])
        spectral_names = [p.name for p in self.parameters if p.is_spectral]
        for names in spectral_names, ("ra", "dec"), ("extension",), spectral_names:
            point = self._search_grid(point, self.find_indices(*names), None)
        return self.maximize(point.coordinates)

    def maximize(
        self,
        start: Sequence[float],
        fixed: Collection[int] = (),
        constraint: CountConstraint | None = None,
        search_spectra: bool = False,
    ) -> FitPoint:
        """The local maximum over the coordinates whose indices are not in ``fixed``.

        ``search_spectra`` first compares a grid of spectra, as a weak signal has several maxima.
        """
        indices = [i for i in range(len(self.parameters)) if i not in fixed]
        point = self.evaluate(start, constraint)
        if not indices:
            return point
        if search_spectra:
            spectral_indices = [i for i in indices if self.parameters[i].is_spectral]
            point = self._search_grid(point, spectral_indices, constraint)
        free = [self.parameters[i] for i in indices]
        low, high, scales = np.array([(p.low, p.high, p.scale) for p in free]).T
        coordinates = np.array(point.coordinates)
        for index in set(self.find_indices("extension")) & set(indices):
            coordinates[index] = max(coordinates[index], self.parameters[index].grid[0])

        def evaluate_scaled(scaled: Floats) -> FitPoint:
            coordinates[indices] = np.clip(scaled * scales, low, high)
            return self.evaluate(coordinates.tolist(), constraint)

        result = minimize(
            lambda scaled: -evaluate_scaled(scaled).ts,
            coordinates[indices] / scales,
            method="L-BFGS-B",
            bounds=np.transpose([low / scales, high / scales]),
            options={"gtol": _GRADIENT_TOLERANCE, "eps": _DIFFERENCE_STEP, "maxls": 10},
        )
        # The line search also fails next to the maximum, where finite differences are inexact.
        converged = result.success or np.abs(result.jac).max() < _MAX_FINAL_GRADIENT
        best = max(evaluate_scaled(result.x), point, key=lambda candidate: candidate.ts)
        return replace(best, converged=bool(converged))

    def _search_grid(
        self, point: FitPoint, indices: Sequence[int], constraint: CountConstraint | None
    ) -> FitPoint:
        axes = [
            parameter.grid if index in indices else [point.coordinates[index]]
            for index, parameter in enumerate(self.parameters)
        ]
        candidates = (self.evaluate(coordinates, constraint) for coordinates in product(*axes))
        return max(point, *candidates, key=lambda candidate: candidate.ts)

    def _build_model(self, coordinates: tuple[float, ...]) -> SourceModel:
        spatial: dict[str, float] = {}
        spectral: dict[str, float] = {}
        for parameter, coordinate in zip(self.parameters, coordinates, strict=True):
            value = coordinate % 360 if parameter.name == "ra" else parameter.to_value(coordinate)
            (spectral if parameter.is_spectral else spatial)[parameter.field_name] = value
        model = self.start_model
        return replace(
            model,
            spatial=replace(model.spatial, **spatial) if spatial else model.spatial,
            spectral=replace(model.spectral, **spectral),
        )


@fast_kernel
def profile_background(signal: Floats, n_signal: float, event_count: float) -> tuple[float, float]:
    """TS and the best b, where ``signal`` is n r_i for the events near the source."""
    distant_count = event_count - len(signal)
    min_scale = max(distant_count / event_count, 1e-9)
    scale = max(1 - n_signal / event_count, min_scale)
    # Newton's method. The derivative is convex, so it converges from below after the first step.
    for _ in range(100):
        first, second = distant_count / scale, distant_count / scale**2
        for value in signal:
            inverse = 1 / (scale + value)
            first += inverse
            second += inverse * inverse
        previous, scale = scale, max(scale + (first - event_count) / second, min_scale)
        if abs(scale - previous) < 1e-6 * scale:
            break
    log_ratio = event_count * (np.log(scale) + 1 - scale) - n_signal
    running_product = 1.0
    for value in signal:
        running_product *= 1 + value / scale
        if running_product > 1e200:
            log_ratio, running_product = log_ratio + np.log(running_product), 1.0
    return 2 * (log_ratio + np.log(running_product)), scale
