"""The EM search on Fermi-LAT photons above 50 GeV, against the 2FHL catalogue."""

import argparse

import numpy as np
from astropy.table import Table

import skysift
from skysift.sky.geometry import compute_separation_rad, to_galactic
from tests.public_data import DATA

DIRECTORY = DATA / "fermi_2fhl"
PAIR = "1ES 1215+303", "PG 1218+304"


def search(trials, **settings):
    events = skysift.read_events(DIRECTORY / "fermi_2fhl_events.fits.gz", cuts=["abs(b)>10"])
    exposure = DIRECTORY / "fermi_2fhl_exposure_cube_hpx.fits.gz"
    settings |= {"background_map": exposure, "map_frame": "galactic"}
    return skysift.search(events, "em", trials=trials, seed=1, workers=1, **settings)


def read_2fhl():
    return Table.read(DIRECTORY / "gll_psch_v09.fit.gz", hdu=1, unit_parse_strict="silent")


def select_bright(catalogue):
    return np.asarray((catalogue["TS"] > 100) & (np.abs(catalogue["GLAT"]) > 10))


def compute_separations_deg(candidates, catalogue):
    """From each candidate (rows) to each source (columns)."""
    ra, dec = np.radians([(c.ra_deg, c.dec_deg) for c in candidates]).T[:, :, None]
    positions = (np.radians(np.asarray(catalogue[name], float)) for name in ("RAJ2000", "DEJ2000"))
    return np.degrees(compute_separation_rad(ra, dec, *positions))


def report(result):
    catalogue = read_2fhl()
    detected = [c for c in result.candidates if c.p_post < 0.01]
    separations, bright = compute_separations_deg(detected, catalogue), select_bright(catalogue)
    compact = np.array([c.details["width_deg"] < 0.3 for c in detected])
    print(f"{len(result.events):,} photons, {len(detected)} candidates with post-trial p < 0.01")
    nearest = separations[:, bright].min(axis=0)
    print(f"TS > 100: {np.sum(nearest < 0.1)} of {bright.sum()} within 0.1 deg", end=", ")
    print(f"median {np.median(nearest):.3f}, worst {nearest.max():.3f}")
    matched = separations[compact].min(axis=1) < 0.2
    print(f"narrower than 0.3 deg: {matched.sum()} of {compact.sum()} within 0.2 deg of a source")
    for name in PAIR:
        to_source = separations[
            :, [str(association).strip() for association in catalogue["ASSOC"]].index(name)
        ]
        details = detected[to_source.argmin()].details
        print(f"{name}: {to_source.min():.3f} deg away, {details['n_fitted']:.1f} photons")
    extended = [c for c in detected if c.details["extended"]]
    print(f"{len(extended)} extended of {np.sum(~compact)} wider; with the unmatched ones:")
    for c, narrow, offset in zip(detected, compact, separations.min(axis=1), strict=True):
        if not narrow or offset >= 0.2:
            lon, lat = np.degrees(to_galactic(*np.radians([c.ra_deg, c.dec_deg])))
            print(
                f"  l {lon:6.1f}  b {lat:5.1f}  width {c.details['width_deg']:5.2f}  photons "
                f"{c.details['n_fitted']:6.1f}  p {c.p_post:.3f}  nearest source {offset:5.2f} deg"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--no-energy", action="store_true")
    report(search(**vars(parser.parse_args())))
