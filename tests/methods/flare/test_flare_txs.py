"""The flare of TXS 0506+056, against arXiv:1807.08794."""

import json

import pytest

import skysift
from tests.public_data import TXS_POSITION, load_txs_dataset


@pytest.mark.parametrize("seasons", [["IC86b"], None], ids=["IC86b", "all"])
def test_search_finds_the_published_flare(data, seasons):
    result = skysift.search(load_txs_dataset(seasons), "flare", at=TXS_POSITION, trials=49, seed=1)
    box, gaussian = (
        c.details
        for c in result.method("flare").findings.candidates
        if c.details["flare_number"] == 1
    )
    assert box["mjd_start"] == pytest.approx(56937.81, abs=0.1)
    # The published stop, MJD 57096.21, is less likely by only 0.4 in TS.
    assert 57089 < box["mjd_stop"] < 57113
    assert 56937.81 < (gaussian["mjd_start"] + gaussian["mjd_stop"]) / 2 < 57096.21
    assert box["n_signal"] == pytest.approx(13, abs=5)
    assert box["spectral_index"] == pytest.approx(2.2, abs=0.2)
    flux_per_tev = 1e3 * box["flux_at_1_tev_per_gev_cm2_s"] * 100 ** -box["spectral_index"]
    assert 1.0e-15 < flux_per_tev < 2.3e-15


def test_fit_in_the_published_box_gives_the_published_flux(data, command, tmp_path):
    directory = data / "icecube_txs"
    status, _, error = command(
        *("fit", directory / "events_IC86b.txt", "--at", "77.3582,5.69314", "--livetime", 1097),
        *("--cut", "disc:ra=77.3582,dec=5.69314,radius=3", "--pivot-energy", 1e5),
        *("--response", f"{directory}/Fig_S4_tabulated.txt:edges=-0.4..4.0,unit=TeV"),
        *("--effective-area", directory / "Aeff_IC86b.txt", "--trials", 100, "--out", tmp_path),
        *("--time-profile", "box:56937.81:57096.21"),
    )
    assert status == 0, error
    parameters = json.loads((tmp_path / "fit.json").read_text())["parameters"]
    assert parameters["n_signal"]["value"] == pytest.approx(13, abs=2)
    assert parameters["n_signal"]["lower_68"] == pytest.approx(8, abs=2.5)
    assert parameters["spectral_index"]["value"] == pytest.approx(2.2, abs=0.2)
    assert 1.0e-18 < parameters["flux"]["value"] < 2.3e-18
