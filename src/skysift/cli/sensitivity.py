"""``skysift sensitivity``: compute each method's sensitivity and discovery potential."""

import argparse
from pathlib import Path

from skysift.cli.arguments import (
    add_executor_arguments,
    add_method_arguments,
    add_precision_arguments,
    collect_options,
    parse_count,
)
from skysift.cli.inputs import add_background_arguments, add_input_arguments, add_response_arguments
from skysift.cli.simulate import SOURCE_HELP
from skysift.errors import ConfigurationError
from skysift.simulation.detectors import DETECTORS

DEFAULT_OUT = Path("skysift-sensitivity")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser, required=False)
    add = parser.add_argument_group("study").add_argument
    add("--detector", type=str.lower, choices=DETECTORS, help="simulate this, in place of files")
    add(
        "--events",
        dest="event_count",
        type=parse_count,
        metavar="N",
        help="its number of background events",
    )
    add(
        "--inject",
        action="append",
        metavar="SOURCE",
        help=f"the source, without n= (default: a point). Shapes: {SOURCE_HELP}",
    )
    add(
        "--dec",
        action="append",
        metavar="DEG",
        help="move it to these declinations: a list, or FIRST:LAST:STEP "
        "(default: its own, or five across the field of view)",
    )
    add(
        "--fixed",
        action="store_true",
        help="search at the source alone. --at and --catalog do so for each of their points",
    )
    add("--sigma", action="append", metavar="N", help="one-sided discovery levels (default 3,5)")
    add("--upper-limits", action="store_true", help="unblind fixed points, and give their limits")
    add("--duration", action="append", metavar="DAYS", help="inject a flare of each duration")
    add("--differential", action="store_true", help="inject each decade of true energy separately")

    add = parser.add_argument_group("run").add_argument
    add(
        "--trials",
        type=parse_count,
        metavar="N",
        help="(default 1000, or 10000 at each fixed point)",
    )
    add(
        "--check-trials",
        type=parse_count,
        metavar="N",
        help="fresh trials at each crossing, 0 for none (default: a quarter of --trials)",
    )
    add_precision_arguments(add)
    add("--seed", type=int, help="(default: drawn and recorded)")
    add("--out", type=Path, default=DEFAULT_OUT, metavar="DIR", help="(default %(default)s)")
    add("--overwrite", action="store_true", help="replace another study in DIR")
    add_executor_arguments(add)
    add_background_arguments(parser)
    add_response_arguments(parser)
    add_method_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from skysift.analysis.config import build_config
    from skysift.analysis.study.config import StudyConfig
    from skysift.analysis.study.sensitivity import run_study
    from skysift.output.directory import STUDY_LAYOUT

    options = collect_options(arguments)
    directory, overwrite = options.pop("out"), options.pop("overwrite")
    event_count = options.pop("event_count", None)
    options["inject"], *other_sources = arguments.inject or [None]
    if other_sources:
        raise ConfigurationError(
            "a study takes one --inject: for several points, use catalog:file=FILE"
        )
    config = build_config(StudyConfig, options)
    STUDY_LAYOUT.check(directory, overwrite)
    dataset = config.load_dataset(event_count)
    STUDY_LAYOUT.check(directory, overwrite)  # Again, now that the inputs are known.
    study = run_study(config, dataset)
    # Printed first, so that the result is not lost if the directory cannot be written.
    print(study)
    study.save(directory, overwrite)
    print(f"\nSaved in {directory}")
