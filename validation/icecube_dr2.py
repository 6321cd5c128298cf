"""Signal events drawn from IceCube's IC86 response tables, independently of skysift's code."""

from functools import cache

import numpy as np

from tests.public_data import DATA

SMEARING = DATA / "icecube_dr2" / "IC86_smearing.csv.xz"
AREA = DATA / "icecube_dr2" / "IC86_effectiveArea.tab"
#: The tables describe a later processing of this season.
EVENTS = DATA / "icecube_3yr" / "IC86-2012-events.txt.gz"


@cache
def load_area():
    """Rows of log10(E) min and max, declination min and max, and cm2."""
    return np.loadtxt(AREA.read_text().replace('"', "").splitlines())


@cache
def load_smearing():
    rows = np.loadtxt(SMEARING)
    return rows[rows[:, -1] > 0]


def compute_rates(dec_deg, index):
    """Fine steps of log10(E), and their events per second for 1 / (GeV cm2 s) at 1 TeV."""
    area = load_area()
    area = area[(area[:, 2] <= dec_deg) & (dec_deg < area[:, 3])]
    log10_gev = np.arange(2.005, 9, 0.01)
    area_cm2 = area[area[:, 0].searchsorted(log10_gev) - 1, 4]
    return log10_gev, area_cm2 * 10 ** (log10_gev - index * (log10_gev - 3)) * np.log(10) * 0.01


def draw_events(rng, ra_deg, dec_deg, index, count):
    """Columns of `Events` for a point source with a power law."""
    rows = load_smearing()
    rows = rows[(rows[:, 2] <= dec_deg) & (dec_deg < rows[:, 3])]
    log10_gev, rates = compute_rates(dec_deg, index)
    cumulative = np.append(0, np.cumsum(rates))
    first, stop = log10_gev.searchsorted(rows[:, :2].T)
    weights = rows[:, -1] * (cumulative[stop] - cumulative[first])
    rows = rng.choice(rows, count, p=weights / weights.sum())
    log10_measured, offset_deg, error_deg = rng.uniform(rows[:, 4:10:2], rows[:, 5:10:2]).T
    offset, dec, bearing = (
        np.radians(offset_deg),
        np.radians(dec_deg),
        rng.uniform(0, 2 * np.pi, count),
    )
    sine = np.sin(dec) * np.cos(offset) + np.cos(dec) * np.sin(offset) * np.cos(bearing)
    east = np.sin(bearing) * np.sin(offset) * np.cos(dec)
    return {
        "ra_deg": (ra_deg + np.degrees(np.arctan2(east, np.cos(offset) - np.sin(dec) * sine)))
        % 360,
        "dec_deg": np.degrees(np.arcsin(sine)),
        "energy": 10**log10_measured,
        "error_deg": error_deg,
    }
