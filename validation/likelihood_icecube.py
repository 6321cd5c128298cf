"""The likelihood on three IceCube seasons: trials' hot spots, and injected sources."""

from dataclasses import replace

import numpy as np

from skysift import read_events
from skysift.background.choose import make_background
from skysift.background.streams import Stream
from skysift.likelihood.position import FIT_DEC, FIT_RA, N_SIGNAL, SCORE
from skysift.methods.likelihood import Likelihood
from skysift.sky.geometry import TURN, apply_offset, compute_separation_rad
from skysift.stats.significance import assess
from tests.public_data import DATA

TRIALS = 60
INJECTED = (77.4, 5.7, 45), (200.0, -60.0, 35), (300.0, 80.0, 45)
POLE_DEG = 85.0


def find_hot_spots(bound, batch):
    return np.array([search.find_best_fit()[0] for search in bound.iterate_searches(batch, 0)])


def compute_max_event_fraction(grid, batch, fit):
    """The fraction of a point's summed log(1 + n r) that its strongest event gives."""
    ra_rad, dec_rad = batch.ra_rad[0], batch.dec_rad[0]
    nearby = np.flatnonzero(np.abs(dec_rad - fit[FIT_DEC]) < 0.1)
    ra_rad, dec_rad, variance = ra_rad[nearby], dec_rad[nearby], grid.variance[nearby]
    distance_rad = compute_separation_rad(ra_rad, dec_rad, fit[FIT_RA], fit[FIT_DEC])
    kernels = np.exp(-(distance_rad**2) / (2 * variance)) / (TURN * variance)
    terms = np.log1p(fit[N_SIGNAL] * kernels / grid.background.density().at(ra_rad, dec_rad))
    return terms.max() / terms.sum()


def inject_source(background, seed, ra_deg, dec_deg, count):
    """A scrambled dataset, with events of the source's declination moved onto it."""
    events, rng = background.draw_events(2, seed, Stream.INJECTION), np.random.default_rng(seed)
    indices = rng.choice(np.flatnonzero(np.abs(events.dec_deg - dec_deg) < 3), count, replace=False)
    offsets = rng.normal(0, np.radians(np.maximum(events.error_deg[indices], 0.2)), (2, count))
    ra, dec = events.ra_deg.copy(), events.dec_deg.copy()
    ra[indices], dec[indices] = np.degrees(apply_offset(*np.radians([ra_deg, dec_deg]), *offsets))
    return background.with_events(replace(events, ra_deg=ra, dec_deg=dec))


def main():
    background = make_background(read_events(sorted((DATA / "icecube_3yr").glob("*-events.*"))))
    bound = Likelihood().bind(background)
    fits, fractions = [], []
    for trial in range(TRIALS):
        batch = background.draw(1, [trial])
        fits.append(find_hot_spots(bound, batch))
        fractions.append(compute_max_event_fraction(bound.grid, batch, fits[-1][0]))
    fits = np.array(fits)
    dec_deg = np.degrees(fits[..., FIT_DEC])
    print(f"{'channel':30} median score  beyond {POLE_DEG:g} deg  most in one 2 deg band")
    for k, channel in enumerate(bound.channels):
        max_band_count = np.histogram(dec_deg[:, k], 90, (-90, 90))[0].max()
        polar_count = np.sum(np.abs(dec_deg[:, k]) > POLE_DEG)
        print(
            f"{channel:30}{np.median(fits[:, k, SCORE]):10.1f}{polar_count:12}{max_band_count:16}"
        )
    print(
        f"{np.mean(np.abs(dec_deg) > POLE_DEG):.2%} of hot spots lie beyond {POLE_DEG:g} deg, "
        f"which is {1 - np.sin(np.radians(POLE_DEG)):.2%} of the sky.\n"
        f"The strongest event gives a median {np.median(fractions):.0%} of the best point's sum, "
        f"and at most {np.max(fractions):.0%}."
    )
    for seed, (ra_deg, dec_deg, count) in enumerate(INJECTED):
        injected = inject_source(background, seed, ra_deg, dec_deg, count)
        injected_fits = find_hot_spots(Likelihood().bind(injected), injected.observed())
        p_post = assess(
            injected_fits[:, SCORE], fits[..., SCORE].T, [slice(0, len(injected_fits))]
        ).p_post
        offset_rad = compute_separation_rad(
            *injected_fits[0, [FIT_RA, FIT_DEC]], *np.radians([ra_deg, dec_deg])
        )
        print(
            f"{count} events at dec {dec_deg:+g}: TS {injected_fits[0, SCORE]:.1f}, "
            f"{injected_fits[0, N_SIGNAL]:.1f} "
            f"events, {np.degrees(offset_rad):.2f} deg away; p_post {p_post:.3f}"
        )


if __name__ == "__main__":
    main()
