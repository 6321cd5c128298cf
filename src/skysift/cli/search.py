"""``skysift search``: search event files for excesses."""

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
from skysift.errors import ConfigurationError

DEFAULT_OUT = Path("skysift-result")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser, required=False)
    # No option has a default here, so that only given options override --config.
    add = parser.add_argument_group("run").add_argument
    add(
        "--trials",
        type=parse_count,
        metavar="N",
        help="background-only pseudo-experiments (default 1000)",
    )
    add("--seed", type=int, help="(default: that of the run being resumed, or drawn and recorded)")
    add("--out", type=Path, metavar="DIR", help=f"where the result goes (default {DEFAULT_OUT})")
    add("--overwrite", action="store_true", default=None, help="replace another result in DIR")
    add("--config", type=Path, metavar="FILE", help="read options from an analysis.toml")
    add(
        "--blind",
        action=argparse.BooleanOptionalAction,
        help="search a scramble of the events, and write nothing of their true directions",
    )
    add_executor_arguments(add)
    add("--shard", metavar="I/N", help="run one part of the trials, for skysift merge")
    add(
        "--deep-tail",
        nargs="?",
        type=int,
        const=True,
        metavar="REPEATS",
        help="measure a very small p by multilevel splitting (default 10 repeats)",
    )
    add = parser.add_argument_group("sources of --catalog or --at").add_argument
    add(
        "--population",
        action=argparse.BooleanOptionalAction,
        help="add the binomial test over their p-values",
    )
    add(
        "--upper-limits",
        action=argparse.BooleanOptionalAction,
        help="write sources.ecsv and sources.tex, with each one's 90%% upper limit",
    )
    add(
        "--inject",
        metavar="SOURCE",
        help="the shape and spectrum that limits assume (default point:index=2)",
    )
    add_precision_arguments(add)
    add_background_arguments(parser)
    add_response_arguments(parser)
    add_method_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from skysift.analysis.config import SearchConfig, build_config
    from skysift.analysis.config_file import read_config
    from skysift.analysis.search import run_search
    from skysift.output.terminal import print_result

    options = collect_options(arguments)
    if config_path := options.pop("config", None):
        options = read_config(config_path, options)
    config = build_config(SearchConfig, {"out": DEFAULT_OUT} | options)
    if not config.events:
        raise ConfigurationError("name the event files to search (see skysift search --help)")
    result = run_search(config)
    if config.shard:
        print(
            f"Shard {config.shard}: {result.trials:,} trials are in {config.out}, "
            "for skysift merge."
        )
    else:
        print_result(result)
        print(f"\nSaved in {config.out}")
