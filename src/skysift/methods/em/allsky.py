"""The all-sky EM search."""

import math
from collections.abc import Callable

import numpy as np

from skysift.arrays import Floats
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.methods.base import Findings
from skysift.methods.em import EM, fitting
from skysift.methods.em.bound import BoundEM
from skysift.methods.em.components import Mixture
from skysift.methods.em.deblending import deblend_sources
from skysift.methods.em.fitting import Fit, IndexedEvents
from skysift.methods.em.plan import make_plan
from skysift.methods.em.seeds import compute_seed_weights, score_seeds, select_seeds

_MAX_CANDIDATE_SEEDS = 2000


def get_trial_seed_limits(width_rad: float) -> tuple[int, float]:
    """Return the maximum count and minimum LLR of the seeds that define the test statistic."""
    return min(max(round(0.3 / width_rad), 6), 48), -math.inf


def get_candidate_seed_limits(width_rad: float) -> tuple[int, float]:
    """Return the limits for further candidates. Background reaches the log trials factor."""
    return _MAX_CANDIDATE_SEEDS, -2 * math.log(width_rad) - 2


class AllSkyEM(BoundEM):
    channels = ("all sky",)

    def __init__(self, settings: EM, background: Background) -> None:
        plan = make_plan(settings, background, fit_position=True)
        super().__init__(background, plan, math.pi / 2)

    def score(self, batch: EventBatch) -> Floats:
        best = [
            max(fit.objective for fit in self.fit_seeds(ra, dec, get_trial_seed_limits)[1])
            for ra, dec in zip(batch.ra_rad, batch.dec_rad, strict=True)
        ]
        return self.compute_bic(np.array(best))[:, None]

    def examine(self, batch: EventBatch) -> Findings:
        events, fits = self.fit_seeds(batch.ra_rad[0], batch.dec_rad[0], get_trial_seed_limits)
        best = max(fits, key=lambda fit: fit.objective)
        fits += self.fit_seeds(batch.ra_rad[0], batch.dec_rad[0], get_candidate_seed_limits)[1]
        fits.sort(key=lambda fit: (fit is not best, -fit.objective))
        mixture = Mixture(events, self.plan)
        sources = deblend_sources(mixture, fits)
        # Clip to the best trial fit: trials use fewer seeds, so a higher value is not calibrated.
        scores = self.compute_bic(np.minimum([s.objective for s in sources], best.objective))
        return self.build_findings(
            (self.channels[0], float(score), mixture, source)
            for score, source in zip(scores, sources, strict=True)
        )

    def fit_seeds(
        self, ra: Floats, dec: Floats, get_limits: Callable[[float], tuple[int, float]]
    ) -> tuple[IndexedEvents, list[Fit]]:
        """Return the indexed events, and a fit from each selected seed."""
        events = fitting.index_events(self.static, ra, dec, 3 * self.plan.starts[0][1])
        weights, window, fits = compute_seed_weights(events), fitting.allocate_window(len(ra)), []
        for model, width in self.plan.starts:
            indices, llrs = score_seeds(events, model, width, weights, ra, dec)
            for event in select_seeds(events.cells, indices, llrs, width, *get_limits(width)):
                seed = ra[event], dec[event], width
                fits.append(fitting.fit_seed(events, self.static, model, seed, window))
        return events, fits
