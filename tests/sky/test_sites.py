import numpy as np
import pytest

from skysift.errors import UserError
from skysift.events.read import read_events
from skysift.sky.geometry import compute_separation_rad
from skysift.sky.sites import convert_local_to_equatorial, parse_azimuth, parse_site


def compute_max_error_deg(a, b):
    return np.degrees(compute_separation_rad(a.ra_rad, a.dec_rad, b.ra_rad, b.dec_rad)).max()


@pytest.mark.parametrize("azimuth", ["antares-utm", "east-north,offset=1.926"])
def test_the_antares_benchmark(data, azimuth):
    path = data / "km3net/antares_coordinate_systems_benchmark.csv"
    published = read_events(path, columns={"ra": "RA-J2000", "dec": "DEC-J2000"})
    assert (
        compute_max_error_deg(read_events(path, site="antares", azimuth=azimuth), published) < 0.01
    )


def test_icecube_directions(data):
    path = data / "icecube_10yr/IC40_exp.csv"
    converted = read_events(path, site="icecube", azimuth="icecube")
    assert converted.samples[0].frame == "local"
    assert compute_max_error_deg(converted, read_events(path)) < 0.01


@pytest.mark.parametrize(
    ("name", "north_deg", "east_deg"),
    [
        ("north-east", 0, 90),
        ("north-west", 0, 270),
        ("east-north", 90, 0),
        ("south-west", 180, 270),
        ("south-east", 180, 90),
    ],
)
def test_conventions_at_the_equator(name, north_deg, east_deg):
    zenith, azimuth = np.radians([[90, 90, 0], [north_deg, east_deg, 0]])
    site = parse_site("latitude=0,longitude=10")
    ra, dec = np.degrees(
        convert_local_to_equatorial(zenith, azimuth, np.full(3, 51544.5), site, parse_azimuth(name))
    )
    np.testing.assert_allclose(dec, [90, 0, 0], atol=0.01)
    # Greenwich sidereal time at J2000.0 is 280.46 degrees.
    np.testing.assert_allclose(ra[1:], [20.46, 290.46], atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "`site` and `azimuth`"),
        ({"site": "antares"}, "`azimuth` is one of"),
        ({"site": "atlantis", "azimuth": "north-east"}, "`site` is one of"),
        ({"site": "orca", "azimuth": "north-east"}, "cannot tell what these times count"),
    ],
)
def test_nothing_is_assumed(options, message):
    with pytest.raises(UserError, match=message):
        read_events(zenith=[30, 100], azimuth_deg=[20, 200], time=[1.2e9, 1.3e9], **options)
