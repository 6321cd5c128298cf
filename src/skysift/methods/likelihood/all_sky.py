"""The all-sky search: seeds from a grid, then the exact likelihood, maximised over position."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.arrays import Floats
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.likelihood.neighbours import IndexedEvents, index_events
from skysift.likelihood.position import FIT_DEC, FIT_RA, SCORE, refine_seeds
from skysift.methods.base import BoundMethod, Candidate, Findings
from skysift.methods.likelihood.candidates import make_candidate
from skysift.methods.likelihood.compact_scan import CompactScan
from skysift.methods.likelihood.hypotheses import (
    WIDTHS_DEG,
    EventSelection,
    HypothesisGrid,
    SourceHypothesis,
)
from skysift.methods.likelihood.maps import ScoreMaps
from skysift.methods.likelihood.wide_scan import WideScan
from skysift.sky.geometry import to_unit_vectors

if TYPE_CHECKING:
    from skysift.methods.likelihood import Likelihood

SEED_COUNT = 12
# Seeds below this fraction of the highest, minus this margin, cannot give the best fit.
_MIN_SEED_FRACTION, _SEED_MARGIN = 0.6, 2.0
# A channel reports this many hot spots, and all further ones above this score.
_MIN_CANDIDATES, _REPORT_SCORE = 3, 20.0
_MAX_CANDIDATES_NARROWEST, _MAX_CANDIDATES = 1000, 30
# With more events than this under a wide kernel, their linear sum gives an accurate map.
_MIN_EVENTS_FOR_APPROXIMATE_MAP = 30


@dataclass(frozen=True)
class ChannelSearch:
    """The search for one hypothesis in one trial."""

    hypothesis: SourceHypothesis
    events: IndexedEvents
    #: For each seed spectrum: the scan, and its arguments for this trial.
    scans: list[tuple[Any, tuple[Any, ...]]]

    def find_seeds(self, max_count: int) -> list[Floats]:
        return [scan.find_seeds(*arguments, max_count) for scan, arguments in self.scans]

    def fit_seeds(self, seeds: list[Floats], maximize_all: bool) -> Floats:
        """A fit for each seed, by descending score."""
        signal, spacing = self.hypothesis.signal, self.scans[0][0].spacing_rad
        fits = refine_seeds(self.events, signal, np.concatenate(seeds), spacing, maximize_all)
        return fits[np.argsort(-fits[:, SCORE], kind="stable")]

    def find_best_fit(self) -> Floats:
        """A table of one fit, or of none if there are no events."""
        if not self.scans:
            return np.empty((0, 6))
        retained = []
        for seeds in self.find_seeds(SEED_COUNT):
            top = seeds[:1, 0]
            threshold = np.fmin(top, _MIN_SEED_FRACTION * top) - _SEED_MARGIN
            retained.append(seeds[seeds[:, 0] >= threshold])
        return self.fit_seeds(retained, maximize_all=False)[:1]

    def find_candidates(self) -> list[Candidate]:
        hypothesis, best = self.hypothesis, self.find_best_fit()
        if not len(best):
            return [Candidate("likelihood", hypothesis.name, 0.0)]
        is_narrowest = hypothesis is hypothesis.selection.hypotheses[0]
        seeds = [
            rows[(np.arange(len(rows)) < _MIN_CANDIDATES) | (rows[:, 0] > _REPORT_SCORE / 1.5)]
            for rows in self.find_seeds(
                _MAX_CANDIDATES_NARROWEST if is_narrowest else _MAX_CANDIDATES
            )
        ]
        fits = self.fit_seeds(seeds, maximize_all=True)
        # Clip to the best score: trials use only SEED_COUNT seeds, so a higher value from this
        # larger set is not calibrated.
        fits[:, SCORE] = np.minimum(fits[:, SCORE], best[0, SCORE])
        fits = np.concatenate([best, fits[fits[:, SCORE] > 0]])
        candidates = []
        for rank, fit in enumerate(_remove_duplicates(fits, hypothesis.radius_rad)):
            if rank < _MIN_CANDIDATES or fit[SCORE] > _REPORT_SCORE:
                with_contours = rank == 0 or fit[SCORE] > _REPORT_SCORE
                candidates.append(
                    make_candidate(self.events, hypothesis, hypothesis.name, fit, with_contours)
                )
        return candidates


class _SelectionScan:
    """The seed scans of every hypothesis of one selection."""

    def __init__(self, selection: EventSelection) -> None:
        self._selection, self._static = selection, selection.make_static_data()
        self._weights = selection.grid.spectra.seed_weights if len(selection) else []
        self._scans = [
            [
                WideScan(selection.smoother, hypothesis.signal, weights.mean_square)
                if hypothesis.is_wide
                else CompactScan(self._static, hypothesis.variance, weights.mean_square)
                for weights in self._weights
            ]
            for hypothesis in selection.hypotheses
        ]

    def iterate_searches(self, ra_rad: Floats, dec_rad: Floats) -> Iterator[ChannelSearch]:
        selection, events = self._selection, index_events(self._static, ra_rad, dec_rad)
        compact, wide = [(events, weights.compact) for weights in self._weights], []
        if any(hypothesis.is_wide for hypothesis in selection.hypotheses):
            indices, smoother = selection.event_indices, selection.smoother
            directions = ra_rad[indices], dec_rad[indices]
            categories = selection.grid.spectra.ratio.get_categories(indices, directions[1])
            for weights in self._weights:
                wide.append((smoother.compute_harmonics(*directions, weights.wide[categories]),))
        for hypothesis, scans in zip(selection.hypotheses, self._scans, strict=True):
            arguments = wide if hypothesis.is_wide else compact
            yield ChannelSearch(hypothesis, events, list(zip(scans, arguments, strict=True)))


class AllSky(BoundMethod):
    def __init__(self, method: Likelihood, background: Background) -> None:
        self.grid, self._nside = HypothesisGrid(method, background, WIDTHS_DEG), method.nside
        self.channels = [hypothesis.name for hypothesis in self.grid.hypotheses]
        self._scans = [_SelectionScan(selection) for selection in self.grid.selections]

    def score(self, batch: EventBatch) -> Floats:
        scores = np.empty((len(batch), len(self.channels)))
        for trial in range(len(batch)):
            searches = self.iterate_searches(batch, trial)
            scores[trial] = [search.find_best_fit()[:, SCORE].sum() for search in searches]
        return scores

    def examine(self, batch: EventBatch) -> Findings:
        maps, candidates = ScoreMaps(self._nside), []
        for search in self.iterate_searches(batch, 0):
            hypothesis, channel_candidates = search.hypothesis, search.find_candidates()
            candidates += channel_candidates
            kernel_count = len(hypothesis.selection) * hypothesis.apparent_width_rad**2
            if hypothesis.is_wide and kernel_count > _MIN_EVENTS_FOR_APPROXIMATE_MAP:
                by_spectrum = [
                    scan.compute_map(*arguments, self._nside, *maps.centres)
                    for scan, arguments in search.scans
                ]
                scores = np.minimum(np.max(by_spectrum, axis=0), channel_candidates[0].score)
            else:
                scores = maps.fit_pixels(search.events, hypothesis.signal)
            maps.add(hypothesis.width_deg, scores)
        return Findings(candidates, maps.columns, notes=self.grid.notes)

    def iterate_searches(self, batch: EventBatch, trial: int) -> Iterator[ChannelSearch]:
        for scan in self._scans:
            yield from scan.iterate_searches(batch.ra_rad[trial], batch.dec_rad[trial])


def _remove_duplicates(fits: Floats, radius_rad: float) -> Floats:
    """The fits that are not within `radius_rad` of an earlier one."""
    vectors = to_unit_vectors(fits[:, FIT_RA], fits[:, FIT_DEC])
    return fits[~np.tril(vectors @ vectors.T > np.cos(radius_rad), -1).any(axis=1)]
