import numpy as np
import pytest
from scipy.integrate import quad

from skysift.errors import UserError
from skysift.models import PowerLaw
from skysift.response.effective_area import read_effective_area
from skysift.response.livetime import read_good_time_intervals

BY_DECLINATION = """\
# log10(E_nu/GeV)_min log10(E_nu/GeV)_max Dec_nu_min[deg] Dec_nu_max[deg] A_Eff[cm^2]
2 3 -30 0 100
3 5 -30 0 2000
2 3 0 90 300
3 5 0 90 4000
"""
BY_ZENITH = """\
E_min[GeV],E_max[GeV],cos(zenith)_min,cos(zenith)_max,Aeff[m^2]
100,1000,-1,0,0.03
100,1000,0,0.5,0.01
1000,1e5,-1,0,0.4
1000,1e5,0,0.5,0.2
"""


def write_table(tmp_path, text):
    (tmp_path / "table.txt").write_text(text)
    return tmp_path / "table.txt"


@pytest.mark.parametrize("text", [BY_DECLINATION, BY_ZENITH])
@pytest.mark.parametrize("index", [1, 2, 3.2])
def test_events_are_the_integral_of_flux_times_area(tmp_path, text, index):
    area = read_effective_area(write_table(tmp_path, text))
    low, high = (
        quad(lambda e: (e / 1000) ** -index, *bounds)[0] for bounds in [(100, 1e3), (1e3, 1e5)]
    )
    expected = np.array([0, 100 * low + 2000 * high, 300 * low + 4000 * high])
    counts = area.compute_events_per_flux(np.radians([-40, -10, 90]), PowerLaw(index), 7)
    np.testing.assert_allclose(counts, 7 * expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("3 5 0 90 4000\n", "", "exactly one row"),
        ("3 5 0 90", "2 3 0 90", "exactly one row"),
        ("2 3 0", "2 2.5 0", "line 4.*start of the next bin"),
        ("4000", "-4000", "not an area"),
        ("[cm^2]", "", "name its unit"),
        ("Dec_nu_max", "other", "no column Dec_nu_max"),
    ],
)
def test_malformed_table_is_refused(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=cause):
        read_effective_area(write_table(tmp_path, BY_DECLINATION.replace(old, new)))


def test_live_time_counts_overlapping_runs_once(tmp_path):
    runs = write_table(tmp_path, "MJD_start MJD_stop\n10 11\n1 4\n2 3\n3.5 5\n")
    assert (
        read_good_time_intervals(runs).livetime_s
        == read_good_time_intervals("5").livetime_s
        == read_good_time_intervals(5).livetime_s
        == 5 * 86400
    )
    with pytest.raises(UserError, match="must be positive"):
        read_good_time_intervals("0")


def test_icecube_releases_agree_in_their_two_layouts(data):
    older = read_effective_area(data / "icecube_10yr" / "IC40_effectiveArea.csv")
    newer = read_effective_area(data / "icecube_3yr" / "IC86-2012-TabulatedAeff.txt.gz")
    dec_rad = np.radians([-45, 10, 45])
    rates = [area.compute_events_per_flux(dec_rad, PowerLaw(2), 1) for area in (older, newer)]
    # The whole detector is a few times its half, and both see the northern sky best.
    assert np.all((rates[1] > rates[0]) & (rates[1] < 10 * rates[0]))
    assert all(rate[2] > 3 * rate[0] for rate in rates)
    assert read_good_time_intervals(
        data / "icecube_10yr" / "IC40_uptime.csv"
    ).livetime_s / 86400 == pytest.approx(376.4, abs=0.1)
