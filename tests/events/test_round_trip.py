"""Random tables, written without the project's code in each format and dialect, read back."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest
from astropy.table import Table

from skysift.events.catalog import read_catalog
from skysift.events.read import read_events
from skysift.events.tables import read_table

NAMES = ["NGC 1068", "0716.10", "0001", "1e5", "Crab", "3C 454.3", "None", "nan", "J0008+47"]
NON_ASCII_NAMES = ["Cœur", "Nébuleuse", "Peña ±2°", "µ"]


def compress_zip(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table", content)
    return buffer.getvalue()


COMPRESSORS = [bytes, gzip.compress, bz2.compress, lzma.compress, compress_zip]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("skysift.events.text.blocks.BLOCK_CHARACTERS", 5000)


def draw_columns(rng, names):
    row_count = rng.choice([2, 7, 40, 400])
    columns = {
        "name": rng.choice(names, row_count),
        "ra_deg": rng.uniform(0, 360, row_count).round(4),
        "dec_deg": rng.uniform(-90, 90, row_count).round(4),
        "energy": (10 ** rng.uniform(0, 6, row_count)).round(2),
    }
    return {name: columns[name] for name in rng.permutation(list(columns)).tolist()}


def format_lines(rng, rows, dialect):
    if dialect in ("aligned", "ruled"):
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        if dialect == "ruled":
            rows.insert(1, ["-" * width for width in widths])
        justify = [str.ljust, str.rjust][rng.integers(2)]
        return ["  ".join(map(justify, row, widths, strict=True)) for row in rows]
    quoting = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL][rng.integers(2)]
    csv.writer(buffer := io.StringIO(), delimiter=dialect, quoting=quoting).writerows(rows)
    lines = buffer.getvalue().splitlines()
    if rng.random() < 0.15:
        return ['"' + line.replace('"', '""') + '"' for line in lines]
    return lines


def assert_columns(path, columns):
    events, catalog = read_events(path), read_catalog(path)
    assert catalog.names == tuple(columns["name"])
    for name in ("ra_deg", "dec_deg", "energy"):
        np.testing.assert_array_equal(getattr(events, name), columns[name])


@pytest.mark.parametrize("dialect", [",", ";", "\t", "|", " ", "aligned", "ruled"])
@pytest.mark.parametrize("seed", range(12))
def test_text_dialects(tmp_path, dialect, seed):
    rng = np.random.default_rng([seed, *dialect.encode()])
    columns = draw_columns(rng, NAMES + NON_ASCII_NAMES)
    mark = str(rng.choice([".", ","])) if dialect in ";\t" else "."
    cells = [
        [
            value if name == "name" else f"{value:.4f}".replace(".", mark)
            for value in values.tolist()
        ]
        for name, values in columns.items()
    ]
    lines = format_lines(rng, [list(columns), *map(list, zip(*cells, strict=True))], dialect)
    for _ in range(rng.integers(3)):
        lines.insert(rng.integers(2, len(lines) + 1), rng.choice(["", "# a remark", "% run 7"]))
    lines[:0] = [[], ["# Released in 2024", "#"], ["Event list", ""]][rng.integers(3)]
    newline = str(rng.choice(["\n", "\r\n", "\r"]))
    text = newline.join(lines) + newline * int(rng.integers(2))
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    (tmp_path / "table").write_bytes(COMPRESSORS[rng.integers(len(COMPRESSORS))](content))
    assert_columns(tmp_path / "table", columns)


@pytest.mark.parametrize(
    "file_format",
    ["fits", "votable", "hdf5", "parquet", "npy", "ascii.ecsv", "ascii.ipac", "ascii.mrt"],
)
@pytest.mark.parametrize("seed", range(len(COMPRESSORS)))
def test_self_describing_formats(tmp_path, file_format, seed):
    rng = np.random.default_rng([seed, *file_format.encode()])
    is_ascii = file_format in ("fits", "ascii.ipac", "ascii.mrt")
    columns = draw_columns(rng, NAMES[:6] + NON_ASCII_NAMES * (not is_ascii))
    path = tmp_path / "table.npy"
    if file_format == "npy":
        np.save(path, Table(columns).as_array())
    elif file_format == "hdf5":
        encoded = Table({**columns, "name": np.char.encode(columns["name"], "utf-8")})
        encoded.write(path, format="hdf5", path="events")
    else:
        Table(columns).write(path, format=file_format)
    path.write_bytes(COMPRESSORS[seed](path.read_bytes()))
    assert_columns(path, columns)


def test_ecsv_in_several_blocks_keeps_its_metadata(tmp_path):
    table = Table({"x": np.arange(3000), "label": ["a"] * 2999 + ["long"]}, meta={"runs": [1, 2]})
    table["x"].unit = "rad"
    table.write(tmp_path / "table.ecsv")
    actual = read_table(tmp_path / "table.ecsv")
    assert (actual["x"].unit, actual.meta["runs"]) == ("rad", [1, 2])
    assert actual.as_array().tolist() == table.as_array().tolist()
