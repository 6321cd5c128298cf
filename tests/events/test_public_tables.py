"""Every public table reads as it was published."""

import pytest

import skysift
from skysift.errors import UserError
from skysift.events.catalog import read_catalog
from skysift.events.read import read_events
from skysift.events.tables import read_table

#: The numbers of rows and columns, and the first two values.
TABLES = {
    "antares/ANTARES0717.dat": (8754, 5, 19.5, 68.2),
    "antares/antares_randomised.txt": (13283, 6, 0.377314, -0.710681),
    "auger/Arrival_directions_8EeV_Science_2017.dat.gz": (32187, 7, 2004, 1),
    "auger/AugerApJS2022_Yr_JD_UTC_Th_Ph_RA_Dec_E_Expo.dat": (2635, 9, 2004, 19),
    "catalogs/Lunardini_SBG_catalog.dat": (44, 13, "NGC0055", "NGC0055"),
    "catalogs/icecube_10yr_sources.txt": (110, 8, "PKS 2320-035", "FSRQ"),
    "catalogs/icecube_2510.13403_tab_gammaray_110sources.csv": (110, 9, "NGC 1068", 40.67),
    "fermi_2fhl/fermi_2fhl_events.fits.gz": (60275, 23, 145927.23, 291.6619),
    "fermi_2fhl/gll_psch_v09.fit.gz": (360, 40, "2FHL J0008.1+4709", 2.0437),
    "icecube_10yr/IC40_effectiveArea.csv": (2000, 5, 2.0, 2.2),
    "icecube_10yr/IC40_exp.csv": (36900, 7, 54562.379, 3.31),
    "icecube_10yr/IC40_uptime.csv": (1420, 2, 54562.372, 54562.706),
    "icecube_10yr/IC79_uptime.csv": (1049, 2, 55348.312, 55348.626),
    "icecube_10yr/IC86_II_effectiveArea.csv": (2000, 5, 2.0, 2.2),
    "icecube_10yr/IC86_II_uptime.csv": (1189, 2, 56043.423, 56043.757),
    "icecube_10yr/IC86_I_uptime.csv": (1081, 2, 55694.99, 55695.325),
    "icecube_3yr/IC79-2010-TabulatedAeff.txt.gz": (14000, 5, 100.0, 125.9),
    "icecube_3yr/IC79-2010-events.txt.gz": (93133, 7, 55348.314, 5.1953),
    "icecube_3yr/IC86-2011-TabulatedAeff.txt.gz": (14000, 5, 100.0, 125.9),
    "icecube_3yr/IC86-2011-events.txt.gz": (136244, 7, 55694.992, 4.5508),
    "icecube_3yr/IC86-2012-TabulatedAeff.txt.gz": (14000, 5, 100.0, 125.9),
    "icecube_3yr/IC86-2012-events.txt.gz": (105300, 7, 56043.427, 4.9467),
    "icecube_dr2/IC86_effectiveArea.tab": (2000, 5, 2.0, 2.2),
    "icecube_ic40/IceCube40_publicData.txt": (12876, 6, 1.7017, 0.19705),
    "icecube_ngc1068/event_list.txt": (19452, 4, 3.0858092, 0.73791619),
    "icecube_ngc1068/llh_contour_1D.txt": (300, 4, 0.31622777, 14.479979),
    "icecube_txs/Aeff_IC40.txt": (70, 3, 2.0, 2.1),
    "icecube_txs/Aeff_IC59.txt": (70, 3, 2.0, 2.1),
    "icecube_txs/Aeff_IC79.txt": (70, 3, 2.0, 2.1),
    "icecube_txs/Aeff_IC86a.txt": (70, 3, 2.0, 2.1),
    "icecube_txs/Aeff_IC86b.txt": (70, 3, 2.0, 2.1),
    "icecube_txs/Aeff_IC86c.txt": (70, 3, 2.0, 2.1),
    "icecube_txs/Fig_S4_tabulated.txt": (28, 24, -1.0, -0.75),
    "icecube_txs/events_IC40.txt": (31, 5, 54567.352, 79.39),
    "icecube_txs/events_IC59.txt": (109, 5, 54975.42, 75.42),
    "icecube_txs/events_IC79.txt": (97, 5, 55361.63, 77.84),
    "icecube_txs/events_IC86a.txt": (109, 5, 55700.019, 77.94),
    "icecube_txs/events_IC86b.txt": (320, 5, 56067.077, 76.76),
    "icecube_txs/events_IC86c.txt": (591, 5, 57161.051, 76.78),
    "icecube_txs/list_of_samples.txt": (6, 4, "IC40", "2008 Apr 5"),
    "km3net/antares_coordinate_systems_benchmark.csv": (17, 12, "2007-10-04", "03:03:03"),
    "km3net/basic_analysis_sample.h5:event_info": (3484, 17, -1, 5),
    "km3net/muon_cc_498.root": (307, 16, 0, 33554432),
    "km3net/tracks_and_showers_v9.2.root:E": (30, 18, 0, 0),
    "magic/magic04.data": (19020, 11, 28.7967, 16.0021),
    "transients/GRBweb_Summary_table.txt.gz": (8512, 15, "GRB240821A", "None"),
    "transients/IceCube_Gold_Bronze_Tracks.csv": (364, 22, "IC110514A", 118178),
    "icecube_dr2/IC86_smearing.csv.xz": (3_360_000, 11, 2.0, 2.5),
}
NOT_TABLES = "LICENSE", "README", "readme", "galactic", "exposure_cube", "S190814bv", "bayestar"
GRB_LIST = "transients/GRBweb_Summary_table.txt.gz"
HEADERLESS = {"columns": {"ra": 1, "dec": 2}, "angles": "rad"}


