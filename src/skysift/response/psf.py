"""Point spread functions, as mixtures of Gaussians whose widths are multiples of the stated error.

A mixture is convolved with a Gaussian source, normalised at an edge and expanded in spherical
harmonics one component at a time, so every profile shares the Gaussian's code.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.errors import ConfigurationError, DataError
from skysift.option_names import format_option
from skysift.response.effective_area import Spectrum
from skysift.response.smearing import Response
from skysift.specs import parse_number, parse_pairs

#: The components' widths, in units of the event's angular error.
RELATIVE_WIDTHS = np.array([0.5, 1.0, 2.0, 4.0, 8.0])
# The bins of offset / angular error that mixtures are fitted in. The last is open-ended.
_OFFSET_EDGES = np.concatenate([[0], np.geomspace(0.25, 16, 19), [np.inf]])
_FIT_ITERATIONS = 100

# The edges of the classes of events that share a tabulated profile.
_SIN_DEC_EDGES = np.linspace(-0.8, 0.8, 9)
_LOG10_GEV_EDGES = np.arange(2.5, 6.1, 0.5)
_ERROR_EDGES_DEG = 2.0 ** np.arange(-5, 3)
# Each quantity has a further class, its last, for events where it is unknown.
_CLASS_SHAPE = tuple(
    len(edges) + 2 for edges in (_SIN_DEC_EDGES, _LOG10_GEV_EDGES, _ERROR_EDGES_DEG)
)
_POWER_LAW_INDICES = np.linspace(1, 4, 7)
# A sparse class is shrunk towards a broader one, which has the weight of this many outcomes.
_PRIOR_OUTCOME_COUNT = 3.0
# Ranges of outcomes are sampled at about this many points in all.
_SAMPLE_COUNT, _MAX_SAMPLES_PER_OUTCOME = 600_000, 16
# An additive recurrence with these steps covers the unit hypercube evenly.
_RECURRENCE_STEPS = 1.1673039782614187 ** -np.arange(1.0, 5.0)
# That of atmospheric neutrinos.
_BACKGROUND_INDEX = 3.7
# Added to both probabilities of an angular error, so that a rare error has a ratio near 1.
_ERROR_PMF_OFFSET = 0.01
_RAYLEIGH_MEDIAN = np.sqrt(2 * np.log(2))


@dataclass(frozen=True)
class GaussianPSF:
    """A Gaussian with the event's angular error per axis."""

    def __str__(self) -> str:
        return "gaussian"

    def describe(self) -> str:
        return "a Gaussian"

    def compute_weights(self) -> Floats:
        return (RELATIVE_WIDTHS == 1).astype(float)

    def draw_offsets(self, error_rad: Floats, rng: np.random.Generator) -> Floats:
        """Rows of offsets to the east and to the north."""
        return rng.normal(0, error_rad, (2, len(error_rad)))


@dataclass(frozen=True)
class KingPSF:
    """The density (1 + r^2 / (2 gamma s^2))^-gamma, where s is `scale` times the angular error."""

    gamma: float = 2.0
    scale: float = 1.0

    def __str__(self) -> str:
        return f"king:gamma={self.gamma:.10g},scale={self.scale:.10g}"

    def describe(self) -> str:
        return f"a King profile (gamma {self.gamma:g}, scale {self.scale:g})"

    @cache  # noqa: B019 (a run has few profiles)
    def compute_weights(self) -> Floats:
        """The mixture, for widths in units of s."""
        survival = (1 + _OFFSET_EDGES**2 / (2 * self.gamma)) ** (1 - self.gamma)
        return _fit_mixtures(-np.diff(survival), 50 * _FIT_ITERATIONS)

    def draw_offsets(self, error_rad: Floats, rng: np.random.Generator) -> Floats:
        # The profile is exactly a Gaussian whose precision has a gamma distribution.
        precision = rng.gamma(self.gamma - 1, 1 / self.gamma, len(error_rad))
        return GaussianPSF().draw_offsets(self.scale * error_rad / np.sqrt(precision), rng)


@dataclass(frozen=True)
class ResponsePSF:
    """The offsets that the sample's response tabulates. See `PSFTable`."""

    def __str__(self) -> str:
        return "response"


type PSF = GaussianPSF | KingPSF | ResponsePSF


def has_offsets(response: Response | None) -> bool:
    """Whether the response tabulates a point spread."""
    return bool(response and response.smearing and response.smearing.offset_deg is not None)


