import gzip
import tracemalloc
import zipfile

import numpy as np
import pytest

from skysift.errors import UserError
from skysift.events.read import read_events
from skysift.events.tables import read_table

DIALECTS = {
    "commas": "ra,dec,energy\n10.5,-20.25,1500\n200.5,30,7\n",
    "windows": "\ufeffRA,DEC,Energy\r\n10.5,-20.25,1500\r\n200.5,30,7",
    "old mac": "ra,dec,energy\r10.5,-20.25,1500\r200.5,30,7\r",
    "title": "Events of 2024\nrun, 17\n\nra,dec,energy\n,,\n10.5,-20.25,1500\n\n200.5,30,7\n,,\n",
    "title of as many words": "Run list 2024\nra dec energy\n10.5 -20.25 1500\n200.5 30 7\n",
    "comments": "# ra and dec\n# ra dec energy\n# my best few\n10.5 -20.25 1500 # a\n#\n200.5 30 7",
    "decimal commas": "sep=;\nra;dec;energy\n10,5;-20,25;1.500\n200,5;30;7\n",
    "decimal commas and blanks": "ra dec energy\n10,5 -20,25 1500\n200,5 30,0 7\n",
    "thousands": 'ra,dec,energy\n10.5,\u221220.25,"1,500"\n"200.5", 30,7\n',
    "names with blanks": "id\tRight Ascension\tDec\tE\nIC 1\t10.5\t-20.25\t1500\n\t200.5\t30\t7",
    "aligned names": "Right Ascension   Declination  E\n10.5 -20.25 1500\n200.5 30 7\n",
    "aligned tabs": "ra\t\tdec\tenergy\n10.5\t-20.25\t\t1500\n200.5\t30\t\t7\n",
    "units apart": "# RA [deg] Dec [deg] E [GeV]\n10.5 -20.25 1.5D+03\n200.5 30 7\n",
    "units line": "ra,dec,energy\ndeg,deg,GeV\n10.5,-20.25,1500\n200.5,30,7\n",
    "savetxt": "# ra dec energy\n10.5,-20.25,1500\n200.5,30,7\n",
    "data frame": ",ra,dec,energy,\n0,10.5,-20.25,1500,\n1,200.5,30,7,\n",
    "bars": "| ra | dec | energy |\n|---|---|---|\n| 10.5 | -20.25 | 1500 |\n| 200.5 | 30 | 7 |\n",
    "header again": "ra dec energy\n10.5 -20.25 1500\nra dec energy\n200.5 30 7\n",
    "line break in a cell": 'note,ra,dec,energy\n"a\nb",10.5,-20.25,1500\nc #1,200.5,30,7\n',
    "date and clock": "time ra dec E\n2012-01-01 10:00:00 10.5 -20.25 1500\n"
    "2012-01-02 10:00:00 200.5 30 7",
    "sexagesimal": "ra,dec,energy\n00:42:00,-20:15:00,1500\n13 22 00.0,+30 00 00,7\n",
    "blanks in angles": "ra,dec,energy\n00 42 00,-20 15 00,1500\n13 22 00.0,+30 00 00,7\n",
    "listed": "# Column 1: RA [deg]\n# Column 2: Dec\n# Column 3: E\n10.5 -20.25 1500\n200.5 30 7",
    "row names": '"ra" "dec" "E"\n"1" 10.5 -20.25 1500\n"2" 200.5 30 7\n',
    "utf-16": "ra\tdec\tenergy\r\n10.5\t-20.25\t1500\r\n200.5\t30\t7\r\n".encode("utf-16"),
    "windows-1252": "ra (°);dec (°);énergie;E\n10,5;-20,25;é;1500\n200,5;30;œ;7".encode("cp1252"),
    "quoted rows": '# ra dec energy\n"  10.5 -20.25 1500"\n" 200.5  30 7"\n',
    "quoted csv rows": '"id,ra,dec,E"\n"""a,b"",10.5,-20.25,1500"\n"c,200.5,30,7"\n',
    "latex": "RA & Dec & E \\\\\n\\hline\n10.5 & $-$20.25 & 1500 \\\\\n200.5 & 30 & 7 \\\\\n",
    "matrix": "ra dec E\n10.5 , -20.25 : 1500\n200.5 , 30 : 7\n",
    "slashes": "#ra [deg] / dec [deg] / E\n10.5\t-20.25\t1500\n200.5\t30\t7\n",
    "optional flag": "ra dec E flag\n10.5 -20.25 1500\n200.5 30 7 Y\n",
    "optional csv flag": "ra,dec,E,flag\n10.5,-20.25,1500,Y\n200.5,30,7\n",
    "rule": "Run Day RA    Dec    E\n------- ----- ------ ----\n1       10.5  -20.25 1500\n"
    "        200.5 30     7\n",
    "aligned labels": "Source name  RA     Dec     E     z\nNGC 1068     10.5   -20.25  1500\n"
    "Crab         200.5  30      7     0.1\n",
    "aligned sexagesimal": "RA           Dec        E\n00 42 00.0   -20 15 00  1500\n"
    "13 22 00.0   +30 00 00  7\n",
    "commented description": "# Byte-by-byte Description of file: x\n# " + "-" * 40 + "\n"
    "#  Bytes Format Units Label Explanations\n# " + "-" * 40 + "\n#  1-  5 F5.1 deg RAdeg RA\n"
    "#  7- 12 F6.2 deg DEdeg Dec\n# 14- 17 I4 GeV E Energy\n# " + "-" * 40 + "\n"
    " 10.5 -20.25 1500\n200.5  30.00    7\n",
    "negative ra": "ra,dec,energy,error\n10.5,-20.25,1500,\n-159.5,30,7,\n",
}


