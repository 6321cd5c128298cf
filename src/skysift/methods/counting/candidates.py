"""Select and describe candidates among the counting windows of one dataset."""

import math
from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import inlined, kernel
from skysift.methods.base import Candidate
from skysift.sky.cells import to_vectors
from skysift.stats import counts
from skysift.stats.sigma import MIN_P

#: Converts the kernels' -ln p to the test statistic, -log10 p.
LOG10_E = 1 / math.log(10)
_MIN_CANDIDATES, _MAX_CANDIDATES = 10, 1000


class Windows(NamedTuple):
    """The -ln p, position, size and counts of each window of one dataset."""

    neg_log_p: Floats
    ra_rad: Floats
    dec_rad: Floats
    radius_rad: Floats
    observed: Floats
    expected: Floats

    def build_candidate(
        self, i: int, method: str, channel: str, total: int, energy: float | None, offset: int = 0
    ) -> Candidate:
        """Describe window `i`, which holds `offset` of `total` events by construction."""
        observed, expected = int(self.observed[i]), float(self.expected[i])
        sigma = float(counts.compute_li_ma_sigma(observed - offset, expected, total - offset))
        details = {"binomial_p": max(math.exp(-self.neg_log_p[i]), MIN_P), "li_ma_sigma": sigma}
        return Candidate(
            method,
            channel,
            score=float(self.neg_log_p[i] * LOG10_E),
            ra_deg=round(math.degrees(self.ra_rad[i]), 9) % 360,
            dec_deg=round(math.degrees(self.dec_rad[i]), 9),
            n_observed=observed,
            n_expected=expected,
            radius_deg=round(math.degrees(self.radius_rad[i]), 9),
            details=details if energy is None else {"energy_threshold": energy, **details},
        )

    def find_peaks(self, radius_factor: float = 1.0) -> Ints:
        """Return the best windows that are disjoint at `radius_factor` radii, best first.

        Beyond `_MIN_CANDIDATES`, only windows whose p is below 1 / (number of windows).
        """
        order = np.argsort(-self.neg_log_p, kind="stable")
        order = order[: max(np.count_nonzero(self.neg_log_p), 1)]
        passing = np.count_nonzero(self.neg_log_p > math.log(len(self.neg_log_p)))
        ra, dec, radius = self.ra_rad[order], self.dec_rad[order], self.radius_rad[order]
        return order[_select_disjoint(*to_vectors(ra, dec), radius_factor * radius, passing)]


@inlined
def update_max(best: float, bound: float, n: int, mean: float, total: float) -> tuple[float, float]:
    """Return the running maximum of -ln p after count `n`, and its deviance `bound` for pruning."""
    if counts.can_exceed_deviance(n, mean, total, bound):
        best = max(best, counts.compute_binomial_neg_log_p(float(n), mean, total))
        bound = counts.compute_deviance_threshold(best)
    return best, bound


@kernel
def _select_disjoint(x: Floats, y: Floats, z: Floats, radius: Floats, passing: int) -> Ints:
    kept, count = np.empty(_MAX_CANDIDATES, np.int64), 0
    cos, sin = np.cos(radius), np.sin(radius)
    for i in range(len(x)):
        if count == _MAX_CANDIDATES or (count >= _MIN_CANDIDATES and i >= passing):
            break
        for k in kept[:count]:
            cosine = x[i] * x[k] + y[i] * y[k] + z[i] * z[k]
            if radius[i] + radius[k] >= math.pi or cosine > cos[i] * cos[k] - sin[i] * sin[k]:
                break
        else:
            kept[count] = i
            count += 1
    return kept[:count]
