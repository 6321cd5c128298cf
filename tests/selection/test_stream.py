import numpy as np
import pytest
from astropy.table import Table

from skysift.errors import UserError
from skysift.events.tables import read_table
from skysift.events.write import write_table
from skysift.selection import chunks
from skysift.selection.stream import extend_table

FORMATS = ["csv", "csv.gz", "txt", "tsv", "ecsv", "fits", "fits.gz", "npy", "parquet", "h5"]
COUNT = 900


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "SMALL_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 1000)
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 3000)


def compute_double(table):
    return {"twice": 2.0 * np.asarray(table["x"])}


def assert_copied(source, out):
    assert len(list(chunks.read_chunks(source))) > 2
    assert extend_table(source, out, compute_double, workers=2) == COUNT
    before, after = read_table(source), read_table(out)
    assert after.colnames == [*before.colnames, "twice"]
    for name in before.colnames:
        np.testing.assert_array_equal(after[name], before[name])
    np.testing.assert_array_equal(after["twice"], 2 * before["x"])
    return after


@pytest.mark.parametrize("extension", FORMATS)
def test_streaming_copies_every_format_exactly(tmp_path, extension):
    x = np.random.default_rng(0).normal(size=COUNT)
    x[700] = np.nan
    strings = ["a" * (1 + row // 300) for row in range(COUNT)]
    write_table(
        {"id": np.arange(COUNT) + 2**60, "x": x, "word": strings}, tmp_path / f"in.{extension}"
    )
    assert_copied(tmp_path / f"in.{extension}", tmp_path / f"out.{extension}")


@pytest.mark.parametrize("extension", ["fits", "parquet", "h5"])
def test_units_and_header_are_kept(tmp_path, extension):
    table = read_table({"x": np.arange(COUNT), "y": np.ones(COUNT), "ok": np.arange(COUNT) > 5})
    table["x"].unit, table.meta["MJDREF"] = "rad", 51910
    write_table(table, tmp_path / f"in.{extension}")
    after = assert_copied(tmp_path / f"in.{extension}", tmp_path / f"out.{extension}")
    assert (after["x"].unit, after.meta["MJDREF"]) == ("rad", 51910)


@pytest.mark.parametrize("extension", ["csv", "fits"])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("  ", ".")])
def test_streaming_irregular_text_matches_read_table(tmp_path, separator, mark, extension):
    lines = ["A title", "", separator.join(["n", "x", "y"])]
    for row in range(COUNT):
        # Late rows alone do not show their decimal mark, and n becomes fractional.
        cells = (
            str(row if row < 800 else row + 0.125),
            f"{row / 8 + 1:.3f}",
            "NA" if row == 600 else "2.5",
        )
        lines.append(separator.join(cell.replace(".", mark) for cell in cells))
        lines += {500: ["", "# a comment"], 700: [separator * 2], 750: [lines[2]]}.get(row, [])
    source = tmp_path / "in.csv"
    source.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert assert_copied(source, tmp_path / f"out.{extension}")["x"][-1] == 899 / 8 + 1


def test_nan_in_integer_column_uses_the_arrow_parser():
    sample = Table({"id": [1], "n": [2]})
    parsed = chunks._parse_plain_csv(f"{2**60 + 1},3\n5,nan\n", sample)
    assert parsed["id"][0] == 2**60 + 1 and parsed["n"][0] == 3 and np.isnan(parsed["n"][1])
    assert chunks._parse_plain_csv("4,three\n", sample) is None


def test_invalid_row_in_later_chunk_reports_its_line_and_writes_nothing(tmp_path):
    lines = ["x,y", *(f"{row}.123456,1.5" for row in range(COUNT))]
    lines[849] = "7"
    (tmp_path / "in.csv").write_text("\n".join(lines))
    with pytest.raises(UserError, match="line 850"):
        extend_table(tmp_path / "in.csv", tmp_path / "out.csv", compute_double)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
