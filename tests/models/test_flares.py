import numpy as np
import pytest
from scipy.stats import kstest

import skysift
from skysift.models import BoxFlare, GaussianFlare, LightCurve, Steady
from skysift.models.registry import parse_source

STARTS, STOPS = np.array([55000.0, 55006, 55012]), np.array([55004.0, 55011, 55020])


def write_light_curve(directory, text):
    (path := directory / "curve.csv").write_text(text)
    return LightCurve(str(path))


def test_draws_follow_the_density_across_gaps(tmp_path):
    curve = write_light_curve(tmp_path, "mjd_start,mjd_stop,flux\n55001,55008,1\n55009,55030,3\n")
    grid = np.arange(54990, 55030, 0.001) + 0.0005
    for model in Steady(), BoxFlare(8, 55005), GaussianFlare(6, 55005), curve:
        cumulative = np.cumsum(model.evaluate(grid, STARTS, STOPS)) * 0.001
        assert cumulative[-1] == pytest.approx(1, abs=1e-5)
        mjd = model.draw(3000, np.random.default_rng(1), STARTS, STOPS)
        assert model.evaluate(mjd, STARTS, STOPS).all()
        assert kstest(np.interp(mjd, grid, cumulative), "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    "text",
    [
        "mjd_start,mjd_stop,flux\n55000,55001,4\n55001,55002,2\n55005,55006,-1\n55006,55007,2\n",
        "MJD,Flux\n55006.5,2e-7\n55000.5,4e-7\n55001.5,2e-7\n55005.5,\n",
        "mjd,flux,is_ul\n55000.5,4,False\n55001.5,2,False\n55005.5,9,True\n55006.5,2,False\n",
        "start,stop,rate\n2009-06-18,2009-06-19,4\n2009-06-19,2009-06-20,2\n2009-06-24,2009-06-25,2\n",
    ],
)
def test_light_curve_layouts_give_the_same_density(tmp_path, text):
    density = write_light_curve(tmp_path, text).evaluate(np.arange(8) + 55000.4, 54000, 56000)
    np.testing.assert_allclose(density, [0.5, 0.25, 0, 0, 0, 0, 0.25, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mjd,flux\n55000,0\n55001,-1\n", "no bin of positive flux"),
        ("mjd,flux\n55000,1\n55000,2\n55003,1\n", "disjoint"),
        ("mjd,flux\n55000,1\n", "no length"),
        ("mjd_start,mjd_stop,flux\n55000,55002,1\n55001,55003,1\n", "overlaps"),
        ("mjd,magnitude\n55000,1\n55001,2\n", "flux"),
        ("mjd,flux\n40000,1\n40001,2\n", "no flux in the live time"),
    ],
)
def test_invalid_light_curve_is_refused(tmp_path, text, message):
    with pytest.raises(skysift.UserError, match=message):
        write_light_curve(tmp_path, text).evaluate(55000, 54000, 56000)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("duration=0.001,mjd=55000.12345678", BoxFlare(0.001, 55000.12345678)),
        ("profile=gaussian,duration=3", GaussianFlare(3)),
        ("light_curve=Curve.csv", LightCurve("Curve.csv")),
    ],
)
def test_specification_round_trips(text, expected):
    source, _ = parse_source(f"point:ra=1,dec=2,{text}")
    assert source.temporal == expected
    assert parse_source(str(source))[0] == source


def test_simulated_flare_with_no_time_occurs_while_the_source_is_in_view():
    starts = []
    for seed in range(20):
        mjd = skysift.simulate("antares", 0, "point:ra=40,dec=20,duration=0.001,n=8", seed).mjd
        assert len(mjd) == 8 and np.ptp(mjd) <= 0.001
        starts.append(mjd[0])
    assert np.ptp(starts) > 100
