"""The flare search, bound to a background: at fixed points, and over the whole sky."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.likelihood.neighbours import StaticEventData, index_events
from skysift.limits import check_limit
from skysift.methods.base import BoundMethod, Candidate, Findings
from skysift.methods.flare.candidates import FlareChannel, make_findings
from skysift.methods.flare.fitting import score_targets
from skysift.methods.flare.series import FIT_DEC, FIT_RA, SCORE, order_times
from skysift.methods.flare.sky_scan import fit_seeds, score_seeds
from skysift.methods.flare.tables import FlareSpace
from skysift.methods.likelihood.fixed import MAX_CHANNELS, TargetSearch
from skysift.methods.likelihood.hypotheses import HypothesisGrid, SourceHypothesis
from skysift.methods.targets import Targets
from skysift.sky.geometry import compute_separation_rad

if TYPE_CHECKING:
    from skysift.methods.flare import Flare

SEED_COUNT = 12
#: For an all-sky search of events that have no angular errors.
WIDTHS_DEG = (0.0, 0.8, 2.0, 4.5)
# Quantiles of the angular errors: that which sets a seed's radius, and the largest of a seed.
_ERROR_QUANTILES = (0.7, 0.9)
# A channel reports this many hot spots, and further ones above this score.
_MIN_CANDIDATES, _REPORT_SCORE, _MAX_CANDIDATES = 3, 25.0, 100


class HypothesisSearch:
    """The tables of one source hypothesis, for every time profile."""

    def __init__(
        self, space: FlareSpace, hypothesis: SourceHypothesis, static: StaticEventData
    ) -> None:
        self.space, self.hypothesis, self.static = space, hypothesis, static
        self.signal = hypothesis.signal
        self.tables, self.profiles = space.make_tables(hypothesis.selection)

    def list_channels(self, batch: EventBatch, trial: int) -> list[FlareChannel]:
        assert batch.mjd is not None
        events = index_events(self.static, batch.ra_rad[trial], batch.dec_rad[trial])
        mjd = order_times(self.static, events, batch.mjd[trial])
        return [
            FlareChannel(self.space, self.hypothesis, self.tables, self.profiles, i, events, mjd)
            for i in range(len(self.profiles.kinds))
        ]


class TargetFlares(TargetSearch):
    def __init__(self, method: Flare, background: Background, targets: Targets) -> None:
        super().__init__(method.to_likelihood(), background, targets)
        self.space = FlareSpace(method, self.grid)
        profile_names = self.space.profile_names
        channel_count = len(targets.names) * len(self._hypotheses) * len(profile_names)
        check_limit("points times widths, thresholds and profiles", channel_count, MAX_CHANNELS)
        self.searches = [HypothesisSearch(self.space, *pair) for pair in self._hypotheses]
        self.channels = [
            f"{self._format_channel(name, search.hypothesis)}, {profile_name}"
            for search in self.searches
            for profile_name in profile_names
            for name in targets.names
        ]

    def score(self, batch: EventBatch) -> Floats:
        # Writable copies, so that the kernel is compiled for one type of array.
        arrays = tuple(np.array(x, order="C") for x in (batch.ra_rad, batch.dec_rad, batch.mjd))
        targets = self._targets
        scores = [
            score_targets(
                s.tables, s.profiles, s.static, s.signal, arrays, targets.ra_rad, targets.dec_rad
            )
            for s in self.searches
        ]
        return np.hstack([values.reshape(len(batch), -1) for values in scores])

    def examine(self, batch: EventBatch) -> Findings:
        entries, names = [], iter(self.channels)
        for channel in (c for search in self.searches for c in search.list_channels(batch, 0)):
            for position in zip(self._targets.ra_rad, self._targets.dec_rad, strict=True):
                best = channel.fit(channel.gather(*position))
                entries += [(channel, c) for c in channel.list_candidates(next(names), best)]
        return make_findings(entries, self._make_notes() + self.space.notes)


class AllSkyFlares(BoundMethod):
    def __init__(self, method: Flare, background: Background) -> None:
        widths = (0.0,) if background.events.has("error_deg") else WIDTHS_DEG
        self.grid = HypothesisGrid(method.to_likelihood(), background, widths)
        self.space = FlareSpace(method, self.grid)
        static = {selection: selection.make_static_data() for selection in self.grid.selections}
        self.searches = [
            HypothesisSearch(self.space, h, static[h.selection]) for h in self.grid.hypotheses
        ]
        self._variances = [
            np.quantile(s.static.variance if len(s.static.variance) else 0, _ERROR_QUANTILES)
            for s in self.searches
        ]
        self.channels = [
            f"{h.name}, {name}" for h in self.grid.hypotheses for name in self.space.profile_names
        ]

    def score(self, batch: EventBatch) -> Floats:
        scores = np.empty((len(batch), len(self.channels)))
        for trial in range(len(batch)):
            fits = self._fit_sky(batch, trial, SEED_COUNT)
            scores[trial] = [table[:, SCORE].max(initial=0) for _, table in fits]
        return scores

    def examine(self, batch: EventBatch) -> Findings:
        entries = []
        searches = zip(self.channels, self._fit_sky(batch, 0, _MAX_CANDIDATES), strict=True)
        for name, (channel, fits) in searches:
            if not len(fits):
                entries.append((channel, Candidate("flare", name, 0.0)))
                continue
            # Trials fit only SEED_COUNT seeds, so a higher score from the others is not calibrated.
            fits[:, SCORE] = np.minimum(fits[:, SCORE], fits[:SEED_COUNT, SCORE].max())
            for fit in _select_hot_spots(fits, channel.hypothesis.radius_rad):
                entries += [(channel, c) for c in channel.list_candidates(name, fit)]
        return make_findings(entries, self.grid.notes + self.space.notes)

    def _fit_sky(
        self, batch: EventBatch, trial: int, seed_count: int
    ) -> Iterator[tuple[FlareChannel, Floats]]:
        """Each channel, with its fits in the order of their seeds."""
        for search, variances in zip(self.searches, self._variances, strict=True):
            channels = search.list_channels(batch, trial)
            arguments = channels[0].events, channels[0].mjd, search.signal
            rows = _rank_seeds(score_seeds(search.tables, *arguments, *variances))
            fits = fit_seeds(search.tables, search.profiles, *arguments, rows, seed_count)
            yield from zip(channels, fits, strict=True)


def _rank_seeds(scores: Floats) -> Ints:
    return np.argsort(-scores)[: np.count_nonzero(np.isfinite(scores))]


def _select_hot_spots(fits: Floats, radius_rad: float) -> list[Floats]:
    """The best fits that are not within `radius_rad` of a better one."""
    selected: list[Floats] = []
    for fit in fits[np.argsort(-fits[:, SCORE], kind="stable")]:
        if len(selected) >= _MIN_CANDIDATES and fit[SCORE] < _REPORT_SCORE:
            break
        distances = (
            compute_separation_rad(fit[FIT_RA], fit[FIT_DEC], other[FIT_RA], other[FIT_DEC])
            for other in selected
        )
        if all(distance > radius_rad for distance in distances):
            selected.append(fit)
    return selected
