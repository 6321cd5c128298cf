import pickle

import numpy as np
import pytest

from skysift.errors import UserError
from skysift.events.maps.write import write_map
from skysift.events.masks import read_region
from skysift.sky.geometry import compute_separation_rad, to_galactic
from skysift.sky.healpix import get_pixel_index

RNG = np.random.default_rng(1)
RA_RAD, DEC_RAD = RNG.uniform(0, 2 * np.pi, (3, 900)), np.arcsin(RNG.uniform(-1, 1, (3, 900)))
RA, DEC, L, B = np.degrees([RA_RAD, DEC_RAD, *to_galactic(RA_RAD, DEC_RAD)])
FROM_CENTRE = np.degrees(compute_separation_rad(RA_RAD, DEC_RAD, np.radians(5), np.radians(-70)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("abs(b)<10", abs(B) < 10),
        ("|b|<10", abs(B) < 10),
        ("|GLAT| < 10 && |l| < 30", (abs(B) < 10) & ((L < 30) | (L > 330))),
        ("-30 < l < 30", (L < 30) | (L > 330)),
        ("l > -30 and l < 30", (L < 30) | (L > 330)),
        ("abs(ra - 5) < 10", (RA < 15) | (RA > 355)),
        ("abs(5 - ra) < 10", (RA < 15) | (RA > 355)),
        ("(RA > 300) | (Dec < -5) & (b > 0)", (RA > 300) | ((DEC < -5) & (B > 0))),
        ("not sin(dec) > 0.5", DEC <= 30),
        ("disc:ra=5,dec=-70,radius=25", FROM_CENTRE <= 25),
    ],
)
def test_regions_hold_what_they_say(text, expected):
    region = pickle.loads(pickle.dumps(read_region(text)))
    assert (region.contains(RA_RAD, DEC_RAD) == expected).all()
    assert (read_region(region.describe()).contains(RA_RAD, DEC_RAD) == expected).all()
    assert region.varies_with_ra == ("sin(dec)" not in text)


def test_rounded_values_on_an_edge_stay_on_it():
    for dec in np.arange(-890, 890, 7) / 10:
        assert read_region(f"{dec} <= dec <= {dec}").contains(np.zeros(1), np.radians([dec]))


def test_a_map_gives_its_non_zero_pixels_or_those_of_one_value(tmp_path):
    values = np.arange(48) % 4
    write_map(tmp_path / "c.fits", {"CLUSTER": values, "C_1.11": 3 - values}, {"SEED": 7})
    actual = values[get_pixel_index(2, RA_RAD, DEC_RAD)]
    assert (read_region(tmp_path / "c.fits").contains(RA_RAD, DEC_RAD) == (actual != 0)).all()
    third = read_region(f"{tmp_path}/c.fits:3")
    assert (third.contains(RA_RAD, DEC_RAD) == (actual == 3)).all()
    other = read_region(f"{tmp_path}/c.fits:C_1.11=3")
    assert (other.contains(RA_RAD, DEC_RAD) == (actual == 0)).all()
    assert third.header["SEED"] == 7
    with pytest.raises(UserError, match="no pixels equal to 9"):
        read_region(f"{tmp_path}/c.fits:9")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("energy>5", "uses energy"),
        ("plane.fits", "is no file"),
        ("disc:ra=1,dec=2", "radius="),
        ("disc:ra=1,dec=95,radius=3", "-90..90"),
        ("-30 < l < 300", "keep l in"),
        ("350 < ra < 370", "keep ra in"),
        ("350 < ra < 10", "across zero"),
        ("ra > 350 and b > 0 and ra < 10", "across zero"),
        ("dec_rad > 0.5", "not in degrees"),
        ("b <", "cannot read"),
        ("open('x') > b", "cannot read"),
        ("b.real > 0", "cannot read"),
        ("b > 0 # or l > 0", "cannot read"),
        ("b > " + "1 + " * 2000 + "1", "limit"),
    ],
    ids=lambda value: value[:25],
)
def test_bad_regions_are_refused(text, message):
    with pytest.raises(UserError, match=message):
        read_region(text)
