"""A toy all-sky method whose tail is known exactly: the maximum count in equal bins of RA."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skysift.background.choose import make_background
from skysift.events.table import Events
from skysift.methods.base import BoundMethod, Candidate, Findings, Method
from skysift.trials.scorer import Scorer

WEDGES = 50


@dataclass(frozen=True)
class Wedges(Method):
    name: ClassVar[str] = "wedges"

    def bind(self, background):
        return BoundWedges()


class BoundWedges(BoundMethod):
    channels = ("fullest",)

    def score(self, batch):
        wedge = (batch.ra_rad * (WEDGES / (2 * np.pi))).astype(int)
        wedge += WEDGES * np.arange(len(batch))[:, None]
        counts = np.bincount(wedge.ravel(), minlength=WEDGES * len(batch))
        return counts.reshape(-1, WEDGES).max(axis=1, keepdims=True).astype(float)

    def examine(self, batch):
        return Findings([Candidate("wedges", "fullest", self.score(batch)[0, 0])])


def make_wedge_scorer(event_count):
    rng = np.random.default_rng(0)
    events = Events(rng.uniform(0, 360, event_count), rng.uniform(-60, 60, event_count))
    return Scorer(make_background(events), [Wedges()])


def compute_exact_p(events, count):
    """P(some wedge has `count` events or more): Poisson counts, given their sum."""
    mean = events / WEDGES
    poisson_pmf = np.array([math.exp(-mean) * mean**k / math.factorial(k) for k in range(count)])
    total = np.ones(1)
    for _ in range(WEDGES):
        total = np.convolve(total, poisson_pmf)
    return 1 - total[events] / math.exp(
        events * math.log(events) - events - math.lgamma(events + 1)
    )
