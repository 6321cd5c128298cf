import numpy as np
import pytest
from astropy.table import Table

from skysift.errors import UserError
from skysift.events.column_aliases import Label, identify_field, parse_label
from skysift.events.read import read_events

DIRECTIONS = {"ra_deg": [10.0, 100.0, 200.0, 360.0], "dec_deg": [-40.0, 0.0, 5.3, 60.0]}
ONE_DIRECTION = {"ra_deg": [10.0], "dec_deg": [20.0]}


@pytest.mark.parametrize(
    ("name", "rows", "fields"),
    [
        ("antares/ANTARES0717.dat", 8754, "mjd energy error"),
        ("auger/AugerApJS2022_Yr_JD_UTC_Th_Ph_RA_Dec_E_Expo.dat", 2635, "mjd energy"),
        ("fermi_2fhl/fermi_2fhl_events.fits.gz", 60275, "mjd energy"),
        ("icecube_10yr/IC40_exp.csv", 36900, "mjd energy error"),
        ("icecube_txs/events_IC86b.txt", 320, "mjd energy error"),
    ],
)
def test_public_files_read_with_no_options(data, name, rows, fields):
    events = read_events(data / name)
    assert len(events) == rows
    assert list(events.samples[0].columns) == ["ra", "dec", *fields.split()]
    assert 53_000 < events.mjd.min() < events.mjd.max() < 59_300
    assert bool(events.samples[0].uneven_exposure) == name.startswith("fermi")


def test_seasons_are_samples(data):
    events = read_events(*sorted(data.glob("icecube_3yr/*-events.txt.gz")))
    assert (len(events), len(events.samples)) == (334_677, 3)


def test_a_public_file_without_a_header(data):
    path = data / "antares/antares_randomised.txt"
    events = read_events(path, columns={"ra": 1, "dec": 2, "mjd": 3}, angles="rad")
    assert len(events) == 13_283
    assert 54_100 < events.mjd.min() < 54_200


@pytest.mark.parametrize(
    ("name", "field", "label"),
    [
        ("RA[deg]", "ra", Label("ra", "deg")),
        ("RAdeg", "ra", Label("ra", "deg")),
        ("R.A. (J2000) [rad]", "ra", Label("ra", "rad")),
        ("DEJ2000", "dec", Label("de")),
        ("Decl./\N{DEGREE SIGN}", "dec", Label("decl", "deg")),
        ("log10(E/GeV)", "energy", Label("e", "GeV", True)),
        ("lg(E/eV)", "energy", Label("e", "eV", True)),
        ("logE", "energy", Label("e", None, True)),
        ("E [log10(TeV)]", "energy", Label("e", "TeV", True)),
        ("energy_gev", "energy", Label("energy", "GeV")),
        ("AngErr (arcmin)", "error", Label("angerr", "arcmin")),
        ("l_gal", "l", Label("lgal")),
        ("dE", None, Label("deltae")),
        ("err [mas]", "error", Label("err", "mas")),
        ("sin(dec)", None, Label("sindec")),
        ("true_ra", None, Label("truera")),
    ],
)
def test_column_aliases(name, field, label):
    assert (identify_field(name), parse_label(name)) == (field, label)


@pytest.mark.parametrize(
    ("name", "value", "choice"),
    [
        ("MJD", 58000.5, None),
        ("time", 58000.5, None),
        ("JD", 2458001.0, None),
        ("UTC", 1504526400, None),
        ("gps_time", 1188561618, None),
        ("time", "2017-09-04T14:00:00+02:00", None),
        ("date", "2017/09/04 12:00", None),
        ("time", "4 Sep 2017 12:00:00 UTC", None),
        ("time", np.datetime64("2017-09-04T12:00"), None),
        ("time", "04/09/2017 12:00", "time:%d/%m/%Y %H:%M"),
        ("clock", 43200, "clock:met58000"),
    ],
)
def test_times(name, value, choice):
    events = read_events(
        {**ONE_DIRECTION, name: [value]}, columns={"mjd": choice} if choice else None
    )
    assert events.mjd[0] == pytest.approx(58000.5, abs=1e-9)


def test_mission_time_follows_the_header():
    # Fermi's clock read 239557417 s at 2008-08-04 15:43:36 UTC.
    header = {"MJDREFI": 51910, "MJDREFF": 7.428703703703703e-4, "TIMESYS": "TT", "RA_PNT": 83.6}
    events = read_events(Table({**ONE_DIRECTION, "TIME": [239557417.0]}, meta=header))
    assert (events.mjd[0] - 54682) * 86400 == pytest.approx(15 * 3600 + 43 * 60 + 36, abs=1e-3)
    assert "pointed" in events.samples[0].uneven_exposure


@pytest.mark.parametrize(
    ("ra", "dec"),
    [
        ("01:02:00", "-00:30:00"),
        ("01:02.0", "-00:30"),
        ("01h02m", "-0d30m"),
        ("15d30m00s", "-00\N{DEGREE SIGN}30\N{PRIME}00\N{DOUBLE PRIME}"),
        ("15.5\N{DEGREE SIGN}", "-0.5\N{DEGREE SIGN}"),
    ],
)
def test_notations_of_angles(tmp_path, ra, dec):
    (tmp_path / "e.csv").write_text(f"RA,Dec\n{ra},{dec}\n", encoding="utf-8")
    events = read_events(tmp_path / "e.csv")
    assert [*events.ra_deg, *events.dec_deg] == pytest.approx([15.5, -0.5])


