"""``skysift selectfit``: train or apply the event-by-event choice between direction fits."""

import argparse
from functools import partial

from skysift.cli.learning import add_actions, run_application, run_training
from skysift.errors import ConfigurationError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = add_actions(parser, "fit, zenith, azimuth, error and error_class").add_argument
    add("--truth", required=True, metavar="ZENITH,AZIMUTH", help="the true direction's columns")
    add(
        "--fit",
        required=True,
        action="extend",
        nargs="+",
        metavar="NAME=ZENITH,AZIMUTH",
        help="a fit's columns, once for each fit; NAME alone means NAME_zenith,NAME_azimuth",
    )
    add("--angles", choices=("deg", "rad"), help="their unit (default: inferred from their range)")


def run(arguments: argparse.Namespace) -> None:
    from skysift.selection.selectfit import Selectfit, train_selectfit
    from skysift.selection.summary import format_selectfit_summary

    if arguments.action == "apply":
        units = dict.fromkeys(("zenith", "azimuth", "error", "error_class"), "deg")
        run_application(arguments, Selectfit, units)
        return
    fits = {}
    for text in arguments.fit:
        name, separator, pair = (part.strip() for part in text.partition("="))
        if not name or "," in name or name in fits:
            raise ConfigurationError(f"--fit {text}: expected NAME=ZENITH,AZIMUTH, with a new NAME")
        fits[name] = _parse_pair(pair if separator else f"{name}_zenith,{name}_azimuth", "--fit")
    truth = _parse_pair(arguments.truth, "--truth")
    train = partial(train_selectfit, truth=truth, fits=fits, angles=arguments.angles)
    run_training(arguments, train, format_selectfit_summary)


def _parse_pair(text: str, flag: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if len(names) != 2 or names[0] == names[1]:
        raise ConfigurationError(f"{flag} takes two columns, ZENITH,AZIMUTH, not {text!r}")
    return names
