"""Compare fits with SkyLLH's at 20 injected sources in IC86-2012, with IceCube's smearing table.

SkyLLH must be on PYTHONPATH.
"""

import tempfile

import numpy as np

from skysift import Dataset, Events, read_events
from skysift.background.choose import make_background
from skysift.methods.likelihood import Likelihood
from skysift.response.read import read_response
from validation import icecube_dr2
from validation import likelihood_peer as peer

DECLINATIONS_DEG = [-61, -45, -31, -19, *np.linspace(-3, 68, 16).round(1)]
#: RA, declination, spectral index and number of events.
SOURCES = [
    (k * 137.5 % 360, dec, 2 + k % 3 / 2, 20 if dec < -10 else 40 + 40 * (k % 3))
    for k, dec in enumerate(DECLINATIONS_DEG)
]
AT = [source[:2] for source in SOURCES]


def make_events():
    rng, data = np.random.default_rng(1), read_events(icecube_dr2.EVENTS)
    parts = [icecube_dr2.draw_events(rng, *source) for source in SOURCES]
    parts.append(data.columns() | {"ra_deg": rng.uniform(0, 360, len(data))})
    return Events(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def fit_sources(events, response, psf):
    """The hypothesis grid, and rows of TS, events, index and flux."""
    options = {"response": response, "psf": psf, "good_time_intervals": peer.LIVETIME_DAYS}
    background = make_background(Dataset(events, scramble="ra", **options))
    bound = Likelihood(at=AT).bind(background)
    candidates = bound.examine(background.observed(bound.needs)).candidates
    names = "ts", "n_signal", "spectral_index", "flux_at_1_tev_per_gev_cm2_s"
    return bound.grid, np.array([[item.details[name] for name in names] for item in candidates])


def compare_matched_fits(analysis, fits):
    print("Given the same densities\n    RA    dec      TS  SkyLLH  events  SkyLLH  index SkyLLH")
    differences = []
    for (ra, dec), (ts, count, index, _) in zip(AT, fits, strict=True):
        analysis.change_source(peer.make_source(ra, dec))
        peer_ts, peer_count, peer_index = peer.fit_source(analysis)
        differences.append([ts / peer_ts - 1, count / peer_count - 1, index - peer_index])
        print(
            f"{ra:6.1f} {dec:+6.1f} {ts:7.2f} {peer_ts:7.2f} {count:7.2f} {peer_count:7.2f}",
            f"{index:6.2f} {peer_index:6.2f}",
        )
    match_count = np.all(np.abs(differences) <= [0.02, 0.05, 0.05], axis=1).sum()
    print(f"{match_count} of {len(AT)} agree: TS within 2%, events within 5%, index within 0.05")
    print("Largest differences: {:.2%}, {:.2%} and {:.3f}".format(*np.abs(differences).max(axis=0)))


def fit_with_skyllh_defaults(directory, ra_deg, dec_deg):
    analysis = peer.make_default_analysis(directory, ra_deg, dec_deg)
    ts, count, index = peer.fit_source(analysis)
    flux_per_event = analysis.calculate_fluxmodel_scaling_factor(np.array([count, index]))
    return ts, count, index, count * flux_per_event


def compare_with_truth(name, fits):
    _, decs, indices, counts = np.transpose(SOURCES)
    rates = [icecube_dr2.compute_rates(*pair)[1].sum() for pair in zip(decs, indices, strict=True)]
    fluxes = counts / rates / (peer.LIVETIME_DAYS * 86400)
    for label, rows in ("north", decs > -10), ("south", decs < -10):
        events, index_errors = (fits[:, 1] / counts)[rows], (fits[:, 2] - indices)[rows]
        print(
            f"{name:24} {label} TS {fits[rows, 0].mean():6.1f}",
            f" events / true {events.mean():.3f} +- {events.std(ddof=1) / rows.sum() ** 0.5:.3f}",
            f" index - true {index_errors.mean():+.3f},",
            f"r.m.s. {np.mean(index_errors**2) ** 0.5:.3f}",
            f" median flux / true {np.median((fits[:, 3] / fluxes)[rows]):.2f}",
            flush=True,
        )


def main():
    events, response = make_events(), read_response(icecube_dr2.SMEARING, icecube_dr2.AREA)
    grid, gaussian_fits = fit_sources(events, response, "gaussian")
    with tempfile.TemporaryDirectory() as directory:
        peer.write_response(directory)
        peer.write_events(directory, events)
        compare_matched_fits(peer.make_matched_analysis(grid, directory), gaussian_fits)
        print("\nEach program with its own densities")
        compare_with_truth("skysift", fit_sources(events, response, None)[1])
        compare_with_truth("skysift, --psf gaussian", gaussian_fits)
        skyllh_fits = [fit_with_skyllh_defaults(directory, *position) for position in AT]
        compare_with_truth("SkyLLH", np.array(skyllh_fits))


if __name__ == "__main__":
    main()
