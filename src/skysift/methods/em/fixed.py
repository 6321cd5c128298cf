"""The EM search at fixed positions, each fitted independently against the background."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.jit import kernel
from skysift.methods.base import Findings
from skysift.methods.em import EM, fitting
from skysift.methods.em.bound import BoundEM
from skysift.methods.em.components import Component, Mixture
from skysift.methods.em.fitting import FINE_TOLERANCE, TOLERANCE, Fit, IndexedEvents, StaticData
from skysift.methods.em.mixture import Gaussian, Model, Window
from skysift.methods.em.plan import make_plan
from skysift.methods.targets import Targets

_SUPPORT_WIDTHS = 3.5


class _Plan(NamedTuple):
    static: StaticData
    #: The models of the first initialisation and of the others, and the width of each.
    models: tuple[Model, Model]
    widths: Floats
    ra_rad: Floats
    dec_rad: Floats
    ra_mask: Bools


class FixedPositionEM(BoundEM):
    def __init__(self, settings: EM, background: Background, targets: Targets) -> None:
        plan = make_plan(settings, background, fit_position=False)
        radius = _SUPPORT_WIDTHS * math.sqrt(plan.free.max_variance)
        self.channels = targets.names
        self.needs = background.select_events_in_bands(
            targets.dec_rad - radius, targets.dec_rad + radius
        )
        super().__init__(background, plan, radius)
        models, widths = (plan.starts[0][0], plan.free), np.array([w for _, w in plan.starts])
        positions = targets.ra_rad, targets.dec_rad, _build_ra_mask(targets, radius)
        self._kernel_plan = _Plan(self.static, models, widths, *positions)

    def score(self, batch: EventBatch) -> Floats:
        return self.compute_bic(_fit_targets(self._kernel_plan, batch.ra_rad, batch.dec_rad))

    def examine(self, batch: EventBatch) -> Findings:
        return self.build_findings(self._iter_sources(batch))

    def _iter_sources(self, batch: EventBatch) -> Iterator[tuple[str, float, Mixture, Component]]:
        plan, band_rad = self._kernel_plan, self.static.max_radius_rad / 2
        events = fitting.index_events(self.static, batch.ra_rad[0], batch.dec_rad[0], band_rad)
        mixture = Mixture(events, self.plan)
        for target, score in enumerate(self.score(batch)[0].tolist()):
            source = Component.from_fit(_fit_target(plan, events, target, mixture.window))
            if source.objective > 0:
                mixture.refit(source, FINE_TOLERANCE)
            else:
                ra, dec = plan.ra_rad[target], plan.dec_rad[target]
                empty = Gaussian(0.0, 0.0, 0.0, self.plan.starts[0][1] ** 2, 1.0, 0.0, 1.0, 1.0)
                source = Component.from_fit(Fit(ra, dec, empty, plan.models[0], converged=True))
            mixture.add_density(source)
            yield self.channels[target], score, mixture, source
            mixture.remove_density(source)


def _build_ra_mask(targets: Targets, radius_rad: float) -> Bools:
    """Flag each degree of RA, 0 to 360, that may lie within `radius_rad` of a target."""
    sine = math.sin(radius_rad) / np.cos(targets.dec_rad)
    half_width = np.where(sine < 1, np.arcsin(np.minimum(sine, 1)), math.pi)
    offset = (np.radians(np.arange(361) + 0.5)[:, None] - targets.ra_rad) % math.tau
    return np.any(np.minimum(offset, math.tau - offset) < half_width + math.radians(1), axis=1)


@kernel
def _index_masked_events(plan: _Plan, ra: Floats, dec: Floats, buffer: Floats) -> IndexedEvents:
    """Index only the events that pass `ra_mask`: indexing a whole band would dominate the cost."""
    static, count = plan.static, 0
    for i in range(len(ra)):
        if plan.ra_mask[int(math.degrees(ra[i]))]:
            buffer[0, count], buffer[1, count] = ra[i], dec[i]
            buffer[2, count], buffer[3, count] = static.precision[i], static.hardness[i]
            count += 1
    precision, hardness, radius = buffer[2, :count], buffer[3, :count], static.max_radius_rad
    selected = StaticData(static.level, precision, hardness, static.event_count, radius)
    return fitting.index_events(selected, buffer[0, :count], buffer[1, :count], radius / 2)


@kernel
def _fit_target(plan: _Plan, events: IndexedEvents, target: int, window: Window) -> Fit:
    """Return the best fit at one target, over all initialisations."""
    ra, dec = plan.ra_rad[target], plan.dec_rad[target]
    best = fitting.make_initial_fit(plan.static, plan.models[0], ra, dec, plan.widths[0])
    for k, width in enumerate(plan.widths):
        start = fitting.make_initial_fit(plan.static, plan.models[min(k, 1)], ra, dec, width)
        fit = fitting.fit_gaussian(events, start, TOLERANCE, window)
        if k == 0 or fit.objective > best.objective:
            best = fit
    return best


@kernel
def _fit_targets(plan: _Plan, ra_rad: Floats, dec_rad: Floats) -> Floats:
    """Return the objective as (trials, targets): 0 where the null hypothesis fits best."""
    best, window = (
        np.empty((len(ra_rad), len(plan.ra_rad))),
        fitting.allocate_window(ra_rad.shape[1]),
    )
    buffer = np.empty((4, ra_rad.shape[1]))
    for trial in range(len(ra_rad)):
        events = _index_masked_events(plan, ra_rad[trial], dec_rad[trial], buffer)
        for target in range(len(plan.ra_rad)):
            best[trial, target] = max(_fit_target(plan, events, target, window).objective, 0.0)
    return best
