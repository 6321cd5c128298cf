import json
from dataclasses import replace

import numpy as np
import pytest

from skysift.background.choose import make_background
from skysift.errors import UserError
from skysift.events.table import Events
from skysift.methods.em import EM
from skysift.simulation.simulate import simulate, simulate_labelled
from skysift.sky.geometry import apply_offset, compute_separation_rad
from skysift.sky.healpix import get_pixel_index
from tests.calibration import assert_calibrated, simulate_ground_events
from validation import em_coverage, em_fermi

EXPOSURE = "latitude=-35,max_zenith=80"


def make_exposure_background(events):
    """The exposure only approximates these events: validate it on too few to be refused."""
    return make_background(events.take(np.arange(1)), exposure=EXPOSURE).with_events(events)


def examine(events, exposure=None, **settings):
    background = make_exposure_background(events) if exposure else make_background(events)
    bound = EM(**settings).bind(background)
    batch = background.observed(bound.needs)
    findings = bound.examine(batch)
    for channel, score in zip(bound.channels, bound.score(batch)[0], strict=True):
        assert max(c.score for c in findings.candidates if c.channel == channel) == score
    return findings


def compute_offset_deg(candidate, ra, dec):
    return np.degrees(
        compute_separation_rad(*np.radians([candidate.ra_deg, candidate.dec_deg, ra, dec]))
    )


def make_clustered_events(*clusters, count=3000):
    """An isotropic southern sky, with (ra, dec, (east, north) widths, events) added."""
    rng = np.random.default_rng(1)
    parts = [(rng.uniform(0, 2 * np.pi, count), np.arcsin(rng.uniform(-1, 0.5, count)))]
    for ra, dec, widths, events in clusters:
        offsets = np.radians(rng.normal(0, widths, (events, 2))).T
        parts.append(apply_offset(*np.radians([ra, dec]), *offsets))
    return Events(*np.degrees(np.concatenate(parts, axis=1)))


@pytest.mark.parametrize(("ra", "dec"), [(0, -30), (120, -90), (359.9, -89.7)])
def test_fit_is_accurate_at_ra_zero_and_the_pole(ra, dec):
    best = examine(make_clustered_events((ra, dec, 0.5, 40)), EXPOSURE).candidates[0]
    assert compute_offset_deg(best, ra, dec) < 0.25
    assert best.details["width_deg"] == pytest.approx(0.5, rel=0.25)
    assert best.details["n_fitted"] == pytest.approx(40, abs=4)
    assert best.details["converged"]
    assert best.details["bic"] > 100
    assert best.n_observed > 10 * best.n_expected


def test_fit_recovers_an_elliptical_covariance():
    details = examine(make_clustered_events((50, -40, (1.2, 0.3), 300))).candidates[0].details
    assert details["width_major_deg"] == pytest.approx(1.2, rel=0.15)
    assert details["width_minor_deg"] == pytest.approx(0.3, rel=0.15)
    assert details["width_angle_deg"] == pytest.approx(90, abs=5)
    assert details["error_angle_deg"] == pytest.approx(90, abs=10)


def select_significant(findings):
    return [c for c in findings.candidates if c.details["bic"] > 0]


def test_bic_chooses_the_number_of_close_sources():
    assert len(select_significant(examine(make_clustered_events((50, 0, 0.2, 200))))) == 1
    pair = select_significant(examine(make_clustered_events((50, 0, 0.2, 120), (51, 0, 0.2, 80))))
    assert [round(c.ra_deg) for c in pair] == [50, 51]
    assert [c.details["n_fitted"] for c in pair] == pytest.approx([120, 80], abs=6)


def test_the_tails_of_a_bright_source_are_not_a_second_source():
    (source,) = select_significant(
        examine(make_clustered_events((50, 0, 0.1, 300), (50, 0, 0.5, 100)))
    )
    assert source.details["n_fitted"] == pytest.approx(400, abs=8)
    assert source.details["n_in_wings"] == pytest.approx(100, abs=20)


def test_memberships_map_and_extension_match_the_simulation():
    sources = ["gauss:ra=200,dec=-20,sigma=2,n=100", "point:ra=40,dec=-50,n=20"]
    events, origin = simulate_labelled("km3", 5000, sources, seed=2)
    findings = examine(events)
    wide, point = findings.candidates[:2]
    assert (wide.details["extended"], point.details["extended"]) == (True, False)
    assert wide.details["hardness"] > 2
    membership, source = findings.event_columns["membership"], findings.event_columns["source"]
    assert membership[origin > 0].mean() > 0.75
    assert membership[origin == 0].mean() < 0.02
    assert np.mean(source[origin > 0] == origin[origin > 0]) > 0.95
    fitted = findings.maps["source_events"]
    assert fitted.sum() == pytest.approx(sum(c.details["n_fitted"] for c in findings.candidates))
    assert fitted.argmax() == get_pixel_index(128, *np.radians([point.ra_deg, point.dec_deg]))