def save(tmp_path, content):
    path = tmp_path / "events.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", DIALECTS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    events = read_events(save(tmp_path, DIALECTS[name]))
    actual = [events.ra_deg, events.dec_deg, events.energy]
    np.testing.assert_allclose(actual, [[10.5, 200.5], [-20.25, 30], [1500, 7]], rtol=1e-14)


def test_units_stand_under_their_columns(tmp_path):
    events = read_events(save(tmp_path, "Nhit  Dec    RA\n      [rad]  [deg]\n21    0.5    3\n"))
    assert (events.ra_deg[0], events.dec_deg[0]) == (3, np.degrees(0.5))


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("7,1,2,x", [7, 1, 2, "x"]),
        ("7.5,1,2,x", [7.5, 1, 2, "x"]),
        ('7,"1,200.5",2,"x, y"', [7, 1200.5, 2, "x, y"]),
        ("7,1,2,x,,", [7, 1, 2, "x"]),
    ],
)
def test_late_rows_may_differ_from_the_first(tmp_path, last, expected):
    table = read_table(save(tmp_path, "a,b,c,d\n" + f"1,2.5,{2**60 + 1},w\n" * 500 + last))
    assert list(table[0]) == [1, 2.5, 2**60 + 1, "w"]
    assert list(table[500]) == expected


@pytest.mark.parametrize("last", ["1234,5", "1.234,5"])
def test_decimal_commas_in_a_long_file(tmp_path, last):
    table = read_table(save(tmp_path, "a;b\n" + "1;2,5\n" * 500 + f"1.000;{last}"))
    assert (list(table[499]), list(table[500])) == ([1, 2.5], [1000, 1234.5])


