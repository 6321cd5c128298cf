"""The two-point search, bound to a background."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import log_ndtr

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.background.density import Density
from skysift.background.streams import Stream
from skysift.limits import check_limit
from skysift.methods.base import BoundMethod, Candidate, Findings
from skysift.methods.counting.candidates import LOG10_E
from skysift.methods.counting.sizes import check_pair_count, compute_mean_level, estimate_pair_count
from skysift.methods.counting.thresholds import Thresholds
from skysift.methods.twopoint import TwoPoint
from skysift.methods.twopoint.pairs import count_pairs, plan_pairs
from skysift.option_names import format_option

DEFAULT_ANGLES_DEG = (
    *(0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 5),
    *(6, 8, 10, 12, 15, 20, 25, 30, 35, 40, 45),
)
#: By default, angles that hold more pairs than this are left out.
MAX_DEFAULT_PAIRS = 1e9
MAX_CHANNELS = 20_000
# The expectation is a mean over pseudo-experiments that total about this many events.
_EXPECTATION_EVENTS, _MIN_TRIALS, _MAX_TRIALS = 100_000, 16, 400


class TwoPointSearch(BoundMethod):
    """One channel for each energy threshold and angle."""

    def __init__(self, twopoint: TwoPoint, background: Background) -> None:
        thresholds = Thresholds(background, twopoint.energy_threshold)
        self._name, self._thresholds, self.needs = twopoint.name, thresholds, thresholds.order
        density = thresholds.get_density(0)
        self._angles_deg = twopoint.radius or _choose_angles_deg(density)
        self._hypotheses = list(product(range(len(thresholds)), self._angles_deg))
        check_limit("channels (angles x thresholds)", len(self._hypotheses), MAX_CHANNELS)
        angles_rad = np.radians(self._angles_deg)
        check_pair_count(density, angles_rad[-1])
        self.channels = [thresholds.format_channel(*item) for item in self._hypotheses]
        per_event = compute_mean_level(density) / density.total
        self._plans = [plan_pairs(angles_rad, n, n * per_event) for n in thresholds.totals.tolist()]

        trial_count = int(np.clip(_EXPECTATION_EVENTS // density.total, _MIN_TRIALS, _MAX_TRIALS))
        batches = np.array_split(np.arange(trial_count), _MIN_TRIALS)
        drawn = (background.draw(0, chunk, self.needs, Stream.EXPECTATION) for chunk in batches)
        pairs = np.concatenate([self._count_pairs(batch) for batch in drawn])
        self._expected = np.maximum(pairs.mean(axis=0), 0.5 / trial_count)
        self._scatter = pairs.std(axis=0, ddof=1)
        self._variance = np.maximum(self._scatter**2, self._expected)
        events = np.repeat(thresholds.totals, len(self._angles_deg))
        self._skew = 1 + 3 * self._expected / np.maximum(events, 1)
        self._notes = [f"Expected pairs are the mean of {trial_count} pseudo-experiments."]
        if twopoint.radius is None and self._angles_deg != DEFAULT_ANGLES_DEG:
            self._notes.append(
                f"With so many events the angles stop at {self._angles_deg[-1]:g} deg. "
                f"{format_option('radius')} sets others."
            )

    def _count_pairs(self, batch: EventBatch) -> Ints:
        return np.hstack([count_pairs(batch.ra_rad, batch.dec_rad, plan) for plan in self._plans])

    def score(self, batch: EventBatch) -> Floats:
        return self._compute_scores(self._count_pairs(batch))

    def _compute_scores(self, pairs: Ints) -> Floats:
        # An extra event in a cluster adds many pairs, so the tail is heavier than Poisson. As in
        # Bernstein's inequality, the variance therefore grows with the excess.
        excess = pairs - self._expected
        sigma = excess / np.sqrt(self._variance + self._skew * np.maximum(excess, 0))
        return -log_ndtr(-sigma) * LOG10_E

    def examine(self, batch: EventBatch) -> Findings:
        pairs = self._count_pairs(batch)
        scores, energies = self._compute_scores(pairs)[0], self._thresholds.energies
        candidates = [
            Candidate(
                self._name,
                self.channels[i],
                float(scores[i]),
                n_observed=int(pairs[0, i]),
                n_expected=float(self._expected[i]),
                radius_deg=float(angle),
                details={} if self.needs is None else {"energy_threshold": energies[threshold]},
            )
            for i, (threshold, angle) in enumerate(self._hypotheses)
        ]
        threshold = self._hypotheses[scores.argmax()][0]
        angle_count = len(self._angles_deg)
        selection = slice(threshold * angle_count, (threshold + 1) * angle_count)
        curve = {
            "angle_deg": np.array(self._angles_deg, float),
            "pairs": pairs[0, selection].astype(float),
            "expected": self._expected[selection],
            "scatter": self._scatter[selection],
            "score": scores[selection],
        }
        notes = list(self._notes)
        if len(self._thresholds) > 1:
            notes.append(f"The curve is that of {self._thresholds.format_channel(threshold)}.")
        return Findings(sorted(candidates, key=lambda item: -item.score), curve=curve, notes=notes)


def _choose_angles_deg(density: Density) -> Sequence[float]:
    pairs = estimate_pair_count(density, np.radians(DEFAULT_ANGLES_DEG))
    return DEFAULT_ANGLES_DEG[: max(int((pairs <= MAX_DEFAULT_PAIRS).sum()), 1)]