def parse_psf(value: Any, response: Response | None) -> PSF:
    """A sample's point spread: by default its response's, or else a Gaussian."""
    option, is_tabulated = format_option("psf"), has_offsets(response)
    if value is None:
        return ResponsePSF() if is_tabulated else GaussianPSF()
    match str(value).strip().lower().partition(":"):
        case "gaussian", "", _:
            return GaussianPSF()
        case "king", _, text:
            bounds = {"gamma": (1.5, 100.0), "scale": (0.1, 10.0)}
            pairs = parse_pairs(text, option, optional=bounds).items()
            return KingPSF(**{k: parse_number(v, f"{option} {k}", *bounds[k]) for k, v in pairs})
        case "response", "", _ if is_tabulated:
            return ResponsePSF()
        case "response", "", _:
            raise ConfigurationError(
                f"{format_option('psf', 'response')} needs a {format_option('response')} with PSF "
                "columns, or simulated events with true and measured directions and errors"
            )
    raise ConfigurationError(
        f"{option} is gaussian, king, king:gamma=G,scale=S or response, not {value!r}"
    )


class _Node(NamedTuple):
    """The table for one power law."""

    weights: Floats
    #: The probability of each known angular error, by declination and measured energy.
    error_pmf: Floats


class PSFTable:
    """A response's mixtures, by declination, measured energy, angular error and spectrum.

    Angular errors below ``floor_deg`` are raised to it, as those of the events are.
    """

    class_count = int(np.prod(_CLASS_SHAPE))

    def __init__(self, response: Response, floor_deg: float) -> None:
        assert response.smearing is not None
        self._area, self._smearing, self._floor_deg = response.area, response.smearing, floor_deg
        self.has_errors = self._smearing.error_deg is not None
        edges = self._area.log10_energy_edges
        self._log10_gev = (edges[1:] + edges[:-1]) / 2
        self._grid = [_PowerLaw(index) for index in _POWER_LAW_INDICES]
        self._rates = [response.compute_true_bin_rates(spectrum) for spectrum in self._grid]
        self._mean_energies = np.array([self._compute_mean_energy(s) for s in self._grid])
        self._nodes: dict[int, _Node] = {}

    @cached_property
    def default_error_deg(self) -> float:
        """The angular error of an event that states none: that of the median offset.

        A hard spectrum sets it, as the components extend further above it than below.
        """
        smearing = self._smearing
        assert smearing.offset_deg is not None
        weights = (
            self._rates[_POWER_LAW_INDICES.searchsorted(2)][smearing.true_bin]
            * smearing.probability
        )
        if not weights.any():
            raise DataError("the response has no outcome where the effective area is above zero")
        offsets_deg = smearing.offset_deg.mean(axis=0)
        median_deg = np.quantile(offsets_deg, 0.5, weights=weights, method="inverted_cdf")
        return max(float(median_deg / _RAYLEIGH_MEDIAN), self._floor_deg)

    @staticmethod
    def find_classes(sin_dec: Floats, log10_gev: Floats, error_deg: Floats) -> Ints:
        """Each event's row of `compute_weights`. NaN marks a value that is unknown."""
        pairs = zip(
            (sin_dec, log10_gev, error_deg),
            (_SIN_DEC_EDGES, _LOG10_GEV_EDGES, _ERROR_EDGES_DEG),
            strict=True,
        )
        bins = [edges.searchsorted(x.round(9), "right") + np.isnan(x) for x, edges in pairs]
        return np.ravel_multi_index(bins, _CLASS_SHAPE)

    def compute_weights(self, spectrum: Spectrum) -> Floats:
        """The mixtures, as (class, component)."""
        return np.sum([f * node.weights for f, node in self._interpolate(spectrum)], axis=0)

    def compute_error_ratios(self, spectrum: Spectrum, background_counts: Floats) -> Floats:
        """The signal-to-background probability ratio of each class's angular error.

        At one measured energy, a hard source has smaller errors than the background. Omitting
        that biases its fitted events upwards (the Punzi effect). Both probabilities come
        from the response, so that a response whose errors differ from the data's does no harm.
        The ratio's mean over ``background_counts`` is 1 at each declination and energy.
        """
        signal, background = (
            np.sum([f * node.error_pmf for f, node in self._interpolate(s)], axis=0)
            for s in (spectrum, _PowerLaw(_BACKGROUND_INDEX))
        )
        ratios = np.ones(_CLASS_SHAPE)
        known = np.s_[:, :-1, :-1]
        counts = background_counts.reshape(_CLASS_SHAPE)[known] + 1e-9
        raw = ((signal + _ERROR_PMF_OFFSET) / (background + _ERROR_PMF_OFFSET))[:, :-1]
        ratios[known] = raw / np.average(raw, axis=-1, weights=counts, keepdims=True)
        return ratios.ravel()

    def _interpolate(self, spectrum: Spectrum) -> list[tuple[float, _Node]]:
        """The weighted nodes around the power law that has the spectrum's mean energy."""
        indices = np.arange(len(self._grid))
        position = np.interp(-self._compute_mean_energy(spectrum), -self._mean_energies, indices)
        fractions = 1 - np.abs(position - indices)
        return [(f, self._get_node(k)) for k, f in enumerate(fractions) if f > 1e-9]

    def _compute_mean_energy(self, spectrum: Spectrum) -> float:
        """The mean log10(true energy / GeV) of the detected events."""
        rates = (self._area.compute_rates(spectrum) * np.diff(self._area.sin_dec_edges)).sum(axis=1)
        return float(np.sum(rates * self._log10_gev) / max(rates.sum(), 1e-300))

    def _get_node(self, index: int) -> _Node:
        if index not in self._nodes:
            self._nodes[index] = self._compute_node(self._rates[index])
        return self._nodes[index]

    def _compute_node(self, true_bin_rates: Floats) -> _Node:
        smearing, (outcomes, cells) = self._smearing, self._samples
        weights = (true_bin_rates[smearing.true_bin] * smearing.probability)[outcomes]
        weights /= weights.max()
        shape = *_CLASS_SHAPE, len(_OFFSET_EDGES) - 1
        sums, squares = (
            np.bincount(cells, w, int(np.prod(shape))).reshape(shape) for w in (weights, weights**2)
        )
        for table in sums, squares:
            table[-1] = table.sum(axis=0)
            table[:, -1] = table.sum(axis=1)

        def regularize_pmf(index: Any, prior: Floats) -> Floats:
            total = sums[index].sum(axis=-1, keepdims=True)
            count = total / np.maximum(squares[index].sum(axis=-1, keepdims=True), 1e-300)
            counts = sums[index] * count + _PRIOR_OUTCOME_COUNT * prior
            return counts / counts.sum(axis=-1, keepdims=True)

        by_error = regularize_pmf(
            (-1, -1), GaussianPSF().compute_weights() @ _compute_bin_probabilities()
        )
        histograms = regularize_pmf(..., regularize_pmf(-1, by_error)).reshape(self.class_count, -1)
        rates = sums[:, :, :-1].sum(axis=-1)
        error_pmf = rates / np.maximum(rates.sum(axis=-1, keepdims=True), 1e-300)
        return _Node(_fit_mixtures(histograms), error_pmf)

    @cached_property
    def _samples(self) -> tuple[Ints, Ints]:
        """Points in the outcomes' ranges: the outcome of each, and its cell of the histograms."""
        smearing, count = self._smearing, len(self._smearing.probability)
        assert smearing.offset_deg is not None
        repeats = np.clip(_SAMPLE_COUNT // count, 1, _MAX_SAMPLES_PER_OUTCOME)
        outcomes = np.repeat(
            np.arange(count), repeats if np.ptp(smearing.offset_deg, 0).any() else 1
        )
        uniform = (0.5 + _RECURRENCE_STEPS[:, None] * np.arange(len(outcomes))) % 1

        def sample(bounds: Floats, axis: int) -> Floats:
            return bounds[0, outcomes] + uniform[axis] * (bounds[1] - bounds[0])[outcomes]

        edges = smearing.edges[1]
        columns = smearing.true_bin % (len(edges) - 1)
        sin_dec = sample(np.array([edges[columns], edges[columns + 1]]), 3)
        log10_gev, offset_deg = sample(smearing.log10_measured, 0), sample(smearing.offset_deg, 1)
        errors = [np.full(len(outcomes), np.nan)]
        if smearing.error_deg is not None:
            errors.append(np.maximum(sample(smearing.error_deg, 2), self._floor_deg))
        cells = [
            self.find_classes(sin_dec, log10_gev, error_deg) * (len(_OFFSET_EDGES) - 1)
            + _OFFSET_EDGES[1:-1].searchsorted(
                offset_deg / np.nan_to_num(error_deg, nan=self.default_error_deg)
            )
            for error_deg in errors
        ]
        return np.tile(outcomes, len(errors)), np.concatenate(cells)


@dataclass(frozen=True)
class _PowerLaw:
    """A `Spectrum`, as this package lies below `skysift.models`."""

    index: float

    def integrate(self, log10_energy_edges: Floats) -> Floats:
        slope = 1 - self.index
        return np.diff(10 ** (slope * log10_energy_edges) / slope if slope else log10_energy_edges)


def _compute_bin_probabilities() -> Floats:
    """Each component's probability in each bin of offset, as (component, bin)."""
    return -np.diff(np.exp(-0.5 * (_OFFSET_EDGES / RELATIVE_WIDTHS[:, None]) ** 2))


def _fit_mixtures(histograms: Floats, iteration_count: int = _FIT_ITERATIONS) -> Floats:
    """The components' weights of maximum likelihood, by expectation-maximisation."""
    components = _compute_bin_probabilities()
    weights = np.ones((*histograms.shape[:-1], len(components)))
    for _ in range(iteration_count):
        weights *= (histograms / np.maximum(weights @ components, 1e-300)) @ components.T
    return weights
