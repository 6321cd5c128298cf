from dataclasses import dataclass

import astropy.units as u
import numpy as np
import pytest
from scipy.stats import norm

from skysift import (
    Cone,
    GaussianSource,
    PointSource,
    SourceModel,
    UserError,
    read_events,
    sensitivity,
    simulate,
)
from skysift.background.choose import make_background
from skysift.dataset import make_dataset
from skysift.models import SpectralModel
from skysift.simulation.data_injection import DataInjector
from skysift.simulation.flux import check_effective_area, compute_events_per_flux
from validation.defaults.fluxes import (
    ERROR_DEG,
    EVENTS_PER_FLUX,
    STUDY_OPTIONS,
    compute_discovery_potential,
    read_above,
    simulate_columns,
    write_effective_area,
)


@pytest.fixture
def area_options(tmp_path):
    return write_effective_area(tmp_path)


@pytest.fixture(scope="module")
def columns():
    return simulate_columns(np.random.default_rng(1), 0, 0, background_count=40_000)


@pytest.mark.parametrize("is_stated", [True, False])
@pytest.mark.parametrize(
    "source",
    [
        *(PointSource(ra=80, dec=dec) for dec in (19.7, 20, 20.5, 30)),
        GaussianSource(ra=80, dec=20.5, sigma=0.5),
    ],
    ids=str,
)
def test_events_per_flux_excludes_events_beyond_an_edge(columns, area_options, is_stated, source):
    events = read_above(columns, 19.98, is_stated)
    dataset = make_dataset(events, **area_options)
    injector = DataInjector(dataset, make_background(events))
    expected = norm.sf(19.98, source.dec, np.hypot(ERROR_DEG, getattr(source, "sigma", 0)))
    fraction = compute_events_per_flux(dataset, SourceModel(source), injector) / EVENTS_PER_FLUX
    assert fraction == pytest.approx(expected, abs=0.02)


def test_upper_limit_at_a_cut_is_divided_by_the_contained_fraction(columns, area_options):
    options = {"trials": 100, "precision": 0.3, "seed": 1, **STUDY_OPTIONS, **area_options}
    events = read_above(columns, 19.98, is_stated=True)
    study = sensitivity(events, "cone", at=(80, 20), upper_limits=True, **options)
    limit = study.find(goal="upper limit")
    assert limit.flux * EVENTS_PER_FLUX == pytest.approx(limit.events / 0.516, rel=0.03)


def test_injected_events_stay_inside_an_unstated_edge(columns):
    dataset = make_dataset(read_above(columns, 0, is_stated=False))
    injector = DataInjector(dataset, make_background(dataset))
    signal = injector.draw(SourceModel(PointSource(80, 0.05)), 2000, np.random.default_rng(1))
    assert -0.02 < signal["dec_deg"].min() < 0.02


def test_unstated_edge_gives_the_discovery_potential_of_the_stated_cut(columns):
    unstated, stated = (
        compute_discovery_potential(columns, is_stated, "likelihood", precision=0.08)
        for is_stated in (False, True)
    )
    assert unstated == pytest.approx(stated, rel=0.2)


def test_energy_threshold_without_a_response_is_refused(columns, area_options):
    events = read_events(columns | {"energy_gev": np.geomspace(100, 1e6, 40_000)})
    dataset = make_dataset(events, **area_options)
    check_effective_area(dataset, [Cone(energy_threshold=[0, 5000])])
    with pytest.raises(UserError, match="above `energy_threshold` 1000"):
        sensitivity(dataset, Cone(energy_threshold=[1, 5] * u.TeV))


@dataclass(frozen=True)
class TruncatedSpectrum(SpectralModel):
    """E^-2 that ends at 10 TeV, in an arbitrary normalisation."""

    name = "truncated"

    def evaluate(self, energy_gev):
        return 5 * energy_gev**-2.0 * (energy_gev <= 1e4)


def test_custom_spectrum_sets_response_energies_and_flux_conversion(columns, tmp_path):
    true = "log10(E_nu/GeV)_min log10(E_nu/GeV)_max Dec_nu_min[deg] Dec_nu_max[deg]"
    measured = " ".join(
        f"{name}_min{unit} {name}_max{unit}"
        for name, unit in [("log10(E/GeV)", ""), ("PSF", "[deg]"), ("AngErr", "[deg]")]
    )
    area, smearing = tmp_path / "area.txt", tmp_path / "smearing.txt"
    area.write_text(f"{true} A_Eff[cm^2]\n3 4 -90 90 1\n4 6 -90 90 1\n")
    rows = "3 4 -90 90 3 4 0 1 0.5 0.6 1\n4 6 -90 90 4 6 0 1 0.5 0.6 1\n"
    smearing.write_text(f"{true} {measured} Fractional_Counts\n{rows}")
    events = read_events(columns | {"energy_gev": np.geomspace(100, 1e6, 40_000)})
    dataset = make_dataset(events, response=smearing, effective_area=area, livetime=1)
    injector = DataInjector(dataset, make_background(dataset))
    source = SourceModel(PointSource(80, 20), TruncatedSpectrum())
    assert injector.draw(source, 500, np.random.default_rng(1))["energy"].max() <= 1e4
    expected = 86400 * 1e6 * (1e-3 - 1e-4)
    assert compute_events_per_flux(dataset, source, injector) == pytest.approx(expected)


def test_custom_spectrum_sets_toy_detector_energies():
    source = SourceModel(PointSource(0, -60), TruncatedSpectrum())
    log10_energy = np.log10(simulate("km3", 0, (source, 5000), seed=1).energy)
    # The toy effective area rises by 2.6 decades from 0.1 to 1 TeV, and by 1.5 up to 10 TeV.
    log10_true = np.linspace(2, 4, 2001)
    weights = 10 ** (np.interp(log10_true, [2, 3, 4], [0, 2.6, 4.1]) - log10_true)
    expected = 3 + 0.6 * (np.average(log10_true, weights=weights) - 3)
    assert log10_energy.mean() == pytest.approx(expected, abs=0.025)
