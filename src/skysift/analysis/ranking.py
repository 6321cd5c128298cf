"""The order of candidates: by counted p-value, and where that ties, by likelihood ratio."""

from collections.abc import Sequence

from skysift.methods.base import Candidate
from skysift.stats.counts import compute_li_ma_sigma

#: From this `p_post` on, a candidate is treated as a fluctuation of the background.
MAX_NOTABLE_P_POST = 0.5


def is_notable(candidate: Candidate) -> bool:
    return candidate.p_post is not None and candidate.p_post < MAX_NOTABLE_P_POST


def sort_candidates(
    candidates: Sequence[Candidate], neg_log_p_values: Sequence[float], event_count: int
) -> list[Candidate]:
    """Best first. `neg_log_p_values` come from the tail fits, and break only the remaining ties.

    Far beyond the trials, the tail fits of two channels differ by more than the evidence for
    their hypotheses does, so they cannot tell which one describes the data.
    """

    def get_sort_key(entry: tuple[Candidate, float]) -> tuple[float | None, ...]:
        candidate, neg_log_p = entry
        fit = compute_fit_statistic(candidate, event_count) if is_notable(candidate) else 0.0
        return candidate.p_post, -fit, -neg_log_p, candidate.p_pre, -candidate.score

    entries = sorted(zip(candidates, neg_log_p_values, strict=True), key=get_sort_key)
    return [candidate for candidate, _ in entries]


def compute_fit_statistic(candidate: Candidate, event_count: int) -> float:
    """2 ln of the likelihood ratio of the candidate's hypothesis to the background.

    It is 0 for a candidate that has no hypothesis about the events' directions, such as pairs.
    """
    details = candidate.details
    for name in ("ts", "bic"):
        if details.get(name) is not None:
            return float(details[name])
    if candidate.ra_deg is None or candidate.n_observed is None or candidate.n_expected is None:
        return 0.0
    sigma = details.get("li_ma_sigma")
    if sigma is None:
        sigma = compute_li_ma_sigma(candidate.n_observed, candidate.n_expected, event_count)
    return float(max(sigma, 0.0) ** 2)
