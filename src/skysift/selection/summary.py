"""A training report as text."""

from collections import defaultdict
from textwrap import fill
from typing import Any

from skysift.option_names import format_option
from skysift.selection.metrics import REFIT_BELOW_EVENTS, Measurement

#: Fewer held-out events than this cannot show a difference of a few percent.
MIN_RELIABLE_HELD_OUT = 1000


def format_classifier_summary(report: dict[str, Any]) -> str:
    passed = report["background_passed"], report["single_step_background_passed"]
    gain = report["gain"]
    lines = [
        *_format_header(report),
        f"  signal kept           {_format_percent(report['efficiency'])}",
        f"  background rejected   {_format_percent(report['rejection'], 3)}  ({passed[0]:,} pass)",
        f"  one forest, as much signal kept   {_format_percent(report['single_step_rejection'], 3)}"
        f"  ({passed[1]:,} pass)",
        "  gain over one forest  "
        + (_format_measurement(gain) if gain else "not measurable: too few background events pass"),
    ]
    if report["accuracy_by_energy"]:
        lines.append(f"Signal efficiency, by {report['energy']}:")
        lines += [
            f"  {_format_energy_range(row)}  {_format_percent(row)}"
            for row in report["accuracy_by_energy"]
        ]
    lines.append("Most important features (increase in squared error when permuted):")
    lines += [
        f"  {row['feature']:28} {row['value']:.4f} +- {row['error']:.4f}"
        for row in report["importance"][:8]
    ]
    return "\n".join(lines)


def format_selectfit_summary(report: dict[str, Any]) -> str:
    lines = [*_format_header(report), f"  {'fit':16} median error  failed  chosen  best single cut"]
    lines += [
        f"  {row['fit']:16} {row['median_deg']:8.3f} deg  {row['failed']:6.1%}  "
        f"{row['chosen']:6.1%}  {row['cut_on'] or '-'}"
        for row in report["fits"]
    ]
    lines.append(f"  {'Selectfit':16} {report['median_deg']:8.3f} deg")
    lines.append(f"  {'perfect choice':16} {report['perfect_median_deg']:8.3f} deg")
    lines.append("Efficiency at a median error: best single fit, Selectfit, and their ratio:")
    lines += [
        f"  {row['median_deg']:8.3f} deg  {row['single']:6.1%}  {row['selectfit']:6.1%}  "
        f"{_format_measurement(row)}  ({row['fit']})"
        for row in report["gains"]
    ]
    if area := report["area_ratio"]:
        lines.append(f"Effective area over {area['fit']}'s, both at {area['median_deg']:.3f} deg:")
        lines += [
            f"  {_format_energy_range(row)}  {_format_measurement(row)}" for row in area["bins"]
        ]
    lines.append(
        f"Coverage of each error class (nominal: {report['stated_coverage']:.0%} or more):"
    )
    lines += [
        f"  < {row['below_deg']:5g} deg  {_format_percent(row)}  of {row['events']:,}"
        for row in report["classes"]
    ]
    lines.append(
        f"Coverage of 1.177 x error (nominal: 50%): {_format_percent(report['within_median'])}"
    )
    if report["skipped"]:
        lines.append(f"Skipped {report['skipped']:,} events with no truth, no fit or no weight.")
    lines.append(f"Angles were read in {report['angles']}; apply writes degrees.")
    return "\n".join(lines)


def _format_header(report: dict[str, Any]) -> list[str]:
    reasons = defaultdict(list)
    for name, reason in report["left_out"].items():
        reasons[reason].append(name)
    lines = [f"Features ({len(report['features'])}): {', '.join(report['features'])}"]
    lines += [f"Excluded, {reason}: {', '.join(names)}" for reason, names in reasons.items()]
    options = f"{format_option('ignore')} and {format_option('features')}"
    lines.append(f"Check that data has every feature too; {options} change them.")
    note = f"Measurement on {report['held_out']:,} held-out events of {report['events']:,}"
    if report["events"] < REFIT_BELOW_EVENTS:
        note += ", then refitted on all"
    if report["held_out"] < MIN_RELIABLE_HELD_OUT:
        note += ". That is few, so these figures and the model are rough"
    return [fill(line, 100, subsequent_indent="  ") for line in [*lines, note + ":"]]


def _format_percent(measurement: Measurement, digits: int = 1) -> str:
    return f"{100 * measurement['value']:.{digits}f} +- {100 * measurement['error']:.{digits}f}%"


def _format_measurement(measurement: Measurement) -> str:
    return f"{measurement['value']:.2f} +- {measurement['error']:.2f}"


def _format_energy_range(row: dict[str, Any]) -> str:
    return f"{row['from']:8.2g} to {row['to']:<8.2g}"
