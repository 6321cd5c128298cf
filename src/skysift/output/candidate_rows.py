"""Candidates as table rows: ranked, formatted, and grouped by the object that they describe."""

from dataclasses import dataclass

import numpy as np

from skysift.methods.base import Candidate
from skysift.output.formatting import format_counted_p, format_p
from skysift.results.search import Result
from skysift.sky.geometry import to_galactic

EXTRAPOLATION_FOOTNOTE = "* extrapolated beyond the trials by the tail fit"
#: How many objects a short table lists, and a sky map labels.
LEADING_OBJECT_COUNT = 6
_ROUNDING_TOLERANCE = 1e-9
_CLUSTER_DETAILS = ("area_deg2", "excess", "excess_per_deg2")


@dataclass(frozen=True)
class CandidateRow:
    #: The candidate's index in `Result.candidates`, plus 1.
    rank: int
    candidate: Candidate
    trials: int

    @property
    def file_stem(self) -> str:
        return f"candidate-{self.rank}"

    @property
    def is_extrapolated(self) -> bool:
        return is_extrapolated(self.candidate.p_pre, self.trials)

    def compute_galactic_deg(self) -> dict[str, float]:
        """The position as "l_deg" and "b_deg". Empty if the candidate has none."""
        ra_deg, dec_deg = self.candidate.ra_deg, self.candidate.dec_deg
        if ra_deg is None or dec_deg is None:
            return {}
        l_deg, b_deg = np.degrees(to_galactic(*np.radians([ra_deg, dec_deg])))
        return {"l_deg": l_deg, "b_deg": b_deg}

    def format_p_pre(self) -> str:
        return format_p_pre(self.candidate.p_pre, self.trials)

    def format_cells(self) -> dict[str, str]:
        candidate, p_post = self.candidate, self.candidate.p_post
        is_integer = float(candidate.n_observed or 0).is_integer()
        return {
            "ra": _format_optional(candidate.ra_deg, ".2f"),
            "dec": _format_optional(candidate.dec_deg, "+.2f"),
            "score": _format_value(candidate.score),
            "observed": _format_optional(candidate.n_observed, ".0f" if is_integer else ".1f"),
            "expected": _format_value(candidate.n_expected),
            "p_pre": self.format_p_pre(),
            "p_post": "-" if p_post is None else format_counted_p(p_post, self.trials),
        }

    def format_summary(self) -> str:
        """The method-specific values, in one line."""
        details = self.candidate.details
        if all(details.get(name) is not None for name in _CLUSTER_DETAILS):
            area, excess, density = (_format_value(details[name]) for name in _CLUSTER_DETAILS)
            return f"area {area} deg2, excess {excess} events, {density} per deg2"
        return ", ".join(f"{name}={text}" for name, text in self.format_details().items())

    def format_details(self) -> dict[str, str]:
        """The scalar details. Lists, such as contours, appear only in result.json."""
        values = {"radius_deg": self.candidate.radius_deg, **self.candidate.details}
        return {
            name: _format_detail(name, value) if isinstance(value, float) else str(value)
            for name, value in values.items()
            if isinstance(value, str | int | float)
        }


def is_extrapolated(p_pre: float | None, trials: int) -> bool:
    """Whether `p_pre` is below 1 / (trials + 1), the smallest value that counting gives."""
    return p_pre is not None and p_pre * (trials + 1) < 1 - _ROUNDING_TOLERANCE


def format_p_pre(p_pre: float | None, trials: int) -> str:
    if p_pre is None:
        return "-"
    if is_extrapolated(p_pre, trials):
        return format_p(p_pre) + "*"
    if p_pre * (trials + 1) < 1 + _ROUNDING_TOLERANCE:
        return format_counted_p(p_pre, trials)
    return format_p(p_pre)


def list_rows(result: Result) -> list[CandidateRow]:
    return [CandidateRow(*ranked, result.trials) for ranked in enumerate(result.candidates, 1)]


def group_rows_by_object(result: Result, max_per_method: int = 1) -> list[list[CandidateRow]]:
    """For each object on the sky, in rank order, each method's best candidates."""
    groups: dict[str | int, list[CandidateRow]] = {}
    for row in list_rows(result):
        candidate = row.candidate
        # A method's candidates without a position, such as pair counts, form one group.
        key = candidate.method if candidate.ra_deg is None else candidate.group or -row.rank
        rows = groups.setdefault(key, [])
        if sum(other.candidate.method == candidate.method for other in rows) < max_per_method:
            rows.append(row)
    return list(groups.values())


def _format_detail(name: str, value: float) -> str:
    return f"{value:.5f}" if name.startswith("mjd") else _format_value(value)


def _format_value(value: float | None) -> str:
    """About three significant figures, without an exponent for large counts."""
    if value is None or abs(value) >= 999.5:
        return _format_optional(value, ".0f")
    return f"{value:.1f}" if abs(value) >= 10 and value % 1 else f"{value:.3g}"


def _format_optional(value: float | None, format_spec: str) -> str:
    return "-" if value is None else format(value, format_spec)
