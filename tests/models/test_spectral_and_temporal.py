from dataclasses import dataclass

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import kstest

from skysift.models import PowerLaw, SpectralModel, Steady


@dataclass(frozen=True)
class CutoffPowerLaw(SpectralModel):
    name = "cutoff"
    cutoff: float

    def evaluate(self, energy_gev):
        return 7 * energy_gev**-1.5 * np.exp(-energy_gev / self.cutoff)


SPECTRA = [PowerLaw(1), PowerLaw(2), PowerLaw(3.7), CutoffPowerLaw(3e4)]


def integrate_reference(model, low_gev, high_gev):
    def compute_integrand(log_energy):
        return np.exp(log_energy) * model.evaluate(np.exp(log_energy)) / model.evaluate(1000.0)

    return quad(compute_integrand, np.log(low_gev), np.log(high_gev), epsabs=0)[0]


@pytest.mark.parametrize("model", SPECTRA, ids=repr)
def test_bin_integrals_match_quadrature(model):
    edges = np.array([2, 2.2, 3, 6])
    expected = [integrate_reference(model, *10 ** edges[i : i + 2]) for i in range(3)]
    np.testing.assert_allclose(model.integrate(edges), expected, rtol=1e-7)


@pytest.mark.parametrize("model", SPECTRA, ids=repr)
def test_energy_draws_follow_the_density(model):
    energies = model.draw(1000, np.random.default_rng(1), 100, 1e6)
    cumulative = np.array([integrate_reference(model, 100, energy) for energy in energies])
    assert kstest(cumulative / integrate_reference(model, 100, 1e6), "uniform").pvalue > 0.01


@pytest.mark.parametrize("model", SPECTRA, ids=repr)
def test_flux_per_decade_is_proportional_to_energy_times_density(model):
    log10_energy = np.linspace(2, 6, 9)
    expected = np.log10(10**log10_energy * model.evaluate(10**log10_energy))
    assert np.ptp(model.evaluate_log10_per_decade(log10_energy) - expected) < 1e-12


def test_time_draws_follow_the_density():
    grid = np.linspace(54990, 55030, 4001)
    cumulative = np.cumsum(Steady().evaluate(grid, 55000, 55020)) * 0.01
    assert cumulative[-1] == pytest.approx(1, abs=1e-3)
    times = Steady().draw(2000, np.random.default_rng(1), 55000, 55020)
    assert kstest(np.interp(times, grid, cumulative), "uniform").pvalue > 0.01
