"""The options and steps common to ``skysift classify`` and ``skysift selectfit``."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from skysift.errors import ConfigurationError, DataError, check_overwrite, import_extra
from skysift.input_guard import check_not_inputs
from skysift.specs import parse_numbers


def add_actions(parser: argparse.ArgumentParser, columns: str) -> argparse.ArgumentParser:
    """Add ``train`` and ``apply``, and return the parser of ``train``."""
    actions = parser.add_subparsers(dest="action", required=True)
    train = actions.add_parser("train", help="train a model on a simulation", allow_abbrev=False)
    train.add_argument("table", metavar="TABLE", help="one row for each simulated event")
    train.add_argument("--out", required=True, type=Path, metavar="MODEL", help="the file to write")
    apply = actions.add_parser("apply", help=f"copy a table, adding {columns}", allow_abbrev=False)
    apply.add_argument("model", type=Path, metavar="MODEL", help="a file written by train")
    apply.add_argument("table", metavar="TABLE", help="a table of any size")
    apply.add_argument("--out", required=True, type=Path, metavar="FILE", help="the table to write")
    for action in (train, apply):
        add_output_options(action)

    add = train.add_argument_group("columns and training").add_argument
    add_list = partial(add, action="extend", type=lambda text: text.split(","), metavar="A,B,...")
    add_list(
        "--features",
        help="the columns to learn from; * matches anything (default: every numeric column that "
        "does not look like truth, a weight, an identifier, a time or a sky coordinate)",
    )
    add_list("--ignore", help="columns not to learn from")
    add("--cut", action="append", default=[], help="use only the rows that pass, as 'nhit>10'")
    add("--weight", metavar="COLUMN", help="event weights (default: none)")
    add("--energy", metavar="COLUMN", help="the true energy (default: true_energy or mc_energy)")
    add("--reweight", metavar="FROM,TO", help="turn the signal's flux from E^-FROM into E^-TO")
    add("--trees", type=int, metavar="N", help="trees in each step (default: 150)")
    add("--seed", type=int, default=0, help="the same seed gives the same model (default: 0)")
    add("--report", type=Path, metavar="DIR", help="write report.json, training.html and figures")
    return train


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="threads (default: every core)")
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")


def run_training(
    arguments: argparse.Namespace, train: Callable[..., Any], format_summary: Callable[[Any], str]
) -> None:
    from skysift.events.tables import read_table
    from skysift.output.directory import TRAINING_LAYOUT
    from skysift.selection.columns import apply_cuts

    check_overwrite(arguments.out, arguments.overwrite)
    if arguments.report:
        TRAINING_LAYOUT.check(arguments.report, arguments.overwrite)
    names = ("features", "ignore", "weight", "energy", "trees", "seed", "workers")
    options = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if arguments.reweight:
        options["reweight"] = parse_numbers(arguments.reweight, "--reweight")
        if len(options["reweight"]) != 2 or min(options["reweight"]) < 0:
            raise ConfigurationError("--reweight takes two positive spectral indices, as 2,2.5")
    table = apply_cuts(read_table(arguments.table), arguments.cut)
    check_not_inputs(arguments.out)
    if not len(table):
        raise DataError(f"no rows of {arguments.table} are left to train on")
    import_extra("skops", "selection")
    model = train(table, **options)
    model.save(arguments.out, arguments.overwrite)
    print(format_summary(model.report))
    if arguments.report:
        from skysift.selection.figures import save_training_report

        save_training_report(model.report, arguments.report, arguments.overwrite)
    print(f"Wrote {arguments.out}" + (f" and {arguments.report}" if arguments.report else ""))


def run_application(arguments: argparse.Namespace, model_class: Any, units: dict[str, str]) -> None:
    from skysift.events.write import check_output
    from skysift.selection.stream import extend_table

    check_output(arguments.out, arguments.overwrite)
    model = model_class.load(arguments.model)
    count = extend_table(
        arguments.table,
        arguments.out,
        lambda table: model.apply(table, workers=1),
        units=units,
        overwrite=arguments.overwrite,
        workers=arguments.workers,
    )
    print(f"Wrote {count:,} rows to {arguments.out}")
