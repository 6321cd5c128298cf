import numpy as np
import pytest
from scipy.stats import ks_2samp, kstest

from skysift import GaussianSource, PowerLaw, SourceModel, UserError
from skysift.simulation.detectors import DETECTORS
from skysift.simulation.simulate import simulate, simulate_labelled
from skysift.sky.geometry import compute_separation_rad


def test_counts_are_exact_and_background_is_independent_of_sources():
    sources = ["point:ra=40,dec=-70,n=18", "disc:ra=0,dec=0,radius=5,n=0", "point:ra=0,dec=0,n=3"]
    events, labels = simulate_labelled("antares", 500, sources, seed=1)
    assert list(np.bincount(labels)) == [500, 18, 0, 3]
    assert np.all(np.diff(events.mjd) >= 0)
    np.testing.assert_array_equal(
        events.ra_deg[labels == 0], simulate("antares", 500, seed=1).ra_deg
    )
    assert simulate("antares", 500, seed=2).checksum != simulate("antares", 500, seed=1).checksum


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("dec", [-90, -20])
def test_angular_errors_match_the_offsets(name, dec):
    events = simulate(name, 0, f"point:ra=0,dec={dec},n=3000", seed=2)
    offset_deg = np.degrees(
        compute_separation_rad(events.ra_rad, events.dec_rad, 0, np.radians(dec))
    )
    assert kstest(offset_deg / events.error_deg, "rayleigh").pvalue > 0.01


@pytest.mark.parametrize("name", DETECTORS)
def test_background_is_uniform_in_ra_and_softer_than_sources(name):
    events = simulate(name, 5000, seed=3)
    assert kstest(events.ra_deg / 360, "uniform").pvalue > 0.01
    soft, hard = (simulate(name, 0, f"point:ra=0,dec=5,n=500,index={i}", seed=3) for i in (3, 2))
    medians = [np.median(sample.energy) for sample in (events.take(events.dec_deg > 0), soft, hard)]
    assert medians == sorted(medians)


def test_injected_events_have_the_zenith_angles_of_background_at_their_declination():
    events, labels = simulate_labelled("antares", 100_000, "point:ra=40,dec=20,n=1000", seed=4)
    cos_zenith = DETECTORS["antares"].compute_cos_zenith(events.ra_rad, events.dec_rad, events.mjd)
    assert cos_zenith.max() <= 0
    is_same_band = (labels == 0) & (np.abs(events.dec_deg - 20) < 1)
    assert ks_2samp(cos_zenith[labels == 1], cos_zenith[is_same_band]).pvalue > 0.01


def test_antares_has_the_declinations_of_the_real_sample(data):
    real = np.loadtxt(data / "antares" / "antares_randomised.txt", usecols=1)
    assert ks_2samp(simulate("antares", 50_000, seed=5).dec_rad, real).statistic < 0.03


def test_command_output_round_trips(command, tmp_path):
    from skysift.events.read import read_events

    path = tmp_path / "sky.csv"
    arguments = ["simulate", "--detector", "km3", "--events", 300, "--seed", 1, "--out", path]
    assert command(*arguments, "--inject", "point:ra=40,dec=-70,n=18")[0] == 0
    text = path.read_text()
    assert text.startswith("ra_deg,dec_deg,mjd,energy_gev,error_deg,injected\n")
    expected = simulate("km3", 300, "point:ra=40,dec=-70,n=18", seed=1)
    for name, values in read_events(path).columns().items():
        np.testing.assert_allclose(values, expected.columns()[name], rtol=1e-12)
    status, _, error = command(*arguments)
    assert (status, path.read_text()) == (2, text)
    assert "--overwrite" in error
    assert command(*arguments, "--overwrite")[0] == 0
    assert path.read_text().count("\n") == 301


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--inject", "point:ra=0,dec=80,n=5"], "out of view"),
        (["--inject", "point:ra=0,dec=0"], "give n="),
        (["--events", -1], "--events"),
        (["--events", 10**12], "above the limit"),
        (["--seed", -1], "--seed"),
    ],
)
def test_command_rejects_invalid_options(command, tmp_path, arguments, cause):
    path = tmp_path / "sky.csv"
    status, _, error = command(
        "simulate", "--detector", "antares", "--events", 10, "--out", path, *arguments
    )
    assert status == 2
    assert cause in error
    assert not path.exists()


def test_model_objects_give_the_events_of_their_specification():
    source = SourceModel(GaussianSource(40, -70, 2), PowerLaw(2.5))
    expected = simulate("km3", 50, "gauss:ra=40,dec=-70,sigma=2,index=2.5,n=18", seed=1).checksum
    assert simulate("km3", 50, [(source, 18)], seed=1).checksum == expected
    assert simulate("km3", 50, (source, 18), seed=1).checksum == expected
    with pytest.raises(UserError, match=r"`inject`.*\(SourceModel, count\) pair"):
        simulate("km3", 50, source)
