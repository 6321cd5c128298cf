"""Point spread profiles, and the mixtures that are tabulated from a response."""

import numpy as np
import pytest
from scipy.stats import kstest

from skysift import Dataset, PowerLaw
from skysift.dataset import combine_datasets
from skysift.errors import ConfigurationError
from skysift.response.psf import RELATIVE_WIDTHS, KingPSF, PSFTable
from tests.methods.likelihood import toy_response as toy
from tests.response.tailed_response import make_response

EVENTS = {"ra_deg": [10.0, 20.0], "dec_deg": [5.0, 6.0]}
RADII = np.array([0.5, 1, 2, 3, 5, 8])


def compute_king_cdf(radius, gamma):
    return 1 - (1 + radius**2 / (2 * gamma)) ** (1 - gamma)


def compute_mixture_cdf(radii, weights):
    return (1 - np.exp(-0.5 * (radii[:, None] / RELATIVE_WIDTHS) ** 2)) @ weights


@pytest.mark.parametrize("gamma", [1.5, 2, 3, 5, 20, 100])
def test_king_mixture_matches_the_profile(gamma):
    cdf = compute_mixture_cdf(RADII, KingPSF(gamma).compute_weights())
    assert cdf == pytest.approx(compute_king_cdf(RADII, gamma), abs=0.02)


def test_king_offsets_follow_the_profile():
    offsets = KingPSF(2.5, 0.7).draw_offsets(np.full(20_000, 0.01), np.random.default_rng(1))
    assert kstest(np.hypot(*offsets) / 0.007, compute_king_cdf, (2.5,)).pvalue > 0.01


@pytest.mark.parametrize("index", [1.7, 3.2])
@pytest.mark.parametrize("is_known", [True, False])
def test_table_matches_offsets_of_the_spectrum(index, is_known):
    response = make_response()
    table = PSFTable(response, 0.2)
    gev, error_deg, offset_rad = response.draw(
        np.full(40_000, 0.5), PowerLaw(index), np.random.default_rng(1)
    )
    values = np.array([np.full(len(gev), np.sin(0.5)), np.log10(gev), error_deg])
    classes = table.find_classes(*values * (1 if is_known else np.nan))
    ratios = np.degrees(offset_rad) / (error_deg if is_known else table.default_error_deg)
    weights = table.compute_weights(PowerLaw(index))[classes].mean(axis=0)
    expected = (ratios < RADII[:, None]).mean(axis=1)
    assert compute_mixture_cdf(RADII, weights) == pytest.approx(expected, abs=0.035)


def test_simulated_events_with_gaussian_offsets_give_a_gaussian(tmp_path):
    dataset = Dataset(EVENTS, response=toy.write_simulation(tmp_path / "mc.npy", 50_000))
    table = PSFTable(dataset.responses[0], 0.2)
    row = table.find_classes(*np.array([[0.3], [3.7], [0.5]]))
    cdf = compute_mixture_cdf(RADII, table.compute_weights(PowerLaw(2))[row[0]])
    assert cdf == pytest.approx(1 - np.exp(-0.5 * RADII**2), abs=0.05)
    assert table.default_error_deg == pytest.approx(0.5, rel=0.1)


def test_error_ratios_favour_small_errors_for_a_hard_spectrum_and_average_to_one():
    table = PSFTable(make_response(), 0.2)
    rows = table.find_classes(np.full(3, 0.3), np.full(3, 3.7), np.array([0.3, 0.7, 1.4]))
    counts = np.bincount(rows, [10, 50, 40], table.class_count)
    ratios = table.compute_error_ratios(PowerLaw(1.5), counts)[rows]
    assert ratios[0] > 1.1
    assert ratios[2] < 0.9
    assert ratios @ [0.1, 0.5, 0.4] == pytest.approx(1)
    assert table.compute_error_ratios(PowerLaw(3.7), counts) == pytest.approx(1)


def test_default_is_the_response_if_it_has_offsets(tmp_path):
    area = toy.write_area(tmp_path / "area.csv")
    assert Dataset(EVENTS, response=make_response()).to_dict()["psf"] == ["response"]
    for options in {}, {"effective_area": area}, {"response": make_response(), "psf": "gaussian"}:
        assert "psf" not in Dataset(EVENTS, **options).to_dict()


def test_combined_datasets_keep_their_profiles():
    first = Dataset(EVENTS, psf="King:gamma=3")
    second = Dataset({"ra_deg": [30.0], "dec_deg": [7.0]})
    identity = combine_datasets([first, second]).to_dict()
    assert identity["psf"] == ["king:gamma=3,scale=1", "gaussian"]


@pytest.mark.parametrize(
    ("psf", "message"),
    [
        ("moffat", "is gaussian, king"),
        ("gaussian:scale=2", "is gaussian, king"),
        ("king:gamma=1", "gamma must lie between 1.5 and 100"),
        ("king:tail=2", "it takes gamma=, scale="),
        ("response", "needs a `response` with PSF columns"),
        (["king", "king"], "given 2 times for 1 events file"),
    ],
)
def test_invalid_psf_is_refused(psf, message):
    with pytest.raises(ConfigurationError, match=message):
        Dataset(EVENTS, psf=psf)
