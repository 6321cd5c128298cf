"""Excesses that a bright source causes elsewhere on the sky, through a time shuffle.

A source is seen during part of the sidereal day only. A shuffle gives its events' times to
background events, so the trials have too few events at the opposite right ascensions. If the source
has a fraction f of the events, the expected count anywhere is at least 1 - f of the true one.
"""

from collections.abc import Sequence
from dataclasses import replace

from skysift.analysis.grouping import SEPARATE_SOURCE_NEG_LOG_P
from skysift.analysis.ranking import is_notable
from skysift.methods.base import Candidate
from skysift.stats.counts import compute_poisson_neg_log_p


def demote_induced_excesses(
    candidates: Sequence[Candidate], event_count: int, trial_count: int
) -> list[Candidate]:
    """Give p-values of 1 and the last ranks to candidates that a brighter object may have caused.

    `candidates` are grouped, and sorted best first.
    """
    excess_by_group: dict[int, float] = {}
    retained, induced = [], []
    for candidate in candidates:
        group, observed, expected = candidate.group, candidate.n_observed, candidate.n_expected
        if (
            not (group and observed and expected and is_notable(candidate))
            or candidate.ra_deg is None
        ):
            retained.append(candidate)
            continue
        brighter = (excess for other, excess in excess_by_group.items() if other < group)
        if _is_induced(observed, expected, max(brighter, default=0.0) / event_count):
            details = {**candidate.details, "explained_by_brighter_source": True}
            induced.append(replace(candidate, p_pre=1.0, p_post=1.0, details=details))
            continue
        retained.append(candidate)
        if candidate.p_post == 1 / (trial_count + 1):
            excess_by_group[group] = max(excess_by_group.get(group, 0.0), observed - expected)
    return retained + induced


def _is_induced(observed: float, expected: float, source_fraction: float) -> bool:
    """Whether the largest possible bias accounts for most of the excess, and the rest is noise."""
    nominal = compute_poisson_neg_log_p(float(observed), float(expected))
    corrected = compute_poisson_neg_log_p(float(observed), expected / (1 - source_fraction))
    return corrected < min(nominal / 2, SEPARATE_SOURCE_NEG_LOG_P)
