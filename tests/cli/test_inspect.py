import json

import pytest


def test_json_for_a_file_without_a_header(command, tmp_path):
    path = tmp_path / "events.txt"
    path.write_text("".join(f"{row / 50 - 0.5} {row * 0.125}\n" for row in range(50)))
    arguments = "--column", "ra=2", "--column", "dec=1", "--angles", "rad", "--cut", "dec<20"
    status, output, _ = command("inspect", path, *arguments, "--json")
    summary = json.loads(output)
    assert (status, summary["events"], summary["allowed"]) == (0, 43, "dec < 20")
    values = [summary[name] for name in ("dec_min_deg", "dec_max_deg", "ra_mean_deg")]
    assert values == pytest.approx([-28.648, 19.481, 150.401], abs=1e-3)
    assert summary["background"]


def test_text_names_columns_units_and_scrambling(command, data):
    status, output, _ = command("inspect", data / "antares/ANTARES0717.dat", "--mask", "|b|<10")
    assert status == 0
    for expected in ("Decl (deg)", "Beta (deg)", "not (abs(b) < 10)", "Background"):
        assert expected in output


def test_refused_background_is_reported_with_exit_status_0(command, data):
    status, output, _ = command("inspect", data / "icecube_txs/events_IC86b.txt")
    assert status == 0
    assert "320 events" in output
    assert "would be refused" in output


@pytest.mark.parametrize(
    "option",
    [("--column", "ra"), ("--column", "colour=1"), ("--cut", "dec"), ("--exposure", "lat=x")],
)
def test_a_bad_option_gets_one_line(command, tmp_path, option):
    (tmp_path / "e.csv").write_text("ra,dec\n30,40\n")
    status, _, error = command("inspect", tmp_path / "e.csv", *option)
    assert (status, error.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("name", "kind", "read", "key", "value"),
    [
        ("transients/bayestar.multiorder.fits", "sky map", "column PROBDENSITY", "cells", 19200),
        ("galactic/fermi_galactic_emission.npy:galactic", "sky map", "RING", "nside", 128),
        ("icecube_dr2/IC86_effectiveArea.tab", "effective area", "A_Eff", "energy_bins", 40),
        ("icecube_txs/Aeff_IC40.txt", "effective area", "no bins", "energy_bins", 70),
        (
            "icecube_txs/Fig_S4_tabulated.txt:edges=-0.4..4,unit=TeV",
            "response",
            "22 columns",
            "log10_measured_gev",
            [2.6, 7],
        ),
        ("icecube_10yr/IC40_uptime.csv", "live time", "MJD_stop", "intervals", 1420),
        ("catalogs/icecube_10yr_sources.txt", "catalogue", "equatorial", "sources", 110),
        ("catalogs/Lunardini_SBG_catalog.dat", "catalogue", "equatorial", "sources", 44),
    ],
)
def test_kind_of_file_is_detected_and_summarized(command, data, name, kind, read, key, value):
    (summary,) = json.loads(command("inspect", f"{data}/{name}", "--json")[1])["files"]
    assert (summary["kind"], summary["values"][key]) == (kind, pytest.approx(value))
    assert read in " ".join(summary["read"].values())
    assert read in command("inspect", f"{data}/{name}")[1]


def test_catalog_options_apply(command, tmp_path):
    (tmp_path / "c.csv").write_text("n,label,x,y\n1,Crab,1.46,0.38\n2,Mrk 421,2.9,0.67\n")
    columns = [f"--catalog-column={pair}" for pair in ("name=label", "ra=x", "dec=y")]
    arguments = "--catalog", tmp_path / "c.csv", *columns, "--catalog-angles", "rad", "--json"
    (summary,) = json.loads(command("inspect", *arguments)[1])["files"]
    assert (summary["read"]["name"], summary["values"]["first_names"]) == ("label", "Crab, Mrk 421")
    assert summary["read"]["ra"].startswith("x (rad")


def test_background_map_names_its_extension(command, cases):
    for suffix, name in ("", "FIRST"), (":SECOND", "SECOND"):
        option = f"--background-map={cases}/two_map_extensions.fits{suffix}"
        status, output, _ = command("inspect", cases / "events.csv", option)
        assert status == 0
        assert f"extension {name}" in output


def test_no_input_is_an_error(command):
    assert command("inspect")[0] == 2
