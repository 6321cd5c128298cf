"""Options that several commands share. Each one's `dest` is its Python keyword."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from skysift.cli.flags import to_flag
from skysift.methods.base import Option
from skysift.methods.registry import DEFAULT_METHODS, METHODS, collect_method_options


def add_method_arguments(parser: argparse.ArgumentParser) -> None:
    """Add --method and every method's settings."""
    group = parser.add_argument_group("methods")
    group.add_argument(
        "--method",
        dest="methods",
        action="append",
        type=str.lower,
        choices=METHODS,
        metavar="NAME",
        help=f"{', '.join(METHODS)}; repeat it to search with several jointly "
        f"(default: {' and '.join(DEFAULT_METHODS)})",
    )
    for name, (option, methods) in collect_method_options().items():
        add_setting_argument(group, name, option, f"{option.help} [{', '.join(methods)}]")


def add_setting_argument(group: Any, name: str, option: Option, help: str) -> None:
    help = help.replace("%", "%%")
    if option.metavar is None:
        group.add_argument(to_flag(name), action="store_true", default=None, help=help)
    else:
        action = "append" if option.repeats else "store"
        group.add_argument(
            to_flag(name), dest=name, action=action, metavar=option.metavar, help=help
        )


def add_executor_arguments(add: Callable[..., Any]) -> None:
    add("--workers", type=int, metavar="N", help="threads to use in all (default: every core)")
    add("--scheduler", metavar="ADDRESS", help="run the trials on this Dask cluster")


def add_precision_arguments(add: Callable[..., Any]) -> None:
    add(
        "--precision",
        metavar="FRACTION",
        help="relative error due to the finite injections (default 0.05)",
    )
    add(
        "--acceptance-error",
        metavar="FRACTION",
        help="relative systematic error on the acceptance, such as 0.15 (default 0)",
    )


def collect_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, by keyword."""
    return {
        n: value for n, value in vars(arguments).items() if value not in (None, []) and n != "run"
    }


def parse_count(text: str) -> int:
    """An integer, also written as 1e6 or 1,000,000."""
    with suppress(ValueError):
        if (number := float(text.replace(",", ""))).is_integer():
            return int(number)
    raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