LONG = "ra dec\n\n" + "".join(f"{30 + row / 2} 20\n" for row in range(300)) + "# pause\n"
INVALID_FILES = {
    "empty": (b"", "is empty"),
    "header only": ("ra,dec\n", "no rows"),
    "binary": (bytes(range(256)) * 9, "not UTF-8, UTF-16 or Windows-1252"),
    "nul": (b"ra,dec\n30,40\0", "neither text nor"),
    "json": ('[{"ra": 30, "dec": 40}]', "is JSON, which is not read"),
    "html": ("<!DOCTYPE html><p>404 1</p>", "is HTML"),
    "pickle": (b"\x80\x05K\x01.", "is a pickle"),
    "truncated aligned row": (
        "ra    dec   zen\n30.5  40.5  7.5\n31.5  41.5  7.5\n32.5  4",
        "line 4",
    ),
    "two rows on a line": (
        "ra    dec   n\n" + "30.5  40.5  7\n" * 300 + "31.5  41.5  7 1 2 3",
        "302",
    ),
    "swapped": ("ra,dec\n" + "10,100\n20,200\n30,300\n40,50\n", "check the column and its unit"),
    "sentinel": ("ra,dec,logE\n30,40,3\n50,60,-999\n", "line 3.*mark of a missing value"),
    "logarithm of -99": ("ra,dec,logE\n30,40,3\n50,60,-99\n", "line 3.*positive energy"),
    "truncated gzip": (gzip.compress(LONG.encode())[:-30], "cannot be read"),
    "truncated row": (LONG + "40", "line 304: expected 2 fields, found 1"),
    "short row": ("ra,dec,e\n30,40,5\n31,40,5\n50,60\n", "line 4: expected 3 fields, found 2"),
    "long row": (LONG + "40 1 2", "line 304"),
    "nan": (LONG + "40 nan", "line 304, column dec: an empty or NaN"),
    "word": (LONG + "4O 3", "line 304, column ra: '4O'"),
    "range": (LONG + "40 91", "line 304, column dec: '91'"),
    "bad first row": ("ra,dec\nx,3\n30,40\n50,60\n", "line 2, column ra: 'x'"),
    "spreadsheet error": ("ra,dec\n30,40\n#N/A,3\n50,60\n", "line 3, column ra"),
    "negative energy": ("ra,dec,E\n30,40,-1\n", "positive energy.*'energy': 'none'"),
    "no header": ("30 40\n50 60\n", "no header.*'ra': 1"),
    "prose is no header": ("# ra and dec\n30 40 1\n50 60 2\n", "no header"),
    "radians": ("ra,dec\n6.1,0.5\n1,-1.2\n", "angles='rad'"),
    "hours": ("ra,dec\n" + "".join(f"{4 * i},{10 * i}\n" for i in range(6)), "ra:h"),
    "two RAs": ("RA,RAJ2000,dec\n30,31,40\n", "RA and RAJ2000 could each be ra.*columns="),
    "one name twice": ("ra,ra,dec\n30,31,40\n", "could each be ra"),
    "unknown unit": ("ra[furlong],dec[deg]\n30,40\n", "furlong is not one of"),
    "comma of either kind": ("ra;dec\n130,125;40,250\n", "decimal mark"),
    "either date": ("ra,dec,time\n30,40,01/02/2012\n50,40,03/04/2012\n", "%d/%m/%Y or %m/%d/%Y"),
    "spreadsheet date": ("ra,dec,time\n30,40,40912.92\n", "cannot tell"),
    "summary": ("id,ra,dec\na,30,40\nb,50,20\nMean,40,30\n", "line 4 sums up"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_a_bad_or_ambiguous_file_gets_one_line_with_its_name(tmp_path, name):
    content, message = INVALID_FILES[name]
    with pytest.raises(UserError, match=message) as raised:
        read_events(save(tmp_path, content))
    assert "events.txt" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_damaged_first_row_is_not_taken_for_a_title(tmp_path):
    with pytest.raises(UserError, match="line 2, column col2"):
        read_events(save(tmp_path, "Events\n30 x\n40 50\n60 70\n"), columns={"ra": 1, "dec": 2})


def test_limits_come_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.events.text.read.MAX_EVENTS", 100)
    with pytest.raises(UserError, match="above the limit of 100"):
        read_table(save(tmp_path, LONG))
    monkeypatch.setattr("skysift.events.text.read.MAX_TEXT_CHARACTERS", 1500)
    with pytest.raises(UserError, match="above the limit of 1,500"):
        read_table(save(tmp_path, gzip.compress(LONG.encode())))


def test_invalid_byte_after_the_encoding_sample_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.events.text.blocks._ENCODING_SAMPLE_BYTES", 100)
    with pytest.raises(UserError, match=r"byte 0xe9 .* save it as UTF-8"):
        read_table(save(tmp_path, LONG.encode() + b"# \xe9\n"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("sample_bytes", range(20, 28))
def test_encoding_sample_may_end_anywhere(tmp_path, monkeypatch, encoding, sample_bytes):
    monkeypatch.setattr("skysift.events.text.blocks._ENCODING_SAMPLE_BYTES", sample_bytes)
    table = read_table(save(tmp_path, ("name,x\n" + "éœé,1\néé,2\n" * 9).encode(encoding)))
    assert set(table["name"]) == {"éœé", "éé"}


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_advice_for_ambiguous_dates_reads_them(tmp_path, date_format):
    path = save(tmp_path, "ra,dec,time\n30,40,01/02/2012\n50,40,03/04/2012\n")
    with pytest.raises(UserError, match=f"'time:{date_format}'"):
        read_events(path)
    events = read_events(path, columns={"mjd": f"time:{date_format}"})
    assert events.mjd[0] == (55958 if date_format[1] == "d" else 55928)


def test_complete_row_behind_a_comment_mark_is_reported(tmp_path):
    events = read_events(save(tmp_path, "ra dec\n30 40\n# 2 runs\n#50 60\n70 80\n"))
    assert len(events) == 2
    assert "not read, on line 4 (1 in all)" in events.samples[0].columns["comments"]


def test_sentinel_never_passes_a_cut(tmp_path):
    path = save(tmp_path, "ra dec T90 x\n30 40 1.5 -999\n50 60 -999 -998\n70 80 30 5\n")
    with pytest.raises(UserError, match=r"line 3, column T90: .*missing"):
        read_events(path, cuts="T90 < 2")
    assert read_events(path, cuts="T90 < 2", skip_bad_rows=True).row.tolist() == [0]
    assert read_events(path, cuts=["T90 < 2", "T90 != -999"]).row.tolist() == [0]
    # Among similar values, -999 is a measurement.
    assert read_events(path, cuts="x < 0").row.tolist() == [0, 1]


def test_zip_members(tmp_path):
    path = tmp_path / "events.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("README.txt", "Version 2")
        archive.writestr("data/a.csv", "ra,dec\n30,40\n")
    assert read_events(path).ra_deg.tolist() == [30]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.txt.gz", gzip.compress(b"ra dec\n50 60\n"))
    with pytest.raises(UserError, match=r"several tables.*data/a\.csv, b\.txt\.gz"):
        read_events(path)
    assert read_events(f"{path}:b.txt.gz").ra_deg.tolist() == [50]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("[Content_Types].xml", "")
    with pytest.raises(UserError, match="is a spreadsheet"):
        read_events(path)


def test_memory_is_under_three_times_the_file_size(tmp_path):
    path = save(tmp_path, "mjd,ra,dec,energy\n" + "58000.12345,123.456,-12.345,3.25\n" * 250_000)
    read_table(path, lambda names: [])  # Imports are not counted.
    tracemalloc.start()
    row_count = len(read_table(path))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (row_count, peak_bytes < 3 * path.stat().st_size) == (250_000, True)


@pytest.mark.parametrize(
    ("name", "count", "ra_deg", "fields"),
    [
        ("blank_last_flag.txt", 20, 225.03, "mjd"),
        ("two_word_headings.txt", 20, 225.03, "mjd"),
        ("commented_mrt.txt", 12, 225.03, ""),
        ("one_table.zip", 12, 225.03, ""),
        ("raj_decj.csv", 8, 47.58333, ""),
        ("resol_column.txt", 60, 313.29, "mjd energy error"),
    ],
)
def test_table_cases(cases, name, count, ra_deg, fields):
    events = read_events(cases / name)
    assert (len(events), events.ra_deg[0]) == (count, pytest.approx(ra_deg))
    assert list(events.samples[0].columns)[2:] == fields.split()


def test_json_case(cases, command):
    status, _, error = command("inspect", cases / "columns.json")
    assert (status, "is JSON" in error) == (2, True)


def test_commented_description_case_takes_column_numbers(cases):
    assert len(read_events(cases / "commented_mrt.txt", columns={"ra": 1, "dec": 2})) == 12
