import json

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table

import skysift
from skysift.errors import UserError
from skysift.events.catalog import read_catalog
from skysift.events.read import read_events

POSITIONS = {"ra_deg": [40.0, 10.0], "dec_deg": [-45.0, -20.0]}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("prefixed_name.csv", "P0,P1,P2,P3,P4"),
        ("id_and_name.csv", "Obj A,Obj B,Obj C,Obj D,Obj E"),
        ("ucd_name.xml", "G0,G1,G2,G3,G4"),
        ("slash_header.txt", "S0,S1,S2,S3,S4"),
        ("utf16.txt", "Cœur Nébuleuse,η Car"),
        ("windows1252.csv", "Cœur Nébuleuse,Eta Car"),
        ("empty_names.csv", "source 1,source 2"),
        ("numeric_names.csv", "0001,0716.10"),
    ],
)
def test_name_cases(cases, name, expected):
    assert read_catalog(cases / f"catalog_{name}").names == tuple(expected.split(","))


def test_hash_name_case(cases, tmp_path):
    catalog = read_catalog(cases / "catalog_hash_name.csv")
    assert (catalog.names, "not read, on line 2 " in catalog.notes[0]) == (("B", "0716"), True)
    text = (cases / "catalog_hash_name.csv").read_text().replace("#1", '"#1"')
    (tmp_path / "quoted.csv").write_text(text)
    catalog = read_catalog(tmp_path / "quoted.csv")
    assert (catalog.names, catalog.notes) == (("#1", "B", "0716"), ())


def test_radians_case_advice_gives_the_right_position(cases):
    path = cases / "catalog_radians.npy"
    with pytest.raises(UserError, match=r"catalog_angles='rad'.*ra_rad, dec_rad"):
        read_catalog(path)
    renamed = {f"{name}_rad": np.load(path)[name] for name in ("ra", "dec")}
    for catalog in read_catalog(path, catalog_angles="rad"), read_catalog(renamed):
        assert (catalog.ra_deg[0], catalog.dec_deg[0]) == pytest.approx((225.03, 20.09), abs=0.01)


def test_rows_without_position_case(cases):
    path = cases / "catalog_rows_without_position.csv"
    with pytest.raises(UserError, match=r"line 3.*4 more.*catalog_skip_bad_rows=True"):
        read_catalog(path)
    catalog = read_catalog(path, catalog_skip_bad_rows=True)
    assert catalog.names == ("S0", "S1", "S2", "S3", "S4")
    assert "5 of 10 rows" in catalog.notes[0]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"name": [1, 2], "GRB_name": ["a", "b"]}, "a b"),
        ({"alt_name": ["x", "y"], "Name": ["a", "b"]}, "a b"),
        ({"filename": ["x", "x"], "source_id": [7, 9]}, "7 9"),
        ({"PSR": ["a", "b"], "id": [1, 2]}, "a b"),
        ({"name": np.array(["a", np.nan], object)}, "a source_2"),
        ({"name": MaskedColumn([b"a", b"b"], mask=[True, False])}, "source_1 b"),
        ({"name": ["x", "y"], "X": Column(["a", "b"], meta={"ucd": "meta.id;meta.main"})}, "a b"),
        ({"class": ["bll", "bll"]}, "source_1 source_2"),
    ],
)
def test_name_column_preference(columns, expected):
    names = read_catalog(Table({**columns, **POSITIONS})).names
    assert [name.replace(" ", "_") for name in names] == expected.split()


@pytest.mark.parametrize("file_format", ["fits", "votable"])
def test_main_ucd_selects_the_coordinates(tmp_path, file_format):
    table = Table({"RA": [1.5, 2.5], "x": POSITIONS["ra_deg"], "y": POSITIONS["dec_deg"]})
    ucds = "pos.eq.ra", "pos.eq.ra;meta.main", "POS_EQ_DEC_MAIN"
    for column, ucd in zip(table.itercols(), ucds, strict=True):
        column.meta["ucd"] = ucd.replace("POS_EQ_DEC_MAIN", "pos.eq.dec")
    table.write(path := tmp_path / "table", format=file_format)
    for number, ucd in enumerate(ucds if file_format == "fits" else (), 1):
        fits.setval(path, f"TUCD{number}", value=ucd, ext=1)
    for result in read_events(path), read_catalog(path):
        assert [result.ra_deg.tolist(), result.dec_deg.tolist()] == list(POSITIONS.values())


def test_aligned_names_with_blanks(tmp_path):
    (tmp_path / "t").write_text(
        "Source Name  RA     Dec\nNGC 1068     40.67  0\nMrk 421      166.1  38"
    )
    assert read_catalog(tmp_path / "t").names == ("NGC 1068", "Mrk 421")


def test_weights_follow_the_rows_that_are_kept():
    table = {"ra_deg": [40, np.nan, 10], "dec_deg": [5, 5, 5], "flux": [1, np.nan, 3]}
    catalog = read_catalog(table, "flux", catalog_skip_bad_rows=True)
    assert (catalog.names, catalog.weights.tolist()) == (("source 1", "source 3"), [1, 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"catalog_angles": "rad"}, "needs `catalog`"),
        ({"catalog": "x.csv", "catalog_columns": ["ra=1", "ra=2"]}, "each field once"),
    ],
)
def test_invalid_catalog_settings(options, message):
    with pytest.raises(UserError, match=message):
        skysift.search(read_events(POSITIONS), "cone", **options)


def test_catalog_options_on_the_command_line_and_in_the_saved_config(command, tmp_path):
    events, catalog = tmp_path / "events.csv", tmp_path / "catalog.txt"
    assert command("simulate", "--detector", "antares", "--events", 200, "--out", events)[0] == 0
    catalog.write_text("0716.10 0.7 -0.8\n0001 nan nan\n")
    arguments = ["search", events, "--method", "cone", "--catalog", catalog, "--trials", 9]
    arguments += ["--workers", 1, "--out", tmp_path / "first"]
    for advice in "--catalog-column ra=", "--catalog-angles rad", "--catalog-skip-bad-rows":
        status, _, error = command(*arguments)
        assert (status, advice in error) == (2, True)
        is_column = advice.endswith("=")
        columns = [f"--catalog-column={pair}" for pair in ("name=1", "ra=2", "dec=3")]
        arguments += columns if is_column else advice.split()
    status, output, _ = command(*arguments)
    assert (status, "1 of 2 rows" in " ".join(output.split())) == (0, True)
    config = tmp_path / "first" / "analysis.toml"
    assert command("search", "--config", config, "--out", tmp_path / "second")[0] == 0
    (candidate,) = json.loads((tmp_path / "second" / "result.json").read_text())["candidates"]
    assert (candidate["channel"], candidate["ra_deg"]) == ("0716.10", pytest.approx(40.107, 1e-4))
