import numpy as np
import pytest

from skysift.errors import UserError
from skysift.events.maps.write import write_map
from skysift.events.read import read_events
from skysift.sky.geometry import compute_separation_rad, to_galactic
from skysift.sky.healpix import get_pixel_index
from skysift.sky.shapes import Disc


def simulate_table(count=600, seed=1):
    rng = np.random.default_rng(seed)
    ra, dec = rng.uniform(0, 2 * np.pi, count), np.arcsin(rng.uniform(-1, 1, count))
    lon, lat = np.degrees(to_galactic(ra, dec))
    return {
        "RA": np.degrees(ra),
        "Dec": np.degrees(dec),
        "lon": lon,
        "lat": lat,
        "in_plane": abs(lat) < 10,
        "distance": np.degrees(compute_separation_rad(ra, dec, 1, 0.3)),
        "sindec": np.sin(dec),
        "quality": rng.random(count),
        "flag": rng.integers(0, 2, count),
    }


TABLE = simulate_table()


@pytest.mark.parametrize("cuts", ["l > -30 and l < 30", ["l > -30", "flag >= 0 and GLON < 30"]])
def test_a_range_across_zero_may_come_in_parts(cuts):
    expected = np.flatnonzero((TABLE["lon"] < 30) | (TABLE["lon"] > 330))
    assert list(read_events(TABLE, cuts=cuts).row) == list(expected)


@pytest.mark.parametrize(
    ("cut", "count"),
    [("distance > 3", 100), ("in_plane == 0", 600), ("abs(lat) > 10", 8), ("lon > 30", 8)],
)
def test_a_cut_on_a_column_computed_from_position_is_refused(cut, count):
    with pytest.raises(UserError, match="depends on position"):
        read_events(simulate_table(count), cuts=cut)


@pytest.mark.parametrize("count", [8, 30, 600])
def test_other_columns_and_those_of_declination_alone_may_be_cut_on(count):
    for seed in range(10):
        cut = "sindec > -0.9 and quality > 0.1 or flag == 1"
        assert read_events(simulate_table(count, seed), cuts=cut).allowed is None


def test_strong_source_does_not_imply_position_dependence():
    table, rng = simulate_table(), np.random.default_rng(2)
    table["RA"][:300], table["Dec"][:300] = rng.normal([[80], [20]], 0.5, (2, 300))
    table["quality"][:300] += 0.5
    assert len(read_events(table, cuts="quality > 0.5")) > 400


@pytest.mark.parametrize(
    "name", ["fermi_2fhl/fermi_2fhl_events.fits.gz", "icecube_10yr/IC40_exp.csv"]
)
def test_public_files_may_be_cut_on_their_local_angles(data, name):
    cut = "|B| > 10 and THETA < 60" if "fermi" in name else "`Azimuth[deg]` < 180 and |b| > 10"
    assert read_events(data / name, cuts=cut).allowed.describe() == "abs(b) > 10"


def test_column_with_coordinate_name_but_other_values():
    table = {**TABLE, "L": 300 * TABLE["quality"], "B": TABLE["lat"], "dE": TABLE["quality"]}
    with pytest.raises(UserError, match="column L does not hold"):
        read_events(table, cuts="L > 150")
    assert len(read_events(table, cuts="glon > 150")) == np.sum(TABLE["lon"] > 150)
    assert read_events(table, cuts="B > 0").allowed.describe() == "b > 0"
    for cut, columns in ("L > 150", {"l": None}), ("L > 150", {"energy": "L"}), ("dE > 0.5", {}):
        events = read_events(table, cuts=cut, columns=columns)
        assert (len(events), events.allowed) == (np.sum(TABLE["quality"] > 0.5), None)


@pytest.mark.parametrize(
    ("cut", "columns"),
    [("ra_rad < 3", {}), ("x < 3", {"ra": "x:rad", "dec": "Dec:deg"}), ("zenith < 90", {})],
)
def test_radians_are_not_compared_with_degrees(cut, columns):
    table = {**TABLE, "x": np.radians(TABLE["RA"]), "zenith": 3 * TABLE["quality"]}
    with pytest.raises(UserError, match="in degrees"):
        read_events(table, cuts=cut, columns=columns)


@pytest.mark.parametrize("kind", ["disc", "region", "map", "path"])
def test_region_cut_restricts_events_and_allowed_region(kind, tmp_path):
    ra_rad, dec_rad = np.radians([TABLE["RA"], TABLE["Dec"]])
    labels = np.arange(48) % 4
    write_map(tmp_path / "map.fits", {"LABEL": labels}, {})
    in_disc = compute_separation_rad(ra_rad, dec_rad, *np.radians([5, 20])) <= np.radians(40)
    cut, expected = {
        "disc": ("disc:ra=5,dec=20,radius=40", in_disc),
        "region": (Disc(5, 20, 40), in_disc),
        "map": (f"{tmp_path}/map.fits:LABEL=3", labels[get_pixel_index(2, ra_rad, dec_rad)] == 3),
        "path": (tmp_path / "map.fits", labels[get_pixel_index(2, ra_rad, dec_rad)] != 0),
    }[kind]
    events = read_events(TABLE, cuts=[cut, "flag == 1"])
    assert np.array_equal(events.row, np.flatnonzero(expected & (TABLE["flag"] == 1)))
    assert np.array_equal(events.allowed.contains(ra_rad, dec_rad), expected)
