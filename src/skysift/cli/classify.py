"""``skysift classify``: train or apply the two-step event classifier."""

import argparse
from functools import partial

from skysift.cli.learning import add_actions, run_application, run_training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = add_actions(parser, "score and selected").add_argument
    add("--label", required=True, metavar="COLUMN", help="the true class, by name or number")
    add("--signal", metavar="VALUE", help="the signal's label (default: 1, true, g, up, ...)")
    add("--efficiency", type=float, help="the signal efficiency (default: 0.817)")
    add("--rejection", type=float, help="or else the background rejection, as 0.9985")
    add(
        "--learner",
        choices=("forest", "boosting", "network"),
        default="forest",
        help="the learner of the second step (default: forest)",
    )


def run(arguments: argparse.Namespace) -> None:
    from skysift.selection.classifier import Classifier, train_classifier
    from skysift.selection.summary import format_classifier_summary

    if arguments.action == "apply":
        run_application(arguments, Classifier, {})
    else:
        names = ("label", "signal", "efficiency", "rejection", "learner")
        options = {name: getattr(arguments, name) for name in names}
        run_training(arguments, partial(train_classifier, **options), format_classifier_summary)
