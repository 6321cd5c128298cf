"""skysift inspect: what is read from input files, and how events would be scrambled."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from skysift.cli.arguments import add_setting_argument, collect_options
from skysift.cli.inputs import add_background_arguments, add_input_arguments, add_response_arguments
from skysift.errors import ConfigurationError, UserError
from skysift.methods.catalog_settings import CATALOG_SETTINGS
from skysift.methods.registry import collect_method_options

if TYPE_CHECKING:
    from skysift.analysis.inspection import FileSummary
    from skysift.events.table import Events

_INSTRUMENT_KEYWORDS = ("response", "effective_area", "livetime")
# A longer list of events is not read again to see whether it is a catalogue.
_MAX_CATALOG_ROWS = 20_000


def add_arguments(parser: ArgumentParser) -> None:
    add_input_arguments(parser, required=False)
    add_background_arguments(parser)
    add_response_arguments(parser)
    group = parser.add_argument_group("catalogue")
    group.add_argument("--catalog", metavar="FILE", help="describe a table of sources")
    options = collect_method_options()
    for keyword in CATALOG_SETTINGS:
        add_setting_argument(group, keyword, options[keyword][0], options[keyword][0].help)
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def run(arguments: Namespace) -> None:
    from skysift.analysis.inspection import (
        detect_kind,
        find_catalogs,
        summarize_catalog,
        summarize_file,
    )

    options = dict(vars(arguments))
    inputs = [(kind, name) for kind in _INSTRUMENT_KEYWORDS for name in options.pop(kind) or ()]
    if arguments.background_map:
        inputs.append(("map", arguments.background_map))
    if not (inputs or arguments.events or arguments.catalog):
        raise ConfigurationError("give a file to inspect (see skysift inspect --help)")
    catalogs: list[FileSummary] = []
    try:
        summary = _inspect_events(options)
    except UserError as error:
        kinds = {name: detect_kind(name) for name in arguments.events}
        inputs += [(kind, name) for name, kind in kinds.items() if kind]
        if any(kinds.values()):
            summary = _inspect_events(options | {"events": [n for n in kinds if not kinds[n]]})
        elif _has_one_bare_file(arguments) and (catalogs := list(find_catalogs(kinds))):
            summary = {}
            catalogs[0].notes.append(f"It cannot be read as events: {error}")
        else:
            raise
    files = [summarize_file(kind, name, arguments.map_frame) for kind, name in inputs] + catalogs
    if arguments.catalog:
        settings = {name: options[name] for name in CATALOG_SETTINGS if options[name]}
        pairs = (pair.partition("=")[::2] for pair in settings.pop("catalog_columns", ()))
        files.append(summarize_catalog(arguments.catalog, catalog_columns=dict(pairs), **settings))
    elif 0 < summary.get("events", 0) <= _MAX_CATALOG_ROWS:
        files += find_catalogs(arguments.events)
    if arguments.json:
        print(json.dumps(summary | {"files": list(map(asdict, files))}, indent=2))
    else:
        sections = [_format_summary(summary)] if summary else []
        print(*sections, *map(_format_file, files), sep="\n\n")


def _has_one_bare_file(arguments: Namespace) -> bool:
    """Whether no option implies that the file holds events."""
    names = {name for name, value in collect_options(arguments).items() if value}
    return len(arguments.events) == 1 and names <= {"events", "json"}


def _inspect_events(options: dict[str, Any]) -> dict[str, Any]:
    from skysift.analysis.config import InputConfig, build_config
    from skysift.background.choose import make_background

    if not options["events"]:
        return {}
    dataset = build_config(InputConfig, options).load_dataset()
    summary = _summarize_events(dataset.events)
    try:
        background = make_background(dataset)
        summary.update(background=background.describe(), background_refused=None)
    except UserError as refusal:
        summary.update(background=[], background_refused=str(refusal))
    return summary


def _summarize_events(events: Events) -> dict[str, Any]:
    samples = []
    for index, sample in enumerate(events.samples):
        part = events.take(events.sample == index) if len(events.samples) > 1 else events
        measured = ("ra_deg", "dec_deg", "mjd", "energy", "error_deg") if len(part) else ()
        ranges = {
            name: [float(getattr(part, name).min()), float(getattr(part, name).max())]
            for name in measured
            if part.has(name)
        }
        samples.append({**vars(sample), "events": len(part), "ranges": ranges})
    return {
        "events": len(events),
        "dec_min_deg": float(events.dec_deg.min()),
        "dec_max_deg": float(events.dec_deg.max()),
        "ra_mean_deg": float(events.ra_deg.mean()),
        "samples": samples,
        "cuts": list(events.cuts),
        "allowed": events.allowed.describe() if events.allowed else None,
    }


def _format_file(file: FileSummary) -> str:
    lines = [f"{file.name}: {file.kind}"]
    for heading, items in ("Read", file.read), ("Contents", file.values):
        lines += [f"  {heading}"] * bool(items)
        lines += [f"    {name:<18} {_format_value(value)}" for name, value in items.items()]
    return "\n".join([*lines, *(f"  {note}" for note in file.notes)])


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return " to ".join(map(_format_value, value))
    return value if isinstance(value, str) else f"{value:.8g}"


def _format_summary(summary: dict[str, Any]) -> str:
    lines = []
    for sample in summary["samples"]:
        lines.append(f"{sample['name']}: {sample['events']:,} events, {sample['frame']}")
        lines.append("  Read")
        lines += [f"    {field:<10} {column}" for field, column in sample["columns"].items()]
        lines.append("  Ranges")
        for name, (low, high) in sample["ranges"].items():
            unit = sample["energy_unit"] if name == "energy" else None
            digits = 10 if name == "mjd" else 6
            lines.append(
                f"    {name:<10} {low:.{digits}g} to {high:.{digits}g} {unit or ''}".rstrip()
            )
        lines.append("")
    if len(summary["samples"]) > 1:
        lines.append(f"In all: {summary['events']:,} events")
    if summary["cuts"]:
        lines.append(f"Cuts: {'; '.join(summary['cuts'])}")
    if summary["allowed"]:
        lines.append(f"Data and trials are confined to: {summary['allowed']}")
    if summary["background_refused"]:
        lines.append(f"A search would be refused: {summary['background_refused']}")
    else:
        lines += ["Background", *(f"  {sentence}" for sentence in summary["background"])]
    return "\n".join(lines)
