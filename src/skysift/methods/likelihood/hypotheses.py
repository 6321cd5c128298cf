"""The source hypotheses that a search tries: each width, in each selection of events by energy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.support import Support, estimate_supports
from skysift.likelihood.density_ratio import MIN_RELATIVE_DENSITY
from skysift.likelihood.neighbours import CUTOFF_WIDTHS, SignalTables, StaticEventData
from skysift.likelihood.point_spread import PointSpread
from skysift.likelihood.smoothing import MIN_WIDE_DEG, WideKernelSmoother
from skysift.limits import check_limit
from skysift.methods.likelihood.energy_cuts import select_above_thresholds, select_top_fractions
from skysift.methods.likelihood.spectral_grid import SpectralGrid
from skysift.option_names import format_option

if TYPE_CHECKING:
    from skysift.methods.likelihood import Likelihood

WIDTHS_DEG = (0.0, 0.4, 0.8, 1.3, 2.0, 3.0, 4.5, 7.0, 10.0, 15.0, 21.0, 30.0)
#: Every second width, to limit the number of channels.
COARSE_WIDTHS_DEG = (0.0, 0.8, 2.0, 4.5, 10.0, 21.0)
MAX_HYPOTHESES = 1000
# The radius, in widths, that maximises the significance of a count for a Gaussian source.
_OPTIMAL_RADIUS_WIDTHS = 1.585
_EMPTY_TABLE = np.empty((0, 0))


class HypothesisGrid:
    """A method's settings applied to a background.

    The hypotheses depend on the settings and on which columns the events have, never on their
    values, so that a dataset with an injected source has the channels of the trials.
    """

    def __init__(
        self, method: Likelihood, background: Background, default_widths: Sequence[float]
    ) -> None:
        self.background, events = background, background.events
        #: Whether positions are fitted, and so must be confined to the exposed sky.
        self.fits_position = not (method.at or method.catalog)
        self.point_spread = PointSpread(background, method.error_floor, method.no_energy)
        self.variance = self.point_spread.variances
        self.spectra = SpectralGrid(background, method.spectral_index, method.no_energy)
        self.notes = self.point_spread.notes + self.spectra.notes
        #: The spectrum of the point spread in the test statistic. None for the default.
        self.psf_spectrum = self.spectra.models[0] if len(self.spectra.models) == 1 else None
        widths = method.source_width or default_widths
        threshold_count = len(method.energy_threshold or [0])
        check_limit("widths times energy thresholds", len(widths) * threshold_count, MAX_HYPOTHESES)
        if method.energy_threshold:
            cuts = select_above_thresholds(background, method.energy_threshold)
            self.selections = [EventSelection(self, *cut, widths) for cut in cuts.items()]
        else:
            self.selections = [EventSelection(self, "", np.arange(len(events)), widths)]
            if events.has("energy") and not (method.no_energy or background.dataset.has_smearing):
                coarse_widths = [width for width in widths if width in COARSE_WIDTHS_DEG]
                self._add_default_cuts(method.source_width or coarse_widths)
        self.hypotheses = [h for selection in self.selections for h in selection.hypotheses]
        if self.spectra.gives_flux and not all(s.has_all_events for s in self.selections):
            self.notes.append(
                "Channels that cut on energy give no flux, as the effective area does not "
                "describe that cut."
            )

    @cached_property
    def supports(self) -> list[Support]:
        """Only reported estimates use these, never a test statistic."""
        return estimate_supports(self.background)

    def _add_default_cuts(self, widths: Sequence[float]) -> None:
        if self.background.keeps_energy_trends:
            cuts = select_top_fractions(self.background.events)
            self.selections += [EventSelection(self, *cut, widths) for cut in cuts.items()]
        else:
            self.notes.append(
                "Energies were not used, as an exposure or a map does not say how they vary over "
                f"the sky; {format_option('energy_threshold')} assumes that it holds above each "
                "threshold."
            )


class EventSelection:
    """The events above one threshold, and the hypotheses that are tested on them."""

    def __init__(
        self, grid: HypothesisGrid, name: str, event_indices: Ints, widths: Sequence[float]
    ) -> None:
        self.grid, self.name, self.event_indices = grid, name, event_indices
        self.variance = grid.variance[event_indices]
        self.has_all_events = len(event_indices) == len(grid.variance)
        self.density = grid.background.density(None if self.has_all_events else event_indices)
        self.hypotheses = [SourceHypothesis(grid, self, width_deg) for width_deg in widths]

    def __len__(self) -> int:
        return len(self.event_indices)

    @cached_property
    def typical_events(self) -> Ints:
        return self.grid.point_spread.select_typical_events(self.event_indices)

    @cached_property
    def smoother(self) -> WideKernelSmoother:
        min_variance = min(h.variance for h in self.hypotheses if h.is_wide)
        grid, indices = self.grid, self.event_indices
        components = grid.point_spread.get_components(indices, 0.0, grid.psf_spectrum)
        return WideKernelSmoother(
            grid.background, indices, self.variance, components, self.density, min_variance
        )

    def make_static_data(self, batch_indices: Ints | None = None) -> StaticEventData:
        """For batches that hold the events `batch_indices`, in ascending order, or else all."""
        columns = members = self.event_indices
        if batch_indices is not None:
            columns = np.flatnonzero(np.isin(batch_indices, members, kind="table"))
            members = batch_indices[columns]
        variance, ratio = self.grid.variance[members], self.grid.spectra.ratio
        psf, sky_fraction = self.grid.point_spread, len(members) / max(len(self), 1)
        widest = psf.compute_max_variances()[members]
        max_variance = _choose_max_indexed_variance(variance, widest, sky_fraction)
        is_indexed = variance <= max_variance
        order = np.concatenate([np.flatnonzero(is_indexed), np.flatnonzero(~is_indexed)])
        return StaticEventData(
            columns[order],
            variance[order],
            psf.classes[members[order]],
            int(is_indexed.sum()),
            max_variance,
            np.maximum(self.density.level, MIN_RELATIVE_DENSITY * len(self) / (4 * np.pi)),
            ratio.category[members[order]],
            ratio.category_by_dec,
        )


def _choose_max_indexed_variance(variance: Floats, widest: Floats, sky_fraction: float) -> float:
    """The split into indexed and unindexed events that minimises the distances per query.

    `widest` is the variance of each event's widest component, which increases with `variance`.
    """
    if not len(variance):
        return 0.0
    ascending = np.sort(variance)
    unindexed_fraction = np.arange(len(ascending))[::-1] / len(ascending)
    cost = unindexed_fraction + CUTOFF_WIDTHS**2 * np.sort(widest) / 2 / sky_fraction
    return float(ascending[np.argmin(cost)])


@dataclass(frozen=True, eq=False)
class SourceHypothesis:
    """A Gaussian source of one width, in one selection of events."""

    grid: HypothesisGrid
    selection: EventSelection
    width_deg: float

    @property
    def name(self) -> str:
        width = f"{self.width_deg:g} deg" if self.width_deg else "point"
        return ", ".join(filter(None, [width, self.selection.name]))

    @property
    def variance(self) -> float:
        return float(np.radians(self.width_deg) ** 2)

    @property
    def is_wide(self) -> bool:
        return self.width_deg >= MIN_WIDE_DEG and len(self.selection) > 0

    @cached_property
    def apparent_width_rad(self) -> float:
        """The width convolved with a typical angular error."""
        variance = self.selection.variance + self.variance
        return float(np.mean(1 / variance) ** -0.5) if len(variance) else self.variance**0.5

    @property
    def radius_rad(self) -> float:
        """The radius of a candidate's `n_observed` and `n_expected`."""
        return _OPTIMAL_RADIUS_WIDTHS * self.apparent_width_rad

    @cached_property
    def signal(self) -> SignalTables:
        variance, spectra, count = self.variance, self.grid.spectra, max(len(self.selection), 1)
        psf = self.grid.point_spread.get_mixtures(self.grid.psf_spectrum)
        if not self.is_wide:
            tables = _EMPTY_TABLE, _EMPTY_TABLE, spectra.weights
            return SignalTables(variance, *tables, float(count), psf)
        smoother = self.selection.smoother
        norm, ts_scale = smoother.compute_norm(variance), smoother.compute_ts_scale(variance)
        ts_scale = ts_scale * (smoother.is_exposed if self.grid.fits_position else 1)
        return SignalTables(variance, norm, ts_scale, spectra.wide_weights, float(count), psf)

    def get_typical_components(self, column: int) -> tuple[Floats, Floats]:
        """The kernels of events that represent the selection, for one spectral model."""
        psf, spectrum = self.grid.point_spread, self.grid.spectra.models[column]
        return psf.get_components(self.selection.typical_events, self.variance, spectrum)

    def refit_point_spread(
        self, fit_column: Callable[[SignalTables], int], column: int
    ) -> SignalTables:
        """`signal` with the point spread of the fitted spectrum, which is first `column`.

        The test statistic uses one point spread for all spectra, which would bias the estimates.
        """
        signal, psf, models = self.signal, self.grid.point_spread, self.grid.spectra.models
        if psf.depends_on_spectrum and len(models) > 1:
            signal = signal._replace(psf=psf.get_mixtures(models[column]))
            signal = signal._replace(psf=psf.get_mixtures(models[fit_column(signal)]))
        return signal
