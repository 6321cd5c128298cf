"""Every method works, or raises with a cause, under every background and on degenerate data."""

from dataclasses import replace

import numpy as np
import pytest

from skysift import Events, UserError, read_events
from skysift.background.choose import make_background
from skysift.events.maps.write import write_map
from skysift.methods.registry import METHODS, build_methods
from skysift.sky.healpix import compute_pixel_centres
from skysift.stats.significance import assess
from skysift.trials.scorer import Scorer
from tests.background.galactic_rounding import round_in_galactic
from tests.calibration import (
    EXPOSURE,
    compute_satellite_exposure,
    simulate_ground_events,
    simulate_satellite_events,
)

COARSE = {"spacing": 10, "nside": 8, "radius": (2, 20), "source_width": (0, 10)}
MASK = "abs(b)<10"
# In view, never in view, inside the mask, and at a pole.
POINTS = [(40, -30), (10, 80), (266.4, -29), (0, -90)]
ALL_SKY = build_methods([name for name in METHODS if name not in ("flare", "transient")], COARSE)
FIXED = build_methods(["likelihood", "em", "grid", "cone", "tophat"], {"at": POINTS})


def make_events(count, seed=0, **options):
    return simulate_ground_events(np.random.default_rng(seed), count, **options)


def make_patch(ra_deg, dec_deg, count, scatter_deg):
    ra, dec = np.random.default_rng(0).uniform(-scatter_deg, scatter_deg, (2, count))
    return replace(make_events(count), ra_deg=ra_deg + ra, dec_deg=dec_deg + dec)


DEGENERATE = {
    "one event": lambda: make_events(1),
    "two events": lambda: make_events(2),
    "five events": lambda: make_events(5),
    "all at a pole": lambda: replace(make_events(20), dec_deg=np.full(20, -90.0)),
    "all alike": lambda: make_patch(40.123, -30.456, 20, 0),
    "an emptied sample": lambda: read_events(
        make_events(50), make_patch(40, 30, 9, 1), cuts=["dec<20"]
    ),
    "a bare sample": lambda: read_events(
        make_events(50), Events(make_events(40, 1).ra_deg, make_events(40, 1).dec_deg)
    ),
    "a small region": lambda: read_events(
        make_patch(40, -30, 20, 1), cuts=["abs(ra-40)<1", "abs(dec+30)<1"]
    ),
    "coarse in l and b": lambda: round_in_galactic(
        make_events(300).take(make_events(300).dec_deg < 0), 5
    ),
}


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "exposure.fits"
    write_map(path, {"EXPOSURE": compute_satellite_exposure(*compute_pixel_centres(8))}, {})
    return {
        "time": {},
        "ra": {"scramble": "ra"},
        "exposure": {"exposure": EXPOSURE},
        "map": {"background_map": path},
    }


def check_scores(background, method):
    scorer = Scorer(background, [method])
    observed, trials = scorer.score_observed(), scorer.score_trials(1, np.arange(3))
    assert np.array_equal(trials[1:2], scorer.score_trials(1, np.array([1])))
    for candidate in scorer.examine()[0].candidates:
        assert candidate.score <= observed[scorer.channels.index(candidate.channel)]
        assert np.isfinite([candidate.score, candidate.n_expected or 0]).all()


@pytest.mark.parametrize("masks", [[], [MASK]], ids=["whole", "masked"])
@pytest.mark.parametrize("kind", ["time", "ra", "exposure", "map"])
def test_every_method_works_with_every_background(kind, masks, options):
    events = (
        simulate_satellite_events(np.random.default_rng(0), 100)
        if kind == "map"
        else make_events(100)
    )
    background = make_background(read_events(events, masks=masks), **options[kind])
    for method in *ALL_SKY, *FIXED:
        check_scores(background, method)


