"""The text of a fit, shared by the terminal, the report and the tables' headers."""

import math

from skysift.output.study_text import TextTable
from skysift.output.terminal import join_blocks, wrap_text
from skysift.response.effective_area import FLUX_UNIT
from skysift.results.fit import FitResult, Parameter


def format_fit(fit: FitResult) -> str:
    return join_blocks(
        wrap_text(list_caveats(fit)),
        wrap_text([format_answer(fit)]),
        *(table.format_lines() for table in build_tables(fit)),
        wrap_text(describe_fit(fit)),
        wrap_text(f"Note: {note}" for note in fit.notes),
    )


def list_caveats(fit: FitResult) -> list[str]:
    """The statements that every output must carry."""
    caveats = [f"THE FIT IS NOT VALID. {' '.join(fit.problems)}"] if fit.problems else []
    if fit.background_model:
        caveats.append(f"These values assume this model: {fit.background_model}")
    return caveats


def format_answer(fit: FitResult) -> str:
    def format_estimate(parameter: Parameter) -> str:
        if fit.is_upper_limit:
            return f"{parameter.upper_90:.3g}"
        value, low, high = parameter.value, parameter.lower_68, parameter.upper_68
        return f"{format_value(value, parameter)} (+{high - value:.2g}, -{value - low:.2g})"

    text = f"{format_estimate(fit.parameters['n_signal'])} signal events"
    if flux := fit.parameters.get("flux"):
        text += f", a flux of {format_estimate(flux)} at {fit.pivot_energy_gev:g} GeV"
        text += f", in {FLUX_UNIT}"
    kind = "The 90% upper limit" if fit.is_upper_limit else "The best fit, with 68% intervals,"
    return f"TS = {fit.ts:.2f}. {kind} is {text}."


def build_tables(fit: FitResult) -> list[TextTable]:
    rows = []
    for name, p in fit.parameters.items():
        value, *bounds = (
            format_value(x, p) for x in (p.value, p.lower_68, p.upper_68, p.lower_90, p.upper_90)
        )
        intervals = ["fixed", ""] if p.fixed else [" to ".join(bounds[:2]), " to ".join(bounds[2:])]
        rows.append([name + f" ({p.unit})" * (p.unit in ("deg", "GeV")), value, *intervals])
    tables = [TextTable("Parameters", ["name", "best fit", "68% interval", "90% interval"], rows)]
    point_rows = [
        [
            f"{point.min_energy_gev:.0e} to {point.max_energy_gev:.0e}",
            f"{point.ts:.1f}",
            f"< {point.flux_upper_90:.2g}" if point.is_upper_limit else f"{point.flux:.2g}",
            f"{point.flux_lower_68:.2g} to {point.flux_upper_68:.2g}" * (not point.is_upper_limit),
        ]
        for point in fit.flux_points
    ]
    if point_rows:
        headings = ["true energy (GeV)", "TS", "flux or 90% limit", "68% interval"]
        tables.append(TextTable("Flux at the centre of each decade", headings, point_rows))
    return tables


def format_value(value: float, parameter: Parameter) -> str:
    """With at least three digits, and two of the 68% interval's width."""
    width = parameter.upper_68 - parameter.lower_68
    digits = math.ceil(math.log10(abs(value) / width)) + 2 if width and value else 7
    return f"{value:.{min(max(digits, 3), 7)}g}"


def describe_fit(fit: FitResult) -> list[str]:
    settings = fit.provenance["settings"]
    method = "Intervals are from the profile likelihood, with Wilks' theorem."
    if fit.interval_method == "feldman-cousins":
        method = (
            f"The intervals of the signal events and the flux are Feldman-Cousins intervals, from "
            f"{settings['trials']:,} pseudo-experiments at each strength (seed {settings['seed']})."
        )
    lines = [f"{method} TS is no significance: a search gives the p-value."]
    if fit.energy_range_gev:
        low, high = fit.energy_range_gev
        lines.append(f"The central 90% of the sensitivity is from {low:.2g} to {high:.2g} GeV.")
    return [*lines, " ".join([f"{fit.event_count:,} events.", *fit.background])]
