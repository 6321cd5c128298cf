import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.io import fits
from astropy.table import Column, Table
from astropy.time import Time

from skysift.errors import UserError
from skysift.events.catalog import read_catalog
from skysift.events.maps.read import read_map
from skysift.events.read import read_events
from skysift.events.time_scales import convert_to_utc

POSITIONS = SkyCoord([77.358, 200.0, 359.9], [5.693, -43.0, 88.0], unit="deg")
DIRECTIONS = {"ra_deg": POSITIONS.ra.deg, "dec_deg": POSITIONS.dec.deg}
TIMES = Time([58000.25, 56100.5, 57754.1], format="mjd", scale="utc")
FORMATS = ["fits", "ascii.ecsv", "hdf5", "parquet"]


def assert_positions(source):
    for result in read_events(source), read_catalog(source):
        positions = SkyCoord(result.ra_deg, result.dec_deg, unit="deg")
        assert positions.separation(POSITIONS).arcsec.max() < 0.5


def assert_times(source):
    np.testing.assert_allclose(read_events(source).mjd, TIMES.mjd, rtol=0, atol=0.01 / 86400)


def save_table(table, file_format, directory):
    options = {"path": "events", "serialize_meta": True} if file_format == "hdf5" else {}
    table.write(directory / "table", format=file_format, **options)
    return directory / "table"


def save_votable(directory, system, fields, columns):
    rows = "".join(
        "<TR>" + "".join(f"<TD>{float(value)!r}</TD>" for value in row) + "</TR>"
        for row in zip(*columns, strict=True)
    )
    fields = "".join(f'<FIELD datatype="double" {field}/>' for field in fields)
    (directory / "table.vot").write_text(
        '<?xml version="1.0"?><VOTABLE version="1.4" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">'
        f"<RESOURCE>{system}<TABLE>{fields}<DATA><TABLEDATA>{rows}</TABLEDATA></DATA></TABLE>"
        "</RESOURCE></VOTABLE>"
    )
    return directory / "table.vot"


@pytest.mark.parametrize("read", [read_events, read_catalog])
@pytest.mark.parametrize(
    "name", ["coosys_fk4.vot", "epoch_1950.fits", "fk5_2025.fits", "skycoord_fk4.fits"]
)
def test_frame_cases(cases, read, name):
    result = read(cases / f"frame_{name}")
    assert (result.ra_deg[0], result.dec_deg[0]) == pytest.approx((77.358, 5.693), abs=1e-4)


@pytest.mark.parametrize("name", ["timeoffs", "timeunit_days", "mjd_in_tt", "dateref"])
def test_time_cases(cases, name):
    assert read_events(cases / f"time_{name}.fits").mjd[0] == pytest.approx(58000.25, abs=1e-8)


def test_explicit_index_case(cases):
    assert read_map(cases / "map_explicit_index.fits").values.tolist() == [1] * 48


def test_first_column_of_an_explicit_map_is_the_index(tmp_path):
    cards = {"ORDERING": "RING", "NSIDE": 1, "COORDSYS": "C", "INDXSCHM": "EXPLICIT"}
    path = save_table(Table({"CELL": [7, 2], "T": [0.5, 3.0]}, meta=cards), "fits", tmp_path)
    assert read_map(path).values.tolist() == [0, 0, 3, 0, 0, 0, 0, 0.5, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("cards", "frame"),
    [
        ({"RADECSYS": "FK4"}, FK4()),
        ({"EQUINOX": 1950.0}, FK4()),
        ({"EQUINOX": "B1950"}, FK4()),
        ({"EPOCH": 1900.0}, FK4(equinox="B1900")),
        ({"RADESYS": "FK4-NO-E"}, "fk4noeterms"),
        ({"RADESYS": "FK5", "EQUINOX": 1975.0}, FK5(equinox="J1975")),
        ({"EQUINOX": 2025.0}, FK5(equinox="J2025")),
        ({"EQUINOX": 2000.0, "EPOCH": 1950.0}, "icrs"),
        ({"RADESYS": "ICRS", "EPOCH": 2016.0}, "icrs"),
        ({"RADESYS": "ICRS", "RADE1": "FK4", "EQUI1": 1950.0}, FK4()),
    ],
)
def test_fits_frame_cards(cards, frame, tmp_path):
    positions = POSITIONS.transform_to(frame)
    hdu = fits.table_to_hdu(Table({"RA": positions.ra.deg * u.deg, "DEC": positions.dec.deg}))
    hdu.header.update(cards)
    hdu.writeto(tmp_path / "table.fits")
    assert_positions(tmp_path / "table.fits")


def test_j2000_values_keep_their_rounding():
    events = read_events(Table(DIRECTIONS, meta={"RADESYS": "FK5", "EQUINOX": 2000.0}))
    assert np.array_equal(events.ra_deg, DIRECTIONS["ra_deg"])


def test_column_name_and_description_override_the_header():
    assert_positions(
        Table({"RAJ2000": POSITIONS.ra, "DEJ2000": POSITIONS.dec}, meta={"EPOCH": 1950})
    )
    fk4 = POSITIONS.fk4
    ra = Column(fk4.ra.deg, description="Right ascension (B1950), at epoch J2000")
    assert_positions(Table({"RAdeg": ra, "DEdeg": fk4.dec.deg}))
    columns = {"ra": "RA1950", "dec": "DE1950"}
    events = read_events({"RA1950": fk4.ra.deg, "DE1950": fk4.dec.deg}, columns=columns)
    np.testing.assert_allclose(events.ra_deg, POSITIONS.ra.deg, atol=1e-4)


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("frame", [FK4(), FK5(equinox="J2025"), "icrs", "supergalactic"])
def test_serialised_coordinates(frame, file_format, tmp_path):
    table = Table({"name": ["a", "b", "c"], "pos": POSITIONS.transform_to(frame)})
    assert_positions(table)
    assert_positions(save_table(table, file_format, tmp_path))


