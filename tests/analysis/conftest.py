import json
from pathlib import Path

import numpy as np
import pytest

from skysift.output.search_files import save_result
from skysift.results.search import Result


@pytest.fixture(autouse=True)
def disable_figures(monkeypatch):
    """Skip the figures, which take longer than these searches."""

    def save(result, directory, overwrite=False):
        save_result(result, Path(directory), overwrite, write_report=lambda *_: None)

    monkeypatch.setattr(Result, "save", save)


@pytest.fixture
def events_path(tmp_path, monkeypatch):
    """A file of 300 events, 5 of them at RA 40, Dec -30, in the working directory."""
    random = np.random.default_rng(0)
    ra, dec = random.uniform(0, 360, 300), np.degrees(np.arcsin(random.uniform(-1, 1, 300)))
    ra[:5], dec[:5] = random.normal([40, -30], 0.3, (5, 2)).T
    monkeypatch.chdir(tmp_path)
    np.savetxt("sky.csv", np.c_[ra, dec], delimiter=",", header="ra_deg,dec_deg", comments="")
    return tmp_path / "sky.csv"


@pytest.fixture
def run_search_command(events_path, command):
    """Search the events into a directory, and return the exit status and error text."""

    def run(out, *arguments):
        method_arguments = "--method", "grid", "--method", "cone", "--radius", "3,6"
        status, _, errors = command(
            "search", events_path, *method_arguments, "--out", out, *arguments
        )
        return status, errors

    return run


@pytest.fixture
def read_index(tmp_path):
    return lambda directory: json.loads((tmp_path / directory / "result.json").read_text())
