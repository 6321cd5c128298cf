"""Estimates for a source that extends beyond a cut, a mask or the edge of the data.

The test statistic leaves a compact kernel unnormalised, which is valid but biases the fitted
count and position. Candidates near an edge are refitted with it normalised over the support.
"""

import numpy as np

from skysift.arrays import Floats
from skysift.likelihood.containment import (
    MIN_CONTAINED_FRACTION,
    KernelQuadrature,
    compute_coverage,
    compute_typical_width,
    is_near_edge,
)
from skysift.likelihood.maximize import fit_spectrum
from skysift.likelihood.neighbours import (
    PSF_CLASS,
    VARIANCE,
    IndexedEvents,
    SignalTables,
    compute_ratios,
    gather_neighbours,
)
from skysift.likelihood.position import FIT_DEC, FIT_RA, SPECTRUM, TS
from skysift.methods.likelihood.hypotheses import SourceHypothesis
from skysift.sky.geometry import apply_offset, to_unit_vectors

# The distance that a refitted position or its contours may lie from the initial one, in widths.
_MARGIN_WIDTHS = 4.0
_STEPS_WIDTHS = (0.8, 0.4, 0.4, 0.2, 0.1, 0.05, 0.025)
_STENCIL = np.array([(east, north) for east in (0, -1, 1) for north in (0, -1, 1)]).T
# The TS that a position outside the support must gain: few events hardly constrain it there.
_OUTSIDE_PENALTY = 4.0


class EdgeFit:
    """The likelihood of a compact source near an initial fit, with each kernel normalised."""

    def __init__(
        self, events: IndexedEvents, hypothesis: SourceHypothesis, signal: SignalTables, fit: Floats
    ) -> None:
        self._signal, self._supports = signal, hypothesis.grid.supports
        self._centre = centre = fit[FIT_RA], fit[FIT_DEC]
        self._width_rad = width_rad = hypothesis.apparent_width_rad
        margin_rad = _MARGIN_WIDTHS * width_rad
        self._neighbours, rows = gather_neighbours(events, self._signal, *centre, margin_rad)
        self._categories = events.category[rows]
        # The last kernel is the typical one, which also serves where no event is near.
        variances = np.append(events.table[rows, VARIANCE], width_rad**2 - signal.variance)
        variances = signal.psf.compute_variances(variances) + signal.variance
        weights = signal.psf.weights[events.table[rows, PSF_CLASS].astype(int)]
        typical_weights = hypothesis.get_typical_components(int(fit[SPECTRUM]))[0].mean(axis=0)
        weights = np.vstack([weights, typical_weights])
        self._quadrature = KernelQuadrature(*centre, weights, variances)
        rates = hypothesis.grid.spectra.compute_sample_rates(centre[1], int(fit[SPECTRUM]))
        self._coverage = compute_coverage(self._supports, self._quadrature.nodes, rates)

    def fit_at(self, ra_rad: float, dec_rad: float) -> tuple[Floats, float]:
        """The fit at a position, and the fraction of its source's events that are contained."""
        weights, total = self._signal.weights, self._signal.event_count
        fractions = self._quadrature.compute_averages(self._coverage, ra_rad, dec_rad)
        is_contained = fractions[-1] >= MIN_CONTAINED_FRACTION
        fractions = np.maximum(fractions[:-1], MIN_CONTAINED_FRACTION)
        vector = to_unit_vectors(ra_rad, dec_rad)
        ratios = compute_ratios(self._neighbours, *vector, 1.0) / fractions
        ts, count, column = fit_spectrum(ratios, self._categories, weights, -1, total)
        fit = np.array([ts, ts, count, column, ra_rad, dec_rad])
        if not is_contained or count == 0:
            return fit, 0.0
        # Weighted by membership, as the source's angular errors differ from the background's.
        odds = count / (1 - count / total) * ratios * weights[self._categories, column]
        memberships = odds / (1 + odds)
        return fit, float(memberships.sum() / (memberships / fractions).sum())

    def fit_position(self) -> tuple[float, float]:
        """The position of highest TS, by a pattern search from the initial one."""
        ra_rad, dec_rad = self._centre
        for step_widths in _STEPS_WIDTHS:
            positions = apply_offset(ra_rad, dec_rad, *_STENCIL * step_widths * self._width_rad)
            inside = np.any([support.contains(*positions) for support in self._supports], axis=0)
            best_index = np.argmax(self.compute_ts(*positions) - _OUTSIDE_PENALTY * ~inside)
            ra_rad, dec_rad = positions[0][best_index], positions[1][best_index]
        return float(ra_rad), float(dec_rad)

    def compute_ts(self, ra_rad: Floats, dec_rad: Floats) -> Floats:
        positions = zip(ra_rad, dec_rad, strict=True)
        return np.array([self.fit_at(*position)[0][TS] for position in positions])


def is_truncated(hypothesis: SourceHypothesis, ra_rad: float, dec_rad: float) -> bool:
    """Whether an unnormalised kernel crosses an edge. Wide kernels are normalised already."""
    if hypothesis.is_wide or not len(hypothesis.selection):
        return False
    grid, width_rad = hypothesis.grid, hypothesis.apparent_width_rad
    if not grid.point_spread.is_gaussian:
        indices = hypothesis.selection.typical_events
        components = grid.point_spread.get_components(
            indices, hypothesis.variance, grid.psf_spectrum
        )
        width_rad = compute_typical_width(*components)
    return is_near_edge(grid.supports, ra_rad, dec_rad, width_rad)


def compute_mean_fraction(
    hypothesis: SourceHypothesis, ra_rad: float, dec_rad: float, column: int
) -> float:
    """The integral of the kernel over the support, for the background's angular errors."""
    if not is_truncated(hypothesis, ra_rad, dec_rad):
        return 1.0
    grid = hypothesis.grid
    quadrature = KernelQuadrature(ra_rad, dec_rad, *hypothesis.get_typical_components(column))
    rates = grid.spectra.compute_sample_rates(dec_rad, column)
    coverage = compute_coverage(grid.supports, quadrature.nodes, rates)
    return float(quadrature.compute_averages(coverage, ra_rad, dec_rad).mean())


def compute_events_per_flux(
    hypothesis: SourceHypothesis, ra_rad: float, dec_rad: float, column: int
) -> float:
    """Events from a unit flux: those contained for a wide source, and all for a compact one.

    It is 0 where the response does not describe the selected events.
    """
    grid = hypothesis.grid
    if not (grid.spectra.gives_flux and hypothesis.selection.has_all_events):
        return 0.0
    if not hypothesis.is_wide:
        return float(grid.spectra.compute_sample_rates(dec_rad, column).sum())
    quadrature = KernelQuadrature(ra_rad, dec_rad, *hypothesis.get_typical_components(column))
    rates = grid.spectra.compute_sample_rates(quadrature.nodes[1], column)
    inside = [support.contains(*quadrature.nodes) for support in grid.supports]
    return float(quadrature.compute_averages((rates * inside).sum(axis=0), ra_rad, dec_rad).mean())
