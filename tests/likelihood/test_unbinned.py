from dataclasses import dataclass, replace

import numpy as np
import pytest

from skysift import (
    Dataset,
    DiscSource,
    GaussianSource,
    Likelihood,
    PointSource,
    PowerLaw,
    SourceModel,
    UnbinnedLikelihood,
    read_events,
)
from skysift.background.choose import make_background
from skysift.errors import ConfigurationError, DataError
from skysift.models import SpectralModel, declare_parameter
from tests.methods.likelihood import reference
from tests.methods.likelihood.toy_response import SOURCE, simulate_events, write_tables

POINT = SourceModel(PointSource(*SOURCE))


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("response"))


def fit_with_kernels(dataset, **settings):
    background = make_background(dataset)
    bound = Likelihood(nside=1, **settings).bind(background)
    return bound.examine(background.observed(bound.needs)).candidates[0]


@pytest.mark.parametrize(("width", "floor"), [(0, 0.2), (0.8, 0.2), (0, 1.5)])
def test_compact_kernels_match(width, floor):
    rng = np.random.default_rng(1)
    events = simulate_events(1, 2, 12, width)
    dataset = Dataset(replace(events, error_deg=rng.lognormal(-0.7, 0.5, len(events))))
    fit = UnbinnedLikelihood(dataset, error_floor=floor).fit(
        SourceModel(GaussianSource(*SOURCE, width))
    )
    candidate = fit_with_kernels(dataset, at=SOURCE, source_width=width, error_floor=floor)
    assert fit.ts > 20
    assert (candidate.score, candidate.details["n_signal"]) == pytest.approx(
        (fit.ts, fit.n_signal), rel=1e-3
    )


@pytest.mark.parametrize("width", [1.3, 3, 10])
def test_wide_kernels_match_at_a_mask(width):
    events = read_events(simulate_events(2, 2, 400, width), masks="disc:ra=80,dec=24,radius=5")
    dataset = Dataset(events, exposure="latitude=0,max_zenith=90")
    fit = UnbinnedLikelihood(dataset).fit(SourceModel(GaussianSource(*SOURCE, width)))
    candidate = fit_with_kernels(dataset, at=SOURCE, source_width=width)
    assert (candidate.score, candidate.details["n_signal"]) == pytest.approx(
        (fit.ts, fit.n_signal), rel=1e-2
    )


def test_all_sky_kernels_match_in_position_and_index(tables):
    dataset = Dataset(simulate_events(3, 2.3, 25), **tables)
    fit = UnbinnedLikelihood(dataset).fit(POINT, ["ra", "dec", "index"])
    candidate = fit_with_kernels(dataset, source_width=0)
    assert fit.converged
    assert candidate.score == pytest.approx(fit.ts, abs=0.1)
    assert candidate.details["spectral_index"] == pytest.approx(fit.model.spectral.index, abs=0.05)
    position = fit.model.spatial.ra, fit.model.spatial.dec
    assert (candidate.ra_deg, candidate.dec_deg) == pytest.approx(position, abs=0.02)


def test_edge_refit_matches():
    dataset = Dataset(read_events(simulate_events(4, 2, 40), cuts="dec > 29.9"))
    fit = UnbinnedLikelihood(dataset).fit(POINT)
    candidate = fit_with_kernels(dataset, at=SOURCE)
    assert candidate.details["n_signal"] == pytest.approx(fit.n_signal, rel=2e-3)
    # Normalising the kernels multiplies each signal event's ratio by 1 / 0.58.
    assert fit.ts - candidate.score == pytest.approx(-2 * fit.n_signal * np.log(0.58), rel=0.1)


def test_profile_of_n_signal_matches_the_formula():
    dataset = Dataset(simulate_events(5, 2, 10))
    ratios = reference.compute_compact_ratios(make_background(dataset), *SOURCE)
    counts = np.array([0, 3, 10, 200])
    expected = 2 * np.log1p(counts[:, None] * (ratios - 1 / len(ratios))).sum(axis=1)
    profile = UnbinnedLikelihood(dataset).scan_profile(POINT, "n_signal", counts)
    assert profile == pytest.approx(expected, abs=0.01)
    assert profile[-1] < 0