@pytest.mark.parametrize("case", DEGENERATE)
def test_every_method_works_on_degenerate_data(case, options):
    kind = {"all alike": "exposure", "a small region": "ra"}.get(case, "time")
    background = make_background(DEGENERATE[case](), **options[kind])
    for method in *ALL_SKY, *FIXED:
        if case == "all at a pole" and method.name == "tophat" and method.at is None:
            with pytest.raises(UserError, match="no pixel"):
                check_scores(background, method)
        else:
            check_scores(background, method)


@pytest.mark.parametrize("name", ["likelihood", "grid", "cone", "tophat", "twopoint"])
def test_only_thresholds_that_all_exceed_every_energy_raise(name):
    background = make_background(make_events(100), scramble="ra")
    settings = {"nside": 8} if name in ("likelihood", "tophat") else {}
    check_scores(background, *build_methods(name, {**settings, "energy_threshold": (1, 1e9)}))
    with pytest.raises(UserError, match="no event reaches"):
        check_scores(background, *build_methods(name, {**settings, "energy_threshold": 1e9}))


@pytest.mark.parametrize("error_deg", [1e-300, 1e300])
@pytest.mark.parametrize("name", ["likelihood", "em", "grid", "cone"])
def test_sizes_derived_from_extreme_errors_are_bounded(name, error_deg):
    events = replace(make_events(50), error_deg=np.full(50, error_deg))
    all_sky = {"nside": 8, "source_width": (0, 10)} if name == "likelihood" else {}
    for settings in all_sky, {"at": POINTS}:
        check_scores(make_background(events), *build_methods(name, settings))


def test_region_narrower_than_the_density_raster_raises():
    events = read_events(make_patch(40, -30, 20, 0.01), cuts=["abs(ra-40)<0.02"])
    with pytest.raises(UserError, match="widen it"):
        check_scores(make_background(events), ALL_SKY[0])


@pytest.mark.parametrize("name", ["em", "likelihood"])
@pytest.mark.parametrize("kind", ["ra", "exposure"])
def test_energies_and_errors_that_follow_declination_are_no_source(name, kind, options):
    events = make_events(400)
    trend = np.exp(events.dec_deg / 30)
    events = replace(events, energy=events.energy * trend**2, error_deg=1 + trend)
    methods = build_methods(name, {"nside": 8, "source_width": (0, 20)} if name != "em" else {})
    scorer = Scorer(make_background(events, **options[kind]), methods)
    assert assess(scorer.score_observed(), scorer.score_trials(1, np.arange(39)).T).p_post > 0.05


def test_wide_errors_that_follow_declination_are_no_source_to_the_likelihood():
    methods = build_methods("likelihood", {"nside": 8, "source_width": 10, "no_energy": True})
    events = make_events(4000)
    events = replace(events, error_deg=0.3 + 4 * np.exp(events.dec_deg / 30))
    scorer = Scorer(make_background(events, exposure=EXPOSURE), methods)
    assert scorer.score_observed() < scorer.score_trials(1, np.arange(19)).max()


@pytest.mark.parametrize(
    "case", [*sorted(DEGENERATE.keys() - {"a bare sample", "all at a pole"}), "masked"]
)
def test_the_transient_search_works_on_degenerate_data(case, options):
    events = read_events(make_events(100), masks=MASK) if case == "masked" else DEGENERATE[case]()
    kind = {"all alike": "exposure", "a small region": "ra"}.get(case, "time")
    position = events.ra_deg[0], events.dec_deg[0]
    settings = {"at": position, "trigger_time": events.mjd[0] + 1e-3, "time_window": "-1e6:1e6"}
    check_scores(make_background(events, **options[kind]), *build_methods("transient", settings))


@pytest.mark.parametrize("case", [*(case for case in DEGENERATE if "bare" not in case), "masked"])
def test_the_flare_search_works_on_degenerate_data(case, options):
    events = read_events(make_events(100), masks=MASK) if case == "masked" else DEGENERATE[case]()
    kind = {"all alike": "exposure", "a small region": "ra"}.get(case, "time")
    for settings in {"source_width": (0, 10)}, {"at": POINTS}:
        check_scores(make_background(events, **options[kind]), *build_methods("flare", settings))