def test_hours_under_a_heading_in_degrees_are_refused():
    table = {"ra_deg": ["01:02:00"], "dec_deg": ["10:00:00"]}
    with pytest.raises(UserError, match="looks like hours"):
        read_events(table)
    assert read_events(table, columns={"ra": "ra_deg:h"}).ra_deg == pytest.approx([15.5])


def test_a_list_of_records_is_one_sample():
    events = read_events([{"ra": 100, "dec": 20, "mjd": 58e3}, {"dec": 5, "ra": 30, "mjd": 59e3}])
    assert (list(events.ra_deg), len(events.samples)) == ([100, 30], 1)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.linspace(10, 80, 100).reshape(2, 50), {"columns": {"ra": 1, "dec": 2}}, "one row for"),
        ([10.0, 20.0], {}, "by keyword"),
        (ONE_DIRECTION, {"columns": "ra=1"}, "maps fields"),
        (ONE_DIRECTION, {"cuts": np.array([True])}, "not a bool"),
        (ONE_DIRECTION, {"masks": np.array([True])}, "a region is"),
        (ONE_DIRECTION, {"site": (42, 6)}, "latitude="),
    ],
)
def test_invalid_python_arguments_raise(source, options, message):
    with pytest.raises(UserError, match=message):
        read_events(source, **options)


def test_galactic_columns():
    events = read_events(GLON=[0.0, 120], GLAT=[0.0, 10], cuts="b < 10")
    assert events.samples[0].frame == "galactic"
    np.testing.assert_allclose([events.ra_deg, events.dec_deg], [[266.405], [-28.936]], atol=1e-3)


def test_samples_convert_to_first_energy_unit_and_may_lack_columns():
    second = {**DIRECTIONS, "dec_deg": [1.0, 2, 3, 4], "log10(E/GeV)": [2, 3, 4, 5], "err": [1] * 4}
    events = read_events({**ONE_DIRECTION, "E[TeV]": [5]}, second, cuts="energy >= 1")
    assert list(events.energy) == [5, 1, 10, 100]
    assert (list(events.sample), list(events.row)) == ([0, 1, 1, 1], [0, 1, 2, 3])
    assert list(np.isnan(events.error_deg)) == [True, False, False, False]
    again = read_events(
        read_events(ra_deg=[5], dec_deg=[5], e_gev=[1e5]), events, cuts="energy>5e3"
    )
    assert (list(again.energy), list(again.sample)) == ([1e5, 1e4, 1e5], [0, 2, 2])


def test_the_error_of_selectfit_supersedes_the_original():
    assert (
        read_events({**ONE_DIRECTION, "error_deg": [1], "Beta": [2], "error[deg]": [3]}).error_deg[
            0
        ]
        == 3
    )


def test_column_numbers_are_for_the_table_without_a_header():
    events = read_events(
        {"run": [7], **ONE_DIRECTION}, np.array([[30.0, 40]]), columns={"ra": 1, "dec": 2}
    )
    assert (list(events.ra_deg), list(events.dec_deg)) == ([10, 30], [20, 40])


def test_a_column_number_may_not_contradict_the_header():
    with pytest.raises(UserError, match="its name says dec"):
        read_events(DIRECTIONS, columns={"ra": 2, "dec": 1})


@pytest.mark.parametrize(
    ("cut", "rows", "confined"),
    [
        ("dec >= 5.3", [2, 3], True),
        ("ra_deg < 50", [0, 3], True),
        ("Nhit > 30 and dec > -10", [2], True),
        ("nhit > 30 or kind == 'track'", [0, 1, 2], False),
        ("`chi2/ndf` < 2.5", [0, 1], False),
        ("zenith > 90", [3], False),
    ],
)
def test_cuts(cut, rows, confined):
    more = {"Nhit": [40, 20, 31, 30], "kind": ["a", "track", "b", "c"], "chi2/ndf": [1, 2, 3, 4]}
    events = read_events({**DIRECTIONS, **more, "zen_rad": [0, 1, 1.5, 2]}, cuts=cut)
    assert (list(events.row), events.allowed is not None, events.cuts) == (rows, confined, (cut,))


@pytest.mark.parametrize(
    ("cut", "columns"), [("ra<150", {}), ("l>100", {}), ("RAJ2000<150", {}), ("x<150", {"ra": "x"})]
)
def test_cuts_on_longitude_or_latitude_confine_the_trials(cut, columns):
    events = read_events({**DIRECTIONS, "x": DIRECTIONS["ra_deg"]}, cuts=cut, columns=columns)
    assert events.allowed.varies_with_ra
    assert events.allowed.contains(events.ra_rad, events.dec_rad).all()


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        ("dec > 0 or q > 1", "ties position"),
        ("energy > 1", "no energy to cut on"),
        ("q > 1", "row 2, column q"),
        ("dec > 80", "no events are left"),
        ("q > 'a'", "text with numbers"),
    ],
)
def test_bad_cuts(cut, message):
    with pytest.raises(UserError, match=message):
        read_events({**DIRECTIONS, "q": [1, np.nan, 3, 4]}, cuts=cut)


def test_rows_are_dropped_only_when_asked():
    table = {**DIRECTIONS, "energy": [1, np.nan, -1, 4], "selected": [1, 0, 0, 1]}
    assert list(read_events(table, cuts="selected==1").row) == [0, 3]
    assert len(read_events(table, columns={"energy": None})) == 4
    skipping = read_events(table, skip_bad_rows=True)
    assert (len(skipping), skipping.samples[0].columns["skipped"][0]) == (2, "2")