@pytest.mark.parametrize("reference", ['ref="s"', ""])
@pytest.mark.parametrize(
    ("attributes", "frame"),
    [('system="eq_FK4"', FK4()), ('system="eq_FK5" equinox="J2025"', FK5(equinox="J2025"))],
)
def test_votable_coosys(attributes, frame, reference, tmp_path):
    positions = POSITIONS.transform_to(frame)
    fields = [f'name="{name}" unit="deg" {reference}' for name in ("RA", "Dec")]
    columns = positions.ra.deg, positions.dec.deg
    assert_positions(save_votable(tmp_path, f'<COOSYS ID="s" {attributes}/>', fields, columns))


@pytest.mark.parametrize(
    ("origin", "unit", "values"),
    [
        ("MJD-origin", "d", TIMES.tcb.mjd),
        ("JD-origin", "d", TIMES.tcb.jd),
        ("2455197.5", "d", TIMES.tcb.mjd - 55197),
        ("2455197.5", "s", (TIMES.tcb.mjd - 55197) * 86400),
    ],
)
def test_votable_timesys(origin, unit, values, tmp_path):
    system = f'<TIMESYS ID="s" timeorigin="{origin}" timescale="TCB" refposition="TOPOCENTER"/>'
    fields = ['name="ra_deg"', 'name="dec_deg"', f'name="time" unit="{unit}" ref="s"']
    assert_times(save_votable(tmp_path, system, fields, [*DIRECTIONS.values(), values]))


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("scale", ["utc", "tt", "tcg"])
def test_serialised_times(scale, file_format, tmp_path):
    table = Table({**DIRECTIONS, "time": getattr(TIMES, scale)})
    assert_times(table)
    assert_times(save_table(table, file_format, tmp_path))


@pytest.mark.parametrize(
    ("name", "values", "cards"),
    [
        ("TIME", (TIMES.tt.mjd - 56000.5) * 86400, {"MJDREFI": 56000, "MJDREFF": 0.5}),
        ("TIME", (TIMES.tt.mjd - 56000) * 86400, {"JDREF": 2456000.5}),
        ("TIME", (TIMES.tt.mjd - 51544.5) * 86400, {"DATEREF": "2000-01-01T12:00:00"}),
        ("TIME", (TIMES.tt.mjd - 56001) * 24, {"MJDREF": 56000, "TIMEUNIT": "h", "TIMEOFFS": 24}),
        (
            "TIME",
            (TIMES.tt.mjd - 56000) * 86400 - 9.5,
            {"MJDREF": 56000, "TIMEZERI": 9, "TIMEZERF": 0.5},
        ),
        ("JD", TIMES.tt.jd, {}),
        ("DATE", Time(TIMES.tt, precision=6).isot, {}),
        ("MJD_UTC", TIMES.mjd, {}),
        ("UNIX", TIMES.unix, {"MJDREF": 56000}),
    ],
)
def test_fits_time_cards(name, values, cards):
    assert_times(Table({**DIRECTIONS, name: values}, meta={"TIMESYS": "TT(TAI)", **cards}))


@pytest.mark.parametrize("scale", ["tt", "tai", "tdb", "tcb", "tcg"])
def test_scale_conversion_matches_astropy(scale):
    times = Time(np.random.default_rng(1).uniform(45000, 60000, 200), format="mjd", scale=scale)
    errors_s = (convert_to_utc(times.mjd, scale.upper()) - times.utc.mjd) * 86400
    # On a day with a leap second, Astropy divides the day into 86,401 parts.
    assert np.quantile(np.abs(errors_s), 0.98) < 0.005
    assert np.abs(errors_s).max() < 1.01


@pytest.mark.parametrize(
    ("cards", "message"),
    [
        ({"RADESYS": "GAPPT"}, r"unsupported frame \(GAPPT\)"),
        ({"EQUINOX": "of date"}, "unsupported frame"),
        ({"MJDREF": 56000, "TIMESYS": "LOCAL"}, "LOCAL cannot be converted"),
        ({"MJDREF": 56000, "TIMEUNIT": "m"}, "time metadata"),
        ({"DATEREF": "launch"}, "time metadata"),
    ],
)
def test_unusable_metadata_is_refused(cards, message):
    with pytest.raises(UserError, match=message):
        read_events(Table({**DIRECTIONS, "TIME": [1.0, 2, 3]}, meta=cards))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"mjd_400_err": [0.1] * 3, "mjd_400": TIMES.mjd, "mjd_inf": TIMES.mjd - 1}, TIMES.mjd),
        ({"Year": [2017, 2012, 2017], "JD": [247, 174, 1]}, np.floor(TIMES.mjd)),
        ({"yr": [2017, 2012, 2017], "month": [9, 6, 1], "day": [4, 22, 1]}, np.floor(TIMES.mjd)),
        ({"run_start_mjd": TIMES.mjd}, None),
        ({"year": [17, 12, 17], "day": [247, 174, 1]}, None),
    ],
)
def test_times_under_other_names(columns, expected):
    np.testing.assert_array_equal(read_events({**DIRECTIONS, **columns}).mjd, expected)
