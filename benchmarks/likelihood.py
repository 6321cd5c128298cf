"""The likelihood method on one core. With SkyLLH on PYTHONPATH, that is timed too."""

import argparse
import importlib.util
import tempfile

from benchmarks.timing import measure_baseline_seconds, measure_cpu_seconds
from skysift import read_events, simulate
from skysift.background.choose import make_background
from skysift.likelihood.neighbours import index_events
from skysift.methods.likelihood import Likelihood
from skysift.methods.likelihood.maps import ScoreMaps
from skysift.response.read import read_response
from skysift.trials.scorer import Scorer
from tests.public_data import DATA
from validation import icecube_dr2

IC40 = DATA / "icecube_10yr" / "IC40_exp.csv"
CATALOG = DATA / "catalogs" / "icecube_10yr_sources.txt"
TXS_0506 = 77.36, 5.69
PIXELS = 12 * 128**2


def time_trial(background, trials, repeats=2, **settings):
    """Drawing the trial is included."""
    scorer = Scorer(background, [Likelihood(**settings)])
    return measure_cpu_seconds(lambda: scorer.score_trials(1, range(trials)), repeats) / trials


def time_map(background):
    """An exact fit at every pixel, which a trial does not need."""
    selection = Likelihood(source_width=0, no_energy=True).bind(background).grid.selections[0]
    static, maps = selection.make_static_data(), ScoreMaps(128)

    def fit_all():
        batch = background.draw(1, [0])
        maps.fit_pixels(
            index_events(static, batch.ra_rad[0], batch.dec_rad[0]), selection.hypotheses[0].signal
        )

    return measure_cpu_seconds(fit_all, 2)


def time_skyllh(directory, events):
    """For a trial at a fixed point, and for a fit at one more position of one trial."""
    from validation import likelihood_peer as peer

    peer.write_events(directory, events)
    analysis = peer.make_default_analysis(directory, *TXS_0506)
    random = peer.RandomStateService(seed=1)

    def scan():
        for ra_deg in range(0, 360, 6):
            analysis.change_source(peer.make_source(ra_deg, TXS_0506[1]), False)
            peer.fit_source(analysis)

    trial = measure_cpu_seconds(lambda: [analysis.do_trial(random) for _ in range(60)], 2) / 60
    return trial, measure_cpu_seconds(scan, 2) / 60


def print_timing(label, seconds, peer=None, peer_seconds=None):
    comparison = (
        f"   {peer}: {peer_seconds:.3g} s, {peer_seconds / seconds:,.0f} times as long"
        if peer_seconds
        else ""
    )
    print(f"{label:62}{seconds:10.3g} s{comparison}", flush=True)


def time_fixed_point(name, events, response, skyllh_seconds):
    for label, options in (
        ("tabulated PSF", {"scramble": "ra"}),
        ("Gaussian PSF", {"scramble": "ra", "psf": "gaussian"}),
        ("tabulated PSF, times shuffled", {}),
    ):
        seconds = time_trial(
            make_background(events, response=response, **options), 500, at=TXS_0506
        )
        print_timing(
            f"{name}, fixed point, fitted index, {label}", seconds, "SkyLLH", skyllh_seconds
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed-only", action="store_true", help="only a fitted index at a point")
    fixed_only = parser.parse_args().fixed_only
    # Both seasons get the IC86 response, the only real one among the data.
    response = read_response(icecube_dr2.SMEARING, icecube_dr2.AREA)
    trial = fit = 0
    with tempfile.TemporaryDirectory() as directory:
        if has_skyllh := importlib.util.find_spec("skyllh"):
            importlib.import_module("validation.likelihood_peer").write_response(directory)
        for name, path in ("IC86", icecube_dr2.EVENTS), ("IC40", IC40):
            events = read_events(path)
            if has_skyllh:
                trial, fit = time_skyllh(directory, events)
            time_fixed_point(name, events, response, trial)
    if fixed_only:
        return

    ic40 = make_background(events, scramble="ra")
    fitted = make_background(events, scramble="ra", response=response)
    for label, no_energy in ("directions only", True), ("three energy thresholds", False):
        seconds = time_trial(ic40, 500, at=TXS_0506, no_energy=no_energy)
        print_timing(f"IC40, fixed point, {label}", seconds, "SkyLLH", trial)
    for label, background in ("directions only", ic40), ("fitted index", fitted):
        seconds = time_trial(background, 5, source_width=0, no_energy=background is ic40)
        print_timing(f"IC40, all sky, point, {label}", seconds, "SkyLLH at nside 128", fit * PIXELS)
    print_timing("IC40, exact fits at all pixels of nside 128", time_map(ic40))
    print_timing("IC40, all widths, fitted index", time_trial(fitted, 2))
    print_timing("IC40, 110 sources, fitted index", time_trial(fitted, 20, catalog=CATALOG))
    seconds = time_trial(fitted, 20, catalog=CATALOG, stack=True)
    print_timing("IC40, 110 sources stacked, fitted index", seconds)

    antares = make_background(simulate("antares", 13_283, seed=7))
    for label, no_energy in ("", True), (", with energy thresholds", False):
        seconds = time_trial(antares, 10, no_energy=no_energy)
        print_timing(
            f"13,283 events, all widths{label}", seconds, "baseline", measure_baseline_seconds()
        )
    seasons = make_background(read_events(sorted((DATA / "icecube_3yr").glob("*-events.txt.gz"))))
    print_timing("334,677 events, all widths, with energy thresholds", time_trial(seasons, 1, 1))


if __name__ == "__main__":
    main()
