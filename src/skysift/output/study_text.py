"""The text and tables of a sensitivity study, shared by the terminal and the report."""

import math
from dataclasses import dataclass

from skysift.output.formatting import format_counted_p, replace_control_characters
from skysift.output.terminal import join_blocks, wrap_text
from skysift.results.study import UPPER_LIMIT, Crossing, Study


@dataclass(frozen=True)
class TextTable:
    title: str
    headings: list[str]
    rows: list[list[str]]

    def format_lines(self) -> list[str]:
        rows = [self.headings, *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)) for row in rows]
        heading, *body = (replace_control_characters(line).rstrip() for line in lines)
        return [self.title, heading, "-" * len(lines[0]), *body]


def format_study(study: Study) -> str:
    return join_blocks(
        wrap_text([*list_caveats(study), format_introduction(study)]),
        *(table.format_lines() for table in build_tables(study)),
        wrap_text(format_legend(study)),
        wrap_text([" ".join(study.description), *study.notes]),
    )


def list_caveats(study: Study) -> list[str]:
    return [f"These values assume this model: {study.model}"] if study.model else []


def format_introduction(study: Study) -> str:
    moved = ", moved to each position," if len(study.list_values("place")) > 1 else ""
    if study.is_differential:
        moved = ", at each position and in each decade of true energy,"
    if len(study.list_values("duration_days")) > 1:
        moved = ", at each position and with each duration,"
    scope = "at its centre only" if study.fixed else "with the full trials factor"
    return (
        f"The source {study.source}{moved} is searched for {scope} among {study.events:,} events "
        f"({study.trials:,} background trials, seed {study.seed})."
    )


def build_tables(study: Study) -> list[TextTable]:
    """The table of signal event counts, and that of fluxes if there are any."""
    headings = ["position", "method", *study.list_values("goal")]
    groups: dict[tuple[str, str], list[Crossing]] = {}
    for crossing in study.crossings:
        groups.setdefault((crossing.place, crossing.method), []).append(crossing)
    count_rows, flux_rows = [], []
    for key, group in groups.items():
        p = group[-1].p_observed
        p_cells = [] if p is None else [format_counted_p(p, study.trials)]
        count_rows.append([*key, *map(_format_event_count, group), *p_cells])
        flux_rows.append([*key, *map(_format_flux, group)])
    count_headings = headings + ["p"] * (UPPER_LIMIT in headings)
    tables = [TextTable("Mean number of detected signal events", count_headings, count_rows)]
    if any(crossing.flux for crossing in study.crossings):
        title = "Flux dN/dE at 1 TeV, in 1 / (GeV cm2 s)"
        if study.is_differential:
            title = "Flux E^2 dN/dE at the centre of each decade, in GeV / (cm2 s)"
        tables.append(TextTable(title, headings, flux_rows))
    return tables


def format_legend(study: Study) -> list[str]:
    crossings = study.crossings
    lines = [
        "At the sensitivity, 90% of pseudo-experiments exceed the background median. At N sigma "
        "(the discovery potential, one-sided), half of them reach that significance. Errors are "
        "Monte Carlo."
    ]
    if UPPER_LIMIT in study.list_values("goal"):
        lines.append(
            "Upper limits are 90% Neyman limits, never below the sensitivity. p is the data's "
            "pre-trial p-value at that position."
        )
    if any(crossing.extrapolated and crossing.events for crossing in crossings):
        lines.append(
            "* The threshold is extrapolated from the trials' tail: run more trials to check it."
        )
    if any(crossing.events is None for crossing in crossings):
        lines.append(
            "- Not reached: the source would need over a quarter as many events as the sample, "
            "or the trials are too few to set the threshold."
        )
    if checked := [c for c in crossings if c.fresh_events or c.uses_fresh]:
        confirmed_count = sum(not crossing.uses_fresh for crossing in checked)
        lines.append(
            "Fresh trials, with the source in the sample, confirmed the reused ones at "
            f"{confirmed_count} of {len(checked)} crossings checked."
        )
        if confirmed_count < len(checked):
            lines.append("! They disagreed here, so the value comes from fresh trials.")
    return lines


def _format_event_count(crossing: Crossing) -> str:
    if crossing.events is None:
        return "-"
    decimals = max(2 - math.floor(math.log10(max(crossing.events, 1))), 0)
    error = "?" if crossing.error is None else f"{crossing.error:.{decimals}f}"
    return f"{crossing.events:.{decimals}f} +- {error}{_format_markers(crossing)}"


def _format_flux(crossing: Crossing) -> str:
    flux = crossing.energy_flux or crossing.flux
    return f"{flux:.2e}{_format_markers(crossing)}" if flux else "-"


def _format_markers(crossing: Crossing) -> str:
    return "*" * crossing.extrapolated + "!" * crossing.uses_fresh
