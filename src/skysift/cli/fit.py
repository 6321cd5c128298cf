"""``skysift fit``: measure a source's flux and spectrum, with confidence intervals."""

import argparse
from dataclasses import replace
from pathlib import Path

from skysift.cli.arguments import collect_options, parse_count
from skysift.cli.inputs import add_background_arguments, add_input_arguments, add_response_arguments
from skysift.errors import ConfigurationError

DEFAULT_OUT = Path("skysift-fit")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    add = parser.add_argument_group("source").add_argument
    add("--at", action="append", required=True, metavar="RA,DEC", help="its position, in degrees")
    add("--source-width", type=float, metavar="DEG", help="its Gaussian width (default: a point)")
    add(
        "--spectrum",
        default="powerlaw",
        metavar="NAME[:PARAMETER=VALUE,...]",
        help="powerlaw (default), cutoff, logparabola or table:spectrum_file=FILE, with "
        "starting values",
    )
    add(
        "--time-profile",
        metavar="PROFILE",
        help="box:START:STOP or gaussian:START:STOP (one sigma) in MJD, or a light curve's file "
        "(default: steady)",
    )
    add("--spectral-index", type=float, metavar="GAMMA", help="fix the index at this value")
    add("--fix", action="append", metavar="PARAMETER", help="fix one of --spectrum; repeatable")
    add("--fit-position", action="store_true", help="also fit the position, starting from --at")
    add("--fit-extension", action="store_true", help="also fit the Gaussian width")
    add(
        "--pivot-energy",
        metavar="GEV",
        help="give dN/dE at this energy (default: where it is uncorrelated with the index)",
    )
    add = parser.add_argument_group("run").add_argument
    add("--error-floor", metavar="DEG", help="raise smaller angular errors to this (default 0.2)")
    add("--no-energy", action="store_true", help="ignore measured energies")
    add(
        "--trials",
        type=parse_count,
        metavar="N",
        help="pseudo-experiments for the intervals of a weak signal (default 1000)",
    )
    add("--seed", type=int, help="of the pseudo-experiments (default 0)")
    add("--workers", type=int, metavar="N", help="the most threads to use; a fit needs one")
    add("--out", type=Path, default=DEFAULT_OUT, metavar="DIR", help="(default %(default)s)")
    add("--overwrite", action="store_true", help="replace another fit in DIR")
    add_background_arguments(parser)
    add_response_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from skysift.analysis.config import build_config
    from skysift.analysis.fit.config import FitConfig
    from skysift.analysis.fit.fit_source import run_fit
    from skysift.models.registry import parse_source, parse_time_profile
    from skysift.output.directory import FIT_LAYOUT

    options = collect_options(arguments)
    if arguments.spectral_index is not None:
        options["fix"] = [*options.get("fix", []), "spectral_index"]
    config = build_config(FitConfig, options)
    model, _ = parse_source(format_specification(arguments))
    if arguments.time_profile:
        model = replace(model, temporal=parse_time_profile(arguments.time_profile))
    directory, overwrite = arguments.out, arguments.overwrite
    FIT_LAYOUT.check(directory, overwrite)
    dataset = config.load_dataset()
    FIT_LAYOUT.check(directory, overwrite)  # Again, now that the inputs are known.
    fit = run_fit(config, dataset, model)
    # Printed first, so that the result is not lost if the directory cannot be written.
    print(fit)
    fit.save(directory, overwrite)
    print(f"\nSaved in {directory}")


def format_specification(arguments: argparse.Namespace) -> str:
    """The source that the options describe, as `parse_source` takes it."""
    from skysift.methods.options import parse_positions

    (ra, dec), *other_positions = parse_positions(arguments.at, "--at")
    if other_positions:
        raise ConfigurationError("a fit takes one position: give --at once")
    spectrum, _, spectral_pairs = arguments.spectrum.partition(":")
    width = arguments.source_width or None
    values = {"ra": ra, "dec": dec, "sigma": width, "index": arguments.spectral_index}
    pairs = [f"{name}={value}" for name, value in values.items() if value is not None]
    shape = "gauss" if width else "point"
    return f"{shape}:{','.join(pairs)},spectrum={spectrum},{spectral_pairs}"
