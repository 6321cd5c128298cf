import json

import numpy as np
import pytest
from astropy.table import Table

from skysift import FitResult
from tests.methods.likelihood.toy_response import simulate_events, write_tables


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    events = simulate_events(1, 2.5, 40)
    columns = events.ra_deg, events.dec_deg, events.energy, events.error_deg
    path, header = directory / "<b>events.txt", "ra[deg] dec[deg] energy[GeV] angErr[deg]"
    np.savetxt(path, np.transpose(columns), header=header)
    tables = write_tables(directory)
    area = ["--effective-area", tables["effective_area"], "--livetime", 100]
    return path, area, ["--response", tables["response"]]


def test_fit_is_saved_reloaded_and_protected(inputs, command, tmp_path):
    path, area, response = inputs
    arguments = "fit", path, "--at", "80,30", *area, *response, "--out", tmp_path
    status, output, error = command(*arguments)
    assert status == 0, error
    index = json.loads((tmp_path / "fit.json").read_text())
    assert index["ts"] > 100 and index["valid"]
    for name in "n_signal", "flux", "spectral_index":
        parameter = index["parameters"][name]
        assert parameter["lower_68"] < parameter["value"] < parameter["upper_68"]
    fit = FitResult.load(tmp_path)
    assert str(fit) in output
    assert fit.model.spectral.index == pytest.approx(fit.parameters["spectral_index"].value)
    table = Table.read(tmp_path / "spectrum.ecsv")
    assert table["flux"].unit == "1 / (GeV cm2 s)" and table["flux"][0] == fit.band[0].flux

    report = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;events" in report and "<b>events" not in report
    (tmp_path / "report.html").unlink()
    assert command("report", tmp_path)[0] == 0
    assert (tmp_path / "report.html").read_text() == report
    assert json.loads((tmp_path / "fit.json").read_text()) == index
    status, _, error = command(*arguments)
    assert status == 2 and "--overwrite" in error


def test_empty_position_gives_a_limit_for_the_assumed_index(inputs, command, tmp_path):
    path, area, _ = inputs
    arguments = "--at", "200,30", "--spectral-index", 3, "--out", tmp_path
    status, output, _ = command("fit", path, *area, *arguments)
    fit = FitResult.load(tmp_path)
    assert status == 0 and "90% upper limit" in output
    assert fit.is_upper_limit and fit.parameters["spectral_index"].value == 3
    n_signal, flux = fit.parameters["n_signal"], fit.parameters["flux"]
    assert 0.5 < n_signal.upper_90 < 6
    assert flux.upper_90 / flux.upper_68 == pytest.approx(n_signal.upper_90 / n_signal.upper_68)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--at", "1,2"], "one position"),
        (["--spectrum", "blackbody"], "unknown spectrum"),
        (["--spectrum", "cutoff"], "no effect without --response"),
        (["--pivot-energy", "1000"], "--pivot-energy needs"),
    ],
)
def test_invalid_options_exit_with_status_2(inputs, command, tmp_path, arguments, message):
    status, _, error = command("fit", inputs[0], "--at", "80,30", "--out", tmp_path, *arguments)
    assert status == 2 and message in error
