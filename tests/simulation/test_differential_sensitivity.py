import numpy as np
import pytest

import skysift
from skysift.errors import ConfigurationError
from tests.methods.likelihood import toy_response

OPTIONS = {"at": toy_response.SOURCE, "sigma": 2, "trials": 200, "check_trials": 0, "seed": 1}
OPTIONS |= {"precision": 0.3, "workers": 1, "progress": False, "differential": True}


def test_each_decade_has_its_own_sensitivity_and_flux(tmp_path):
    events = toy_response.simulate_events(0, 2, 0, background_count=30_000)
    response = toy_response.write_tables(tmp_path)
    study = skysift.sensitivity(events, livetime=100, spectral_index=2, **response, **OPTIONS)
    crossings = study.select(goal="2 sigma")
    assert [c.min_gev for c in crossings] == [10.0**power for power in range(2, 9)]
    # Energetic events have less background.
    assert crossings[0].events > 2 * crossings[4].events
    for crossing in crossings:
        log10_gev = np.log10(crossing.min_gev) + np.linspace(0, 1, 1001)
        rates = toy_response.compute_area_cm2(log10_gev, 0.5) * 10**-log10_gev * np.log(10)
        expected = crossing.energy_flux * np.trapezoid(rates, log10_gev) * 100 * 86400
        assert crossing.events == pytest.approx(expected, rel=0.05)
    study.save(tmp_path / "study")
    assert skysift.Study.load(tmp_path / "study") == study
    assert (tmp_path / "study" / "figures" / "differential.png").exists()
    assert "1e3 to 1e4 GeV" in str(study) and "energy_flux" in study.table().colnames


def test_differential_study_needs_a_response():
    with pytest.raises(ConfigurationError, match="needs the reconstruction"):
        skysift.sensitivity(toy_response.simulate_events(0, 2, 0), **OPTIONS)
