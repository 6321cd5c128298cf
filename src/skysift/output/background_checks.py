"""Goodness of fit of the background: histograms of the events in RA, declination and time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from skysift.arrays import Floats
from skysift.output.formatting import format_p
from skysift.results.search import Result

_P_THRESHOLD = 1e-3
_MIN_EXPECTED_PER_BIN = 5
_MIN_EVENTS_BY_BIN_COUNT = {36: 1800, 18: 360, 12: 120, 6: 0}
_FAILURE_CAUSES = "A strong source does this. So does a wrong {}, which invalidates the p-values."


@dataclass(frozen=True)
class BackgroundCheck:
    """A histogram of the events, with the background's expectation where that is known."""

    name: str
    title: str
    observed: Floats
    edges: Floats
    expected: Floats | None
    explanation: str
    #: False where the background reproduces the histogram by construction.
    is_test: bool = True

    @cached_property
    def pearson_test(self) -> tuple[float, int, float] | None:
        """Chi-squared, degrees of freedom and p-value."""
        if self.expected is None or not self.is_test:
            return None
        is_used = self.expected >= _MIN_EXPECTED_PER_BIN
        observed, expected = self.observed[is_used], self.expected[is_used]
        chi2, dof = float(((observed - expected) ** 2 / expected).sum()), len(expected) - 1
        return (chi2, dof, float(chdtrc(dof, chi2))) if dof > 0 else None

    @property
    def has_failed(self) -> bool:
        return self.pearson_test is not None and self.pearson_test[2] < _P_THRESHOLD

    def describe(self) -> str:
        if self.pearson_test is None:
            return self.explanation
        chi2, dof, p = self.pearson_test
        statistic = f"chi-squared {chi2:.1f} for {dof} degrees of freedom"
        if not self.has_failed:
            return f"The events agree with the background ({statistic}, p = {format_p(p)})."
        return (
            f"The events depart from the background in {self.title.lower()} "
            f"({statistic}, p < {_P_THRESHOLD}). {self.explanation}"
        )


def check_background(result: Result) -> list[BackgroundCheck]:
    events = result.events
    bin_count = next(n for n, minimum in _MIN_EVENTS_BY_BIN_COUNT.items() if len(events) >= minimum)
    checks = [_check_ra(result, bin_count), _check_declination(result, bin_count)]
    if events.mjd is not None and (times := events.mjd[np.isfinite(events.mjd)]).size:
        explanation = (
            "Gaps and rate changes are harmless when times are shuffled. Otherwise the background "
            "must describe the exposure that they cause in RA."
        )
        histogram = np.histogram(times, 2 * bin_count)
        checks.append(BackgroundCheck("time", "Time", *histogram, None, explanation))
    return checks


def list_background_warnings(result: Result) -> list[str]:
    return [check.describe() for check in check_background(result) if check.has_failed]


def compute_row_edges(row_count: int) -> Floats:
    """sin(declination) at the edges of the rows of `Result.expectation`."""
    return np.sin(np.linspace(-np.pi / 2, np.pi / 2, row_count + 1))


def _check_ra(result: Result, bin_count: int) -> BackgroundCheck:
    observed, edges = np.histogram(result.events.ra_deg % 360, bin_count, (0, 360))
    table = result.expectation
    counts = np.full(1, len(result.events)) if table is None else table.sum(axis=0)
    expected = _rebin_counts(counts, np.linspace(0, 360, len(counts) + 1), edges)
    explanation = _FAILURE_CAUSES.format("exposure")
    return BackgroundCheck("ra", "Right ascension", observed, edges, expected, explanation)


def _check_declination(result: Result, bin_count: int) -> BackgroundCheck:
    observed, edges = np.histogram(np.sin(np.radians(result.events.dec_deg)), bin_count, (-1, 1))
    expected = None
    if (table := result.expectation) is not None:
        expected = _rebin_counts(table.sum(axis=1), compute_row_edges(len(table)), edges)
    explanation = "Scrambling keeps each event's declination, so trials share this distribution."
    if is_test := result.model is not None and expected is not None:
        explanation = _FAILURE_CAUSES.format("model")
    return BackgroundCheck("dec", "Declination", observed, edges, expected, explanation, is_test)


def _rebin_counts(counts: Floats, edges: Floats, new_edges: Floats) -> Floats:
    return np.diff(np.interp(new_edges, edges, np.r_[0, np.cumsum(counts)]))
