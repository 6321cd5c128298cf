"""The unbinned likelihood of a source model, summed over datasets, in plain NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize

from skysift.arrays import Floats
from skysift.background.background import Background
from skysift.background.choose import make_background
from skysift.dataset import Dataset
from skysift.errors import ConfigurationError, DataError
from skysift.likelihood.density_ratio import DensityRatio
from skysift.models import GaussianSource, PointSource, SourceModel, Steady
from skysift.specs import parse_number, to_value

# The largest fraction of a dataset that can be signal: at 1 the likelihood is singular.
_MAX_SIGNAL_FRACTION = 0.99
_START_GRID_SIZE = 9
_TS_TOLERANCE = 1e-4


@dataclass(frozen=True)
class LikelihoodFit:
    """A maximum of the likelihood."""

    #: The test statistic, 2 ln(L / L_background).
    ts: float
    #: Detected signal events, in all datasets.
    n_signal: float
    #: The source with the fitted values. They are unconstrained where `n_signal` is 0.
    model: SourceModel
    converged: bool = True


class UnbinnedLikelihood:
    """The signal-plus-background likelihood of a steady point or Gaussian source.

    TS = 2 sum_j sum_i ln(1 + n_j (r_ij - 1 / N_j)) over the N_j events of each dataset j. The n
    signal events are divided among datasets by acceptance or, with no response, by background
    density. The density ratios r are those of the likelihood search, normalised over the
    observed sky. The search's correction of wide sources for scrambling is not applied.

    Parameters
    ----------
    datasets : Dataset, Background, or a sequence of them
        Either all have a response and a live time, or none has a response. A single dataset
        needs no live time.
    error_floor : float or Quantity
        Smaller and missing angular errors are raised to this, in degrees.
    no_energy : bool
        Ignore measured energies even where there is a smearing.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 2000, ["point:ra=40,dec=-30,n=20"], seed=1)
    >>> likelihood = UnbinnedLikelihood(skysift.Dataset(events))
    >>> round(likelihood.fit(SourceModel(PointSource(40, -30))).n_signal, -1)
    20.0
    """

    def __init__(
        self,
        datasets: Dataset | Background | Sequence[Dataset | Background],
        *,
        error_floor: Any = 0.2,
        no_energy: bool = False,
    ) -> None:
        floor_deg = to_value(error_floor, "deg", "error_floor")
        floor_deg = parse_number(floor_deg, "`error_floor`", 0.01, 45)
        items = datasets if isinstance(datasets, Sequence) else [datasets]
        backgrounds = [x if isinstance(x, Background) else make_background(x) for x in items]
        self._ratios = [DensityRatio(b, floor_deg, no_energy) for b in backgrounds]
        self._event_counts = np.array([len(background.events) for background in backgrounds])
        members = [background.dataset for background in backgrounds]
        if not members:
            raise ConfigurationError("`datasets` is empty")
        has_rates = all(dataset.responses and dataset.livetimes_s for dataset in members)
        if len(members) > 1 and any(dataset.responses for dataset in members) and not has_rates:
            raise DataError("give every dataset a response and a live time, or none a response")

    def evaluate(self, model: SourceModel, n_signal: float) -> float:
        """The test statistic at given values, without fitting.

        Parameters
        ----------
        model : SourceModel
        n_signal : float
            Detected signal events, in all datasets.

        Returns
        -------
        float
            2 ln(L / L_background), which can be negative.

        Examples
        --------
        >>> dataset = Dataset({"ra_deg": [10, 10.1, 200], "dec_deg": [5, 5.1, -30]})
        >>> UnbinnedLikelihood(dataset).evaluate(SourceModel(PointSource(10, 5)), 0)
        0.0
        """
        return self._fit_signal_count(model, n_signal).ts

    def fit(
        self, model: SourceModel, free: Sequence[str] | None = None, n_signal: float | None = None
    ) -> LikelihoodFit:
        """Maximise the likelihood.

        Parameters
        ----------
        model : SourceModel
            The fixed values, and the starting values of the free parameters.
        free : sequence of str, optional
            Parameters of the spatial and spectral model to fit, such as ``["ra", "dec"]``. By
            default those of the spectrum if energies are used, and otherwise none.
        n_signal : float, optional
            Fix the number of signal events, which is otherwise fitted.

        Returns
        -------
        LikelihoodFit

        Examples
        --------
        >>> import skysift
        >>> dataset = Dataset(skysift.simulate("km3", 500, "point:ra=40,dec=-30,n=20", seed=1))
        >>> fit = UnbinnedLikelihood(dataset).fit(SourceModel(PointSource(40.6, -30)), ["ra"])
        >>> round(fit.model.spatial.ra)
        40
        """
        names = self._resolve_free(model, free)
        best = self._fit_signal_count(model, n_signal)
        if not names:
            return best

        def fit_at(values: Mapping[str, float]) -> LikelihoodFit:
            return self._fit_signal_count(replace_parameters(best.model, values), n_signal)

        parts, bounds = zip(*(find_parameter(model, name) for name in names), strict=True)
        # Where n_signal is 0 the spectrum has no gradient, so start from the best of a grid.
        for name, part, (low, high) in zip(names, parts, bounds, strict=True):
            if part == "spectral" and np.isfinite(high - low):
                fits = [fit_at({name: x}) for x in np.linspace(low, high, _START_GRID_SIZE)]
                best = max([best, *fits], key=lambda fit: fit.ts)
        start = [getattr(getattr(best.model, p), n) for p, n in zip(parts, names, strict=True)]
        source = to_gaussian_source(model)
        variance = np.median([ratio.variance_quantiles for ratio in self._ratios])
        width_deg = np.hypot(source.sigma, np.degrees(np.sqrt(variance)))
        ra_step = width_deg / np.hypot(np.cos(np.radians(source.dec)), np.radians(width_deg))
        angle_steps = {"ra": ra_step, "dec": width_deg, "sigma": width_deg}
        steps = [angle_steps.get(n, 0.1 * abs(x) or 0.1) for n, x in zip(names, start, strict=True)]
        simplex = np.vstack([start, start + np.diag(steps)])
        result = minimize(
            lambda values: -fit_at(dict(zip(names, values, strict=True))).ts,
            start,
            method="Nelder-Mead",
            bounds=bounds,
            options={
                "initial_simplex": simplex,
                "fatol": _TS_TOLERANCE,
                "xatol": 0.01 * max(steps),
            },
        )
        best = fit_at(dict(zip(names, result.x, strict=True)))
        return replace(best, converged=bool(result.success))

    def scan_profile(
        self, model: SourceModel, parameter: str, values: Any, free: Sequence[str] | None = None
    ) -> Floats:
        """The profile likelihood: the test statistic with one parameter fixed at each value.

        Parameters
        ----------
        model : SourceModel
        parameter : str
            ``"n_signal"``, or a parameter of the spatial or spectral model.
        values : sequence of float, or Quantity
        free : sequence of str, optional
            The parameters to fit at each value, as for `fit`.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> dataset = Dataset({"ra_deg": [10, 10.1, 200], "dec_deg": [5, 5, -30]})
        >>> model = SourceModel(PointSource(10, 5))
        >>> int(UnbinnedLikelihood(dataset).scan_profile(model, "n_signal", [0, 1, 2]).argmax())
        2
        """
        names = [name for name in self._resolve_free(model, free) if name != parameter]
        if parameter == "n_signal":
            return np.array([self.fit(model, names, value).ts for value in values])
        models = (replace_parameters(model, {parameter: value}) for value in values)
        return np.array([self.fit(fixed_model, names).ts for fixed_model in models])

    def _resolve_free(self, model: SourceModel, free: Sequence[str] | None) -> list[str]:
        if free is not None:
            return list(dict.fromkeys([free] if isinstance(free, str) else free))
        uses_energy = any(ratio.spectral_ratio.uses_energy for ratio in self._ratios)
        specs = fields(model.spectral) if uses_energy else ()
        return [spec.name for spec in specs if spec.type in (float, "float")]

    def _fit_signal_count(self, model: SourceModel, n_signal: float | None) -> LikelihoodFit:
        source, totals = to_gaussian_source(model), self._event_counts
        if type(model.temporal) is not Steady:
            raise ConfigurationError(f"`model` must be steady, not {model}: use `fit_source`")
        fractions = np.ones(1)
        if len(totals) > 1:
            rates = np.array([r.compute_acceptance(source, model.spectral) for r in self._ratios])
            fractions = rates / max(rates.sum(), 1e-300)
        ratios = [ratio.evaluate(source, model.spectral) for ratio in self._ratios]
        # TS = 2 sum(multiplicity ln(1 + n slope)). A dataset's distant events share one term.
        terms = zip(fractions, ratios, totals, strict=True)
        slopes = np.concatenate([f * (np.append(r, 0) - 1 / total) for f, r, total in terms])
        pairs = zip(map(len, ratios), totals, strict=True)
        multiplicities = np.concatenate([np.append(np.ones(n), total - n) for n, total in pairs])
        max_count = _MAX_SIGNAL_FRACTION / max(np.max(fractions / totals), 1e-300)

        def compute_derivative(count: float) -> float:
            # Not a dot product, for which BLAS would start threads.
            return np.sum(multiplicities * slopes / (1 + count * slopes))

        if n_signal is not None:
            n_signal = parse_number(n_signal, "`n_signal`", 0, max_count)
        elif compute_derivative(0) <= 0:
            n_signal = 0.0
        elif compute_derivative(max_count) >= 0:
            n_signal = max_count
        else:
            n_signal = brentq(compute_derivative, 0, max_count)
        ts = 2 * np.sum(multiplicities * np.log1p(n_signal * slopes))
        return LikelihoodFit(float(ts) + 0.0, float(n_signal), model)


def to_gaussian_source(model: SourceModel) -> GaussianSource:
    spatial = getattr(model, "spatial", None)
    if not isinstance(spatial, PointSource | GaussianSource):
        raise ConfigurationError(
            f"`model` must be a SourceModel of a PointSource or GaussianSource, not {model}"
        )
    if isinstance(spatial, GaussianSource):
        return spatial
    return GaussianSource(spatial.ra, spatial.dec, 0)


def find_parameter(model: SourceModel, name: str) -> tuple[str, tuple[float, float]]:
    """The part of ``model`` that has the parameter, and the parameter's bounds in a fit."""
    specs = {
        spec.name: (part, spec.metadata.get("bounds", (-np.inf, np.inf)))
        for part in ("spatial", "spectral")
        for spec in fields(getattr(model, part))
    }
    if name not in specs:
        raise ConfigurationError(f"unknown parameter {name!r}: choose from {', '.join(specs)}")
    return ("spatial", (-np.inf, np.inf)) if name == "ra" else specs[name]


def replace_parameters(model: SourceModel, values: Mapping[str, Any]) -> SourceModel:
    for name, value in values.items():
        part, _ = find_parameter(model, name)
        value = to_value(value, "deg", name) % 360 if name == "ra" else value
        model = replace(model, **{part: replace(getattr(model, part), **{name: value})})
    return model
