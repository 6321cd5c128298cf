"""``skysift simulate``: write a simulated dataset."""

import argparse
import secrets
from pathlib import Path

from skysift.cli.arguments import parse_count
from skysift.simulation.detectors import DETECTORS

SOURCE_HELP = (
    "point:ra=40,dec=-70; box: adds width= and height=, gauss: sigma=, disc: radius=, and swarm: "
    "width=, height= and sources=; map:file=HEALPIX.fits; catalog:file=TABLE. "
    "Angles are in degrees, and index= sets "
    "the spectrum (default 2). A flare adds duration= in days, and optionally its centre mjd= "
    "and profile=gaussian; or light_curve=FILE"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--detector", required=True, type=str.lower, choices=DETECTORS, help="the detector model")
    add(
        "--events",
        required=True,
        type=parse_count,
        metavar="N",
        help="the number of background events",
    )
    add(
        "--inject",
        action="append",
        default=[],
        metavar="SOURCE",
        help=f"add a source of exactly n= events. Shapes: {SOURCE_HELP}",
    )
    add(
        "--seed", type=int, help="the same seed gives the same events (default: drawn, and printed)"
    )
    add("--out", required=True, type=Path, metavar="FILE", help="the table to write, as sky.csv")
    add("--overwrite", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> None:
    from skysift.events.write import check_output, write_table
    from skysift.simulation.simulate import simulate_labelled

    check_output(arguments.out, arguments.overwrite)
    seed = secrets.randbits(32) if arguments.seed is None else arguments.seed
    events, origin = simulate_labelled(arguments.detector, arguments.events, arguments.inject, seed)
    columns = {
        "ra_deg": events.ra_deg,
        "dec_deg": events.dec_deg,
        "mjd": events.mjd,
        "energy_gev": events.energy,
        "error_deg": events.error_deg,
        "injected": origin,
    }
    write_table(columns, arguments.out, arguments.overwrite)
    injected = len(events) - arguments.events
    print(f"Wrote {len(events):,} events ({injected:,} injected, seed {seed}) to {arguments.out}")
