"""Dispatch to the command, and convert errors to an exit status."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from skysift.cli.flags import format_command_option
from skysift.errors import ConfigurationError, UserError
from skysift.input_guard import protect_inputs
from skysift.option_names import use_option_formatter
from skysift.version import __version__

# Each is a module here with add_arguments(parser) and run(arguments). Slow imports are inside
# run, which keeps --help fast.
COMMANDS = {
    "search": "search event files for excesses, and give their post-trial significance",
    "fit": "measure a source's flux and spectrum, with confidence intervals",
    "inspect": "show what is read from events, a catalogue, a map, a response or an uptime file",
    "simulate": "write a simulated dataset, with injected sources",
    "sensitivity": "compute each method's sensitivity and discovery potential",
    "merge": "join the shards of a search into one result",
    "report": "rebuild the report and figures of a result",
    "classify": "train or apply the two-step event classifier",
    "selectfit": "train or apply the event-by-event choice between direction fits",
    "hits": "make a table of features and fits from hits, simulated or read from files",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigurationError(f"{message} (see {self.prog} --help)")


def build_parser(command: str | None) -> Parser:
    parser = Parser(prog="skysift", description="Find excesses of any size and shape on the sky.")
    parser.add_argument("--version", action="version", version=f"skysift {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == command:
            module = importlib.import_module(f"skysift.cli.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser


@protect_inputs
def main(argv: Sequence[str]) -> int:
    try:
        with use_option_formatter(format_command_option):
            arguments = build_parser(argv[0] if argv else None).parse_args(argv)
            arguments.run(arguments)
    except (UserError, OSError) as error:
        print("skysift:", " ".join(str(error).splitlines()), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("skysift: interrupted", file=sys.stderr)
        return 130
    return 0


def run() -> NoReturn:
    sys.exit(main(sys.argv[1:]))