def test_profile_refits_the_other_parameters(tables):
    likelihood = UnbinnedLikelihood(Dataset(simulate_events(6, 3, 60), **tables))
    fit = likelihood.fit(POINT)
    (profiled,) = likelihood.scan_profile(POINT, "n_signal", [fit.n_signal])
    assert profiled == pytest.approx(fit.ts, abs=1e-3)
    assert profiled > likelihood.evaluate(POINT, fit.n_signal) + 5
    profile = likelihood.scan_profile(
        POINT, "index", fit.model.spectral.index + np.r_[-0.3, 0, 0.3]
    )
    assert profile.argmax() == 1
    assert profile[1] == pytest.approx(fit.ts)


def test_position_fit_crosses_ra_zero():
    dataset = Dataset(simulate_events(7, 2, 100, source=(359.7, 10)))
    fit = UnbinnedLikelihood(dataset).fit(SourceModel(PointSource(0.2, 10)), ["ra", "dec"])
    assert (fit.model.spatial.ra, fit.model.spatial.dec) == pytest.approx((359.7, 10), abs=0.15)


def test_datasets_are_weighted_by_live_time(tables):
    samples = simulate_events(8, 2, 30, background_count=4000), simulate_events(9, 2, 90)

    def fit_with_live_times(*days):
        pairs = zip(samples, days, strict=True)
        datasets = [Dataset(events, good_time_intervals=time, **tables) for events, time in pairs]
        return UnbinnedLikelihood(datasets).fit(POINT, [])

    correct, swapped = fit_with_live_times(100, 300), fit_with_live_times(300, 100)
    separate = [UnbinnedLikelihood(Dataset(events, **tables)).fit(POINT, []) for events in samples]
    assert correct.n_signal == pytest.approx(120, rel=0.03)
    assert correct.ts == pytest.approx(sum(fit.ts for fit in separate), abs=0.5)
    assert correct.ts - swapped.ts == pytest.approx(2 * (90 - 30) * np.log(3), rel=0.1)


def test_dataset_that_excludes_the_source_does_not_contribute():
    first = Dataset(simulate_events(10, 2, 15))
    southern = Dataset(read_events(simulate_events(11, 2, 0), cuts="dec < 0"))
    assert UnbinnedLikelihood([first, southern]).fit(POINT).ts == pytest.approx(
        UnbinnedLikelihood(first).fit(POINT).ts
    )
    assert UnbinnedLikelihood([southern, southern]).fit(POINT).n_signal == 0


@dataclass(frozen=True)
class CutoffPowerLaw(SpectralModel):
    name = "cutoff"
    log10_cutoff: float = declare_parameter(3, 9, default=8.0)

    def evaluate(self, energy_gev):
        return energy_gev**-2.0 * np.exp(-energy_gev / 10**self.log10_cutoff)


def test_parameter_of_a_new_spectral_model_is_recovered(tables):
    dataset = Dataset(simulate_events(12, 2, 300, cutoff_gev=1e5), **tables)
    fit = UnbinnedLikelihood(dataset).fit(replace(POINT, spectral=CutoffPowerLaw()))
    assert fit.model.spectral.log10_cutoff == pytest.approx(5, abs=0.2)


def test_invalid_arguments_are_refused(tables):
    events = simulate_events(13, 2, 0, background_count=500)
    likelihood = UnbinnedLikelihood(Dataset(events))
    with pytest.raises(ConfigurationError, match="choose from ra, dec, index"):
        likelihood.fit(POINT, ["sigma"])
    with pytest.raises(ConfigurationError, match="PointSource or GaussianSource"):
        likelihood.fit(SourceModel(DiscSource(*SOURCE, 1), PowerLaw()))
    with pytest.raises(ConfigurationError, match="between 0 and 495"):
        likelihood.evaluate(POINT, 500)
    with pytest.raises(DataError, match="a response and a live time"):
        UnbinnedLikelihood([Dataset(events, **tables), Dataset(events)])
