"""``skysift hits``: a table of features, fits and truth, from simulated hits or a file's."""

import argparse
import secrets
from pathlib import Path

from skysift.cli.learning import add_output_options
from skysift.errors import ConfigurationError
from skysift.specs import parse_number, parse_pairs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    simulate = actions.add_parser("simulate", help="run the toy telescope", allow_abbrev=False)
    add = simulate.add_argument
    add("--neutrinos", type=int, default=0, metavar="N", help="triggered upgoing neutrinos")
    add("--muons", type=int, default=0, metavar="N", help="triggered downgoing muon bundles")
    add("--index", type=float, default=2.0, help="the neutrinos' flux is E^-INDEX (default: 2)")
    add(
        "--inject",
        action="append",
        default=[],
        metavar="SOURCE",
        help="add the triggered neutrinos of an E^-2 source: point:ra=40,dec=-70,n=18",
    )
    add("--seed", type=int, help="the same seed gives the same events (default: drawn and printed)")
    read = actions.add_parser("read", help="read a KM3NeT file", allow_abbrev=False)
    read.add_argument("file", type=Path, metavar="FILE", help="offline ROOT, or km3pipe's HDF5")
    for action in (simulate, read):
        action.add_argument("--out", required=True, type=Path, help="the table to write")
        add_output_options(action)


def run(arguments: argparse.Namespace) -> None:
    from skysift.events.write import check_output, write_table

    check_output(arguments.out, arguments.overwrite)
    if arguments.action == "read":
        from skysift.selection.km3net import read_km3net

        table = read_km3net(arguments.file)
        fits = [name.removesuffix("_zenith") for name in table.colnames if name.endswith("_zenith")]
        note = f"directions: {', '.join(fits) or 'none'}"
        if "core_z" not in table.colnames:
            note += "; the file has no hits with positions"
    else:
        from skysift.selection.toy.telescope import simulate_telescope

        seed = secrets.randbits(32) if arguments.seed is None else arguments.seed
        table = simulate_telescope(
            arguments.neutrinos,
            arguments.muons,
            seed=seed,
            index=arguments.index,
            sources=[_parse_point_source(text) for text in arguments.inject],
            workers=arguments.workers,
        )
        note = f"seed {seed}"
    write_table(table, arguments.out, arguments.overwrite)
    print(f"Wrote {len(table):,} events to {arguments.out} ({note})")


def _parse_point_source(text: str) -> tuple[float, float, int]:
    shape, _, settings = text.partition(":")
    if shape.strip().lower() != "point":
        raise ConfigurationError(f"--inject {text}: expected a point, as point:ra=40,dec=-70,n=18")
    pairs = parse_pairs(settings, "--inject", ("ra", "dec", "n"))
    ra, dec, count = (parse_number(pairs[key], f"--inject {key}") for key in ("ra", "dec", "n"))
    if not count.is_integer():
        raise ConfigurationError(f"--inject: n must be an integer, not {count:g}")
    return ra, dec, int(count)
