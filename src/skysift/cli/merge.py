"""``skysift merge``: join the shards of a search."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "directories",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="the --out directories of the shards",
    )
    add("--out", required=True, type=Path, metavar="DIR", help="the output directory")
    add("--overwrite", action="store_true", help="replace another result in DIR")


def run(arguments: argparse.Namespace) -> None:
    from skysift.analysis.merge import merge
    from skysift.output.terminal import print_result

    print_result(merge(arguments.directories, arguments.out, arguments.overwrite))
    print(f"\nSaved in {arguments.out}")
