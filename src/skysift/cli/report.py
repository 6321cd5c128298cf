"""skysift report: regenerate the report and figures of a saved search, fit or study."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory",
        type=Path,
        metavar="DIR",
        help="the --out directory of a search, a fit or a sensitivity study",
    )


def run(arguments: argparse.Namespace) -> None:
    from skysift.output.directory import FIT_LAYOUT, SEARCH_LAYOUT, STUDY_LAYOUT
    from skysift.output.fit_files import load_fit
    from skysift.output.search_files import load_result
    from skysift.output.study_files import load_study
    from skysift.plotting.fit_report import write_fit_report
    from skysift.plotting.report import rebuild_report
    from skysift.plotting.search_report import write_search_report
    from skysift.plotting.study_report import write_study_report

    directory = arguments.directory
    if (directory / STUDY_LAYOUT.index_file).is_file():
        rebuild_report(layout := STUDY_LAYOUT, directory, load_study(directory), write_study_report)
    elif (directory / FIT_LAYOUT.index_file).is_file():
        rebuild_report(layout := FIT_LAYOUT, directory, load_fit(directory), write_fit_report)
    else:
        layout = SEARCH_LAYOUT
        rebuild_report(layout, directory, load_result(directory), write_search_report)
    print(f"Wrote {directory / layout.report_file} and its figures.")