def test_energies_and_errors_help_and_can_be_ignored():
    events = simulate("km3", 5000, "point:ra=40,dec=-50,n=10", seed=3)

    def compute_bic(events, **settings):
        return examine(events, at=(40, -50), **settings).candidates[0].details["bic"]

    assert compute_bic(events) > compute_bic(events, no_energy=True) + 10
    assert compute_bic(events, no_energy=True) == compute_bic(replace(events, energy=None))
    assert (
        compute_bic(events, no_errors=True)
        == compute_bic(replace(events, error_deg=None))
        != compute_bic(events)
    )


def test_fixed_positions_are_independent_channels():
    events, origin = simulate_labelled("km3", 5000, "point:ra=0.1,dec=-50,n=12", seed=4)
    findings = examine(events, at=[(0.1, -50), (200, -89), (0, 89)])
    source, _, unobserved = findings.candidates
    assert (source.ra_deg, source.dec_deg) == pytest.approx((0.1, -50))
    assert source.details["n_fitted"] == pytest.approx(12, abs=3)
    assert source.score == pytest.approx(examine(events, at=(0.1, -50)).candidates[0].score)
    assert findings.event_columns["membership"][origin == 1].mean() > 0.8
    assert (unobserved.details["n_fitted"], unobserved.n_observed) == (0, 0)


def test_widths_stay_above_the_rounding_step():
    events = make_clustered_events((50, -20, 0.01, 6))
    rounded = Events(events.ra_deg.round(1), events.dec_deg.round(1))
    best = examine(rounded, min_width=0.001).candidates[0]
    assert best.details["width_deg"] == pytest.approx(0.1)


@pytest.mark.parametrize("settings", [{}, {"at": [(10, -30), (10, -90)]}])
@pytest.mark.parametrize("count", [1, 50, 2000])
def test_scores_are_finite_and_independent_of_the_batch(settings, count):
    background = make_exposure_background(make_clustered_events(count=count))
    bound = EM(**settings).bind(background)
    together = bound.score(background.draw(1, np.arange(4), bound.needs))
    alone = bound.score(background.draw(1, np.array([2]), bound.needs))
    assert np.isfinite(together).all()
    assert np.array_equal(together[2], alone[0])


def test_calibrated_on_rounded_coordinates():
    # With so low a floor, only the rounding step keeps widths from collapsing onto duplicates.
    blind = {"no_errors": True, "no_energy": True, "min_width": 0.001, "max_width": 3}
    methods = [EM(**blind), EM(at=(40, -35))]
    assert_calibrated(
        methods, lambda rng: simulate_ground_events(rng, 300, step_deg=1.0), dataset_count=60
    )


def test_min_width_above_max_width_raises():
    with pytest.raises(UserError, match=r"min_width=2.* max_width=1"):
        EM(min_width=2, max_width=1)


def test_error_ellipses_cover():
    inside = em_coverage.measure_coverage(
        "antares", "point:n=15", em_coverage.DIRECTIONS_ONLY, dataset_count=8
    )
    assert len(inside) > 190
    assert inside[:, 0].mean() == pytest.approx(0.68, abs=0.09)
    assert inside[:, 1].mean() == pytest.approx(0.95, abs=0.045)


def test_the_command_finds_a_source_in_two_samples(command, tmp_path):
    files = [tmp_path / f"{name}.csv" for name in ("km3", "antares")]
    for seed, file in enumerate(files):
        arguments = "--events", 1000, "--inject", "point:ra=40,dec=-70,n=5", "--seed", seed
        assert command("simulate", "--detector", file.stem, *arguments, "--out", file)[0] == 0
    arguments = "--method", "em", "--trials", 99, "--seed", 1, "--workers", 1, "--cut", "abs(b)>10"
    assert command("search", *files, *arguments, "--out", tmp_path / "out")[0] == 0
    best = json.loads((tmp_path / "out" / "result.json").read_text())["candidates"][0]
    assert (best["ra_deg"], best["dec_deg"], best["p_post"]) == pytest.approx((40, -70, 0.01), 0.02)
    assert (tmp_path / "out" / "em.fits").exists()


def test_fermi_sources_are_recovered(data):
    result = em_fermi.search(trials=20, progress=False)
    detected = [c for c in result.candidates if c.p_post < 0.05]
    catalogue = em_fermi.read_2fhl()
    separations = em_fermi.compute_separations_deg(detected, catalogue)
    assert np.sum(separations[:, em_fermi.select_bright(catalogue)].min(axis=0) < 0.1) >= 42
    compact = np.array([not c.details["extended"] for c in detected])
    assert np.mean(separations[compact].min(axis=1) < 0.2) >= 0.95
    assert (separations < 0.2).sum(axis=0).max() == 1
