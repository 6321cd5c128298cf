"""The base class of the all-sky and fixed-position EM searches."""

import math
from collections.abc import Iterable

import numpy as np

from skysift.arrays import Floats
from skysift.background.background import Background
from skysift.methods.base import BoundMethod, Candidate, Findings
from skysift.methods.em import EM
from skysift.methods.em.components import Component, Mixture
from skysift.methods.em.fitting import StaticData
from skysift.methods.em.plan import Plan
from skysift.methods.em.summary import build_source_map, compute_memberships, summarize_source


class BoundEM(BoundMethod):
    def __init__(self, background: Background, plan: Plan, max_radius_rad: float) -> None:
        self.plan, self.density = plan, background.density()
        selection = slice(None) if self.needs is None else self.needs
        precision, hardness = plan.precision[selection], plan.hardness[selection]
        event_count = float(len(background.events))
        self.static = StaticData(
            self.density.level, precision, hardness, event_count, max_radius_rad
        )

    def compute_bic(self, objective: Floats) -> Floats:
        return 2 * objective - self.plan.bic_penalty

    def build_findings(self, sources: Iterable[tuple[str, float, Mixture, Component]]) -> Findings:
        """Summarise (channel, score, mixture, source) entries. Each source must be active."""
        candidates, components = [], []
        membership = np.zeros(self.density.total)
        source_number = np.zeros(self.density.total, np.int32)
        for number, (channel, score, mixture, source) in enumerate(sources, 1):
            radius, observed, details = summarize_source(mixture, source)
            ra, dec = source.fit.ra_rad, source.fit.dec_rad
            expected = float(self.density.count_in_caps(ra, dec, math.radians(radius)))
            aperture = math.degrees(ra), math.degrees(dec), observed, expected, radius
            details = {"source": number, **details}
            candidates.append(Candidate(EM.name, channel, score, *aperture, details))
            components += [source, *source.wings]
            indices, probability = compute_memberships(mixture, source)
            event_indices = mixture.events.cells.order[indices]
            event_indices = event_indices if self.needs is None else self.needs[event_indices]
            is_higher = probability > membership[event_indices]
            membership[event_indices[is_higher]] = probability[is_higher]
            source_number[event_indices[is_higher]] = number
        return Findings(
            candidates,
            maps={"source_events": build_source_map(components)},
            event_columns={"membership": membership, "source": source_number},
            notes=self.plan.notes,
        )