def test_every_table_is_listed(data):
    names = {path.relative_to(data).as_posix() for path in data.glob("*/*")}
    tables = {name for name in names if not any(word in name for word in NOT_TABLES)}
    assert tables == {name.partition(":")[0] for name in TABLES}


@pytest.mark.parametrize("name", TABLES)
def test_table_shape_and_first_values(data, name):
    table = read_table(f"{data}/{name}", lambda names: names[:2])
    shape = len(table), len(table.meta["origin"].names)
    values = [value.item() for value in list(table[0])[:2]]
    assert (*shape, *values) == pytest.approx(TABLES[name])


@pytest.mark.parametrize(
    ("name", "options", "count", "ra_deg", "dec_deg", "fields"),
    [
        ("antares/ANTARES0717.dat", {}, 8754, 68.2, 19.5, "mjd energy error"),
        ("antares/antares_randomised.txt", HEADERLESS, 13_283, 21.618, -40.719, ""),
        ("auger/Arrival*", {}, 32_187, 208.9, -11.8, "mjd"),
        ("auger/AugerApJS*", {}, 2635, 295.6, -31.0, "mjd energy"),
        ("fermi_2fhl/*events*", {}, 60_275, 291.662, 42.234, "mjd energy"),
        ("icecube_10yr/IC40_exp.csv", {}, 36_900, 203.024, 16.76, "mjd energy error"),
        ("icecube_3yr/IC79*events*", {}, 93_133, 294.14, -20.95, "mjd energy error"),
        ("icecube_ic40/*", HEADERLESS, 12_876, 97.5, 11.29, ""),
        ("icecube_ngc1068/event*", {"angles": "rad"}, 19_452, 42.279, 4.958, "energy error"),
        ("icecube_txs/events_IC86b.txt", {}, 320, 76.76, 5.38, "mjd energy error"),
        (GRB_LIST, {}, 8512, 354.23, -10.18, "mjd repeats"),
        # One alert has no time.
        ("transients/Ice*", {"skip_bad_rows": True}, 363, 138.47, -1.94, "mjd energy skipped"),
    ],
)
def test_event_lists(data, name, options, count, ra_deg, dec_deg, fields):
    events = read_events(*data.glob(name), **options)
    assert (len(events), list(events.samples[0].columns)[2:]) == (count, fields.split())
    assert (events.ra_deg[0], events.dec_deg[0]) == pytest.approx((ra_deg, dec_deg), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "count", "first_name", "ra_deg"),
    [
        ("catalogs/Lunardini*", 44, "NGC0055", 3.72),
        ("catalogs/icecube_10yr*", 110, "PKS 2320-035", 350.88),
        ("catalogs/icecube_2510*", 110, "NGC 1068", 40.67),
        ("fermi_2fhl/gll*", 360, "2FHL J0008.1+4709", 2.0437),
        (GRB_LIST, 8512, "GRB240821A", 354.23),
        ("transients/Ice*", 364, "IC110514A", 138.47),
    ],
)
def test_catalogues(data, name, count, first_name, ra_deg):
    catalog = read_catalog(*data.glob(name))
    assert (len(catalog), catalog.names[0], catalog.notes) == (count, first_name, ())
    assert catalog.ra_deg[0] == pytest.approx(ra_deg)


def test_bursts_with_equal_positions_are_read_but_not_searched(data):
    with pytest.raises(UserError, match="23 pairs"):
        skysift.search(read_events(data / GRB_LIST), "twopoint", trials=9, workers=1)
    assert len(read_events(data / GRB_LIST, skip_bad_rows=True)) == 8512 - 23
