"""The report of a sensitivity study."""

import json
from pathlib import Path

from skysift.output import study_text
from skysift.output.directory import STUDY_LAYOUT
from skysift.plotting.report import write_report
from skysift.plotting.study_figures import plot_study
from skysift.results.study import Study


def write_study_report(study: Study, directory: Path) -> None:
    write_report(
        STUDY_LAYOUT,
        directory,
        plot_study(study).items(),
        "study.html",
        title="skysift sensitivity study",
        caveats=study_text.list_caveats(study),
        study=study,
        study_text=study_text,
        settings=json.dumps(study.provenance["settings"]),
    )
