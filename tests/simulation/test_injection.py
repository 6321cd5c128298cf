from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ks_2samp, kstest

from skysift.background.choose import make_background
from skysift.dataset import Dataset
from skysift.errors import UserError
from skysift.models import BoxSource, PointSource, SourceModel
from skysift.simulation.data_injection import DataInjector
from skysift.simulation.detectors import DETECTORS
from skysift.simulation.experiment import ExperimentGenerator
from skysift.simulation.flux import compute_events_per_flux
from skysift.simulation.injection import OutOfViewError
from skysift.simulation.simulate import simulate
from skysift.sky.geometry import compute_separation_rad
from skysift.sky.shapes import Where
from skysift.stats.ties import TiedValues


def make_injector(events, resolution=None, **options):
    dataset = Dataset(events, **options)
    return DataInjector(dataset, make_background(dataset), resolution)


def inject(events, spatial, count=1000, **options):
    return make_injector(events, **options).draw(
        SourceModel(spatial), count, np.random.default_rng(1)
    )


def compute_offsets_deg(signal, source):
    angles = signal["ra_deg"], signal["dec_deg"], source.ra, source.dec
    return np.degrees(compute_separation_rad(*map(np.radians, angles)))


def test_injected_events_are_in_view_with_rayleigh_offsets():
    source = PointSource(ra=0, dec=25)
    signal = inject(simulate("km3", 10_000, seed=1), source)
    directions = np.radians([signal["ra_deg"], signal["dec_deg"]])
    # The source is below the horizon for under 40% of the day.
    assert np.mean(DETECTORS["km3"].compute_cos_zenith(*directions, signal["mjd"]) < 0.01) > 0.99
    assert (
        kstest(compute_offsets_deg(signal, source) / signal["error_deg"], "rayleigh").pvalue > 0.01
    )


def test_energies_come_from_the_same_declination():
    events = simulate("icecube", 10_000, seed=1)
    south, north = (inject(events, PointSource(ra=0, dec=dec))["energy"] for dec in (-40, 40))
    assert np.median(south) > 30 * np.median(north)


def test_a_wide_source_follows_the_exposure():
    events = simulate("antares", 10_000, seed=1)
    signal = inject(events, BoxSource(ra=0, dec=0, width=360, height=180), 2000)
    assert ks_2samp(signal["dec_deg"], events.dec_deg).pvalue > 0.01


def test_events_without_errors_need_a_resolution():
    events, source = (
        replace(simulate("km3", 1000, seed=1), error_deg=None),
        PointSource(ra=9, dec=-89),
    )
    with pytest.raises(UserError, match="`resolution`"):
        inject(events, source)
    signal = inject(events, source, resolution=2)
    assert kstest(compute_offsets_deg(signal, source), "rayleigh", (0, 2)).pvalue > 0.01


def test_injection_respects_masks_and_the_field_of_view():
    events = simulate("antares", 3000, seed=1).within(Where("ra > 100"))
    assert inject(events, BoxSource(ra=100, dec=0, width=20, height=20))["ra_deg"].min() > 100
    for source in PointSource(ra=50, dec=0), PointSource(ra=200, dec=60):
        with pytest.raises(OutOfViewError):
            inject(events, source)


def test_injected_events_are_not_scrambled_and_enter_the_background_density():
    events = simulate("antares", 2000, seed=1)
    background = make_background(events)
    generator = ExperimentGenerator(background, make_injector(events), seed=1)
    joined = generator.inject_source(SourceModel(PointSource(ra=40, dec=-30)), 300, 5)
    batch, centre = generator.draw_experiment(joined, 5), np.radians([40, -30])
    assert (
        compute_separation_rad(batch.ra_rad[0, 2000:], batch.dec_rad[0, 2000:], *centre).max()
        < 0.04
    )
    assert np.mean(np.isclose(batch.ra_rad[0, :2000], background.events.ra_rad)) < 0.01
    assert joined.density().at(*centre) > 3 * background.density().at(*centre)


def test_only_scores_near_tied_values_are_snapped():
    rng = np.random.default_rng(1)
    null = np.column_stack([rng.poisson(1, 1000), rng.normal(size=1000).clip(0), rng.random(1000)])
    scores = np.array([[0.01, 1e-4, 0.3], [1.98, 0.5, 0.31], [40.5, -1e-3, 2]])
    expected = [[0, 0, 0.3], [2, 0.5, 0.31], [40.5, 0, 2]]
    np.testing.assert_array_equal(TiedValues(null).snap_scores(scores), expected)


def test_a_response_gives_energies_errors_and_offsets(tmp_path):
    area, smearing = tmp_path / "area.txt", tmp_path / "smearing.txt"
    true = "log10(E_nu/GeV)_min log10(E_nu/GeV)_max Dec_nu_min[deg] Dec_nu_max[deg]"
    measured = "log10(E/GeV)_min log10(E/GeV)_max PSF_min[deg] PSF_max[deg] AngErr_min[deg]"
    area.write_text(f"{true} A_Eff[cm^2]\n2 8 -90 0 1\n2 8 0 90 3\n")
    rows = "2 8 -90 0 5 6 2 3 0.7 0.8 1\n2 8 0 90 3 4 2 3 0.7 0.8 1\n"
    smearing.write_text(f"{true} {measured} AngErr_max[deg] Fractional_Counts\n{rows}")
    events = simulate("icecube", 2000, seed=1)
    injector, rng = (
        make_injector(events, response=smearing, effective_area=area),
        np.random.default_rng(1),
    )
    source = PointSource(ra=0, dec=-30)
    signal = injector.draw(SourceModel(source), 100, rng)
    assert np.all(np.abs(np.log10(signal["energy"]) - 5.5) <= 0.5)
    assert np.all(np.abs(signal["error_deg"] - 0.75) <= 0.05)
    assert np.all(np.abs(compute_offsets_deg(signal, source) - 2.5) <= 0.5)
    isotropic = injector.draw(SourceModel(BoxSource(0, 0, width=360, height=180)), 2000, rng)
    assert np.mean(isotropic["dec_deg"] > 0) == pytest.approx(0.75, abs=0.04)
    assert compute_events_per_flux(injector.dataset, SourceModel(source), injector) is None
