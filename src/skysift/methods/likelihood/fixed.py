"""The likelihood at fixed points."""

from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.events.columns import format_names
from skysift.jit import kernel
from skysift.likelihood.neighbours import (
    SignalTables,
    StaticEventData,
    get_cutoff_widths,
    index_events,
)
from skysift.likelihood.position import SCORE, fit_position_groups
from skysift.limits import check_limit
from skysift.methods.base import BoundMethod, Findings
from skysift.methods.likelihood.candidates import make_candidate
from skysift.methods.likelihood.hypotheses import (
    COARSE_WIDTHS_DEG,
    HypothesisGrid,
    SourceHypothesis,
)
from skysift.methods.likelihood.preselection import (
    KEEP_ALL,
    Preselection,
    make_preselection,
    preselect_events,
)
from skysift.methods.targets import Targets
from skysift.response.psf import ResponsePSF

if TYPE_CHECKING:
    from skysift.methods.likelihood import Likelihood

MAX_CHANNELS = 400_000


class TargetSearch(BoundMethod):
    """The base of searches at given positions, which need only the events near them."""

    def __init__(self, method: Likelihood, background: Background, targets: Targets) -> None:
        # Without angular errors, the apparent width of a point is unknown.
        is_tabulated = set(background.dataset.psfs) == {ResponsePSF()}
        widths = (0.0,) if is_tabulated or background.events.has("error_deg") else COARSE_WIDTHS_DEG
        self.grid, self._targets = HypothesisGrid(method, background, widths), targets
        self._radius_rad = max(hypothesis.radius_rad for hypothesis in self.grid.hypotheses)
        self.needs = self._select_nearby_events() if background.keeps_declination else None
        static = {s: s.make_static_data(self.needs) for s in self.grid.selections}
        self._hypotheses = [(h, static[h.selection]) for h in self.grid.hypotheses]

    def _select_nearby_events(self) -> Ints:
        grid = self.grid
        dec_rad = grid.background.observed().dec_rad[0]
        bounds = np.concatenate([[-np.inf], np.sort(self._targets.dec_rad), [np.inf]])
        above = np.searchsorted(bounds, dec_rad)
        distance = np.minimum(bounds[above] - dec_rad, dec_rad - bounds[above - 1])
        chord = self._compute_cutoff_chords()
        return np.flatnonzero((2 * np.sin(distance / 2) <= chord) | (distance <= self._radius_rad))

    def _compute_cutoff_chords(self) -> Floats:
        """For each event, the chord length at which its widest kernel ends."""
        source_variance = max(hypothesis.variance for hypothesis in self.grid.hypotheses)
        psf = self.grid.point_spread
        cutoff_widths = get_cutoff_widths(len(psf.get_mixtures().relative_variances))
        return cutoff_widths * np.sqrt(psf.compute_max_variances(source_variance))

    def _make_notes(self) -> list[str]:
        targets, density = self._targets, self.grid.background.density()
        expected = density.count_in_caps(targets.ra_rad, targets.dec_rad, self._radius_rad)
        names = [name for name, count in zip(targets.names, expected, strict=True) if count == 0]
        notes = [f"Outside the observed sky: {format_names(names)}."] if names else []
        return self.grid.notes + notes

    def _format_channel(self, name: str, hypothesis: SourceHypothesis) -> str:
        return name if len(self._hypotheses) == 1 else f"{name}: {hypothesis.name}"


class FixedPoints(TargetSearch):
    def __init__(self, method: Likelihood, background: Background, targets: Targets) -> None:
        super().__init__(method, background, targets)
        hypotheses, names = self.grid.hypotheses, targets.names
        check_limit(
            "points times widths and thresholds", len(names) * len(hypotheses), MAX_CHANNELS
        )
        self.channels = [self._format_channel(name, h) for h in hypotheses for name in names]
        self._positions = targets.ra_rad[:, None].copy(), targets.dec_rad[:, None].copy()
        self._tables = [(static, hypothesis.signal) for hypothesis, static in self._hypotheses]
        self._preselection = KEEP_ALL
        if self.needs is not None and not self.grid.point_spread.is_gaussian:
            dec_rad, chords = (
                background.observed(self.needs).dec_rad[0],
                self._compute_cutoff_chords(),
            )
            self._preselection = make_preselection(targets.ra_rad, dec_rad, chords[self.needs])

    def score(self, batch: EventBatch) -> Floats:
        return np.hstack([fits[..., SCORE] for fits in self._fit_targets(batch)])

    def examine(self, batch: EventBatch) -> Findings:
        candidates = []
        tables = zip(self._hypotheses, self._fit_targets(batch), strict=True)
        for (hypothesis, static), fits in tables:
            events = index_events(static, batch.ra_rad[0], batch.dec_rad[0])
            for name, fit in zip(self._targets.names, fits[0], strict=True):
                channel = self._format_channel(name, hypothesis)
                candidates.append(make_candidate(events, hypothesis, channel, fit))
        return Findings(candidates, notes=self._make_notes())

    def _fit_targets(self, batch: EventBatch) -> list[Floats]:
        arguments = self._preselection, batch.ra_rad, batch.dec_rad, *self._positions
        return [_fit_batch(*tables, *arguments) for tables in self._tables]


@kernel
def _fit_batch(
    static: StaticEventData,
    signal: SignalTables,
    preselection: Preselection,
    ra: Floats,
    dec: Floats,
    target_ra: Floats,
    target_dec: Floats,
) -> Floats:
    fits = np.empty((len(ra), len(target_ra), 6))
    for trial in range(len(ra)):
        selected = preselect_events(static, preselection, ra[trial])
        events = index_events(selected, ra[trial], dec[trial])
        groups = fit_position_groups(events, signal, target_ra, target_dec, 0.0)
        for target in range(len(target_ra)):
            for column in range(6):
                fits[trial, target, column] = groups[target, 0, column]
    return fits
