import json
from dataclasses import dataclass, replace

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from scipy.optimize import brentq
from scipy.stats import poisson

from skysift import Cone, Dataset, PointSource, SourceModel, UserError
from skysift.analysis.study.sensitivity import sensitivity
from skysift.methods import registry
from skysift.methods.base import BoundMethod, Method, setting
from skysift.methods.options import AT
from skysift.models import PowerLaw
from skysift.response.effective_area import read_effective_area
from skysift.results.study import Study
from skysift.simulation.simulate import simulate
from skysift.sky.geometry import compute_separation_rad
from skysift.stats.sigma import convert_sigma_to_p

QUICK = {"trials": 400, "check_trials": 0, "precision": 0.15, "sigma": 2, "seed": 1, "workers": 1}
QUICK_ARGUMENTS = [item for k, v in QUICK.items() for item in (f"--{k.replace('_', '-')}", v)]


@dataclass(frozen=True)
class Count(Method, BoundMethod):
    """Events within 5 degrees: a user-defined method whose results are known analytically."""

    name = "count"
    channels = ("count",)
    at: tuple | None = setting(None, AT)

    def bind(self, background):
        return self

    def score(self, batch):
        is_inside = compute_separation_rad(
            batch.ra_rad, batch.dec_rad, *np.radians(self.at[0])
        ) < np.radians(5)
        return is_inside.sum(axis=1, keepdims=True).astype(float)

    def examine(self, batch):
        raise NotImplementedError


@pytest.fixture
def count_method(monkeypatch):
    monkeypatch.setitem(registry.METHODS, "count", "")
    original = registry.get_method_class
    monkeypatch.setattr(
        registry, "get_method_class", lambda n: Count if n == "count" else original(n)
    )


@pytest.fixture(scope="module")
def study():
    return sensitivity(1000, ["cone", "grid"], detector="km3", dec="-50,0,80", fixed=True, **QUICK)


def test_counting_experiment_matches_poisson_statistics(count_method):
    events = simulate("icecube", 600, "point:ra=40,dec=0,n=7", seed=1)
    options = QUICK | {"trials": 4000, "precision": 0.03, "check_trials": 1000}
    result = sensitivity(events, "count", at=(40, 0), upper_limits=True, scramble="ra", **options)
    ra_rad = np.radians(np.arange(0, 360, 0.2))[:, None]
    expected = (
        (compute_separation_rad(ra_rad, events.dec_rad, 0, 0) < np.radians(5)).mean(axis=0).sum()
    )
    observed = np.sum(
        compute_separation_rad(events.ra_rad, events.dec_rad, *np.radians([40, 0])) < 0.0873
    )
    for goal, threshold, power in [
        ("sensitivity", poisson.median(expected), 0.9),
        ("2 sigma", poisson.isf(convert_sigma_to_p(2), expected), 0.5),
        ("upper limit", observed, 0.9),
    ]:
        total = brentq(lambda mean: poisson.sf(threshold, mean) - power, 0, 50)  # noqa: B023
        crossing = result.find(goal=goal)
        assert crossing.events == pytest.approx(total - expected, rel=0.07)
        assert not crossing.uses_fresh
    assert result.find(goal="2 sigma").fresh_events is not None
    assert result.find(goal="upper limit").p_observed < 0.01


def test_a_deficit_gives_the_sensitivity_as_its_limit(count_method):
    events = simulate("icecube", 3000, seed=1)
    events = events.take(compute_separation_rad(events.ra_rad, events.dec_rad, 0, 0) > 0.1)
    result = sensitivity(events, "count", at=(0, 0), upper_limits=True, **QUICK)
    assert result.find(goal="upper limit").events == result.find(goal="sensitivity").events


def test_fresh_trials_are_used_where_the_source_changes_the_null(count_method):
    # So near the pole, scrambled source events often fall back on the source.
    options = QUICK | {"detector": "icecube", "at": (0, 85), "scramble": "ra"}
    result = sensitivity(1000, "count", **options | {"trials": 1000, "check_trials": 1000})
    unchecked = sensitivity(1000, "count", **options)
    crossing = result.find(goal="2 sigma")
    assert crossing.uses_fresh
    assert crossing.events == crossing.fresh_events > 1.15 * unchecked.find(goal="2 sigma").events


def test_unreached_criterion_has_no_event_count(count_method, tmp_path):
    source = "point:ra=200,dec=0"
    result = sensitivity(300, "count", detector="icecube", inject=source, at=(0, 0), **QUICK)
    assert not result.fixed
    assert result.find(goal="2 sigma").events is None
    assert "Not reached" in str(result)
    result.save(tmp_path)
    assert Study.load(tmp_path) == result


def test_study_lists_all_methods_and_names_positions_out_of_view(study):
    assert study.list_values("method") == ["cone", "grid", "joint"]
    assert study.list_values("dec_deg") == [-50, 0]
    assert "180,80" in study.notes[0]
    for crossing in study.select(goal="2 sigma"):
        assert 0.5 < crossing.events < 4
        power = np.interp(crossing.events, crossing.curve["events"], crossing.curve["power"])
        assert power == pytest.approx(0.5, abs=0.01)


def test_all_sky_threshold_exceeds_the_fixed_one_and_is_independent_of_workers(study):
    result = [
        sensitivity(1000, "cone", detector="km3", dec=-50, **QUICK | {"workers": workers})
        for workers in (1, 2)
    ]
    assert result[0] == result[1]
    fixed = study.find(method="cone", goal="2 sigma", dec_deg=-50)
    assert result[0].find(goal="2 sigma").events > 1.5 * fixed.events


def test_dask_gives_the_same_study():
    distributed = pytest.importorskip("distributed")
    arguments = {"detector": "km3", "at": (10, -30), **QUICK}
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=1, **local) as client:
        result = sensitivity(500, "cone", scheduler=client, **arguments)
    assert result == sensitivity(500, "cone", **arguments)


def test_study_round_trips_and_needs_overwrite_to_be_replaced(study, tmp_path, command):
    study = replace(study, notes=["<script>alert(1)</script>"])
    study.save(tmp_path)
    assert Study.load(tmp_path) == study
    table = Table.read(tmp_path / "sensitivity.ecsv")
    assert list(table["events"]) == [crossing.events for crossing in study.crossings]
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;alert" in page
    assert (tmp_path / "figures" / "power.pdf").is_file()
    with pytest.raises(ValueError, match="overwrite=True"):
        study.save(tmp_path)
    (tmp_path / "report.html").unlink()
    assert command("report", tmp_path)[0] == 0
    assert (tmp_path / "report.html").read_text() == page
    (tmp_path / "sensitivity.json").write_text(json.dumps({"format": 2}))
    assert "upgrade skysift" in command("report", tmp_path)[2]


def test_real_data_gives_limits_in_flux(data, tmp_path, command):
    directory = data / "icecube_10yr"
    area = directory / "IC40_effectiveArea.csv"
    status, text, _ = command(
        *("sensitivity", directory / "IC40_exp.csv", "--method", "cone", "--at", "77.36,5.69"),
        *("--effective-area", area, "--livetime", directory / "IC40_uptime.csv", "--upper-limits"),
        *("--spectral-index", 2.5, "--cut", "dec>0", "--out", tmp_path, *QUICK_ARGUMENTS),
    )
    assert status == 0
    assert "background's energies" in " ".join(text.split())
    limit = Study.load(tmp_path).find(goal="upper limit")
    per_flux = read_effective_area(area).compute_events_per_flux(
        np.radians(5.69), PowerLaw(2.5), 376.4 * 86400
    )
    assert limit.flux == pytest.approx(limit.events / per_flux, rel=1e-3)
    assert f"{limit.flux:.2e}" in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--upper-limits"], "needs fixed points"),
        (["--fixed", "--method", "multiscale"], "--method"),
        (["--fixed", "--method", "cone", "--method", "twopoint"], "twopoint cannot"),
        (["--at", "0,0", "--dec", "10"], "--fixed instead"),
        (["--at", "0,85"], "out of view"),
        (["--inject", "disc:radius=3"], "give dec="),
        (["--livetime", 100], "--effective-area"),
        (["--trials", 10], "--trials"),
        (["--cut", "dec<0"], "--cut applies to files"),
        (["sky.csv"], "either event files"),
    ],
)
def test_command_names_the_invalid_option(command, tmp_path, arguments, cause):
    simulated = ["--detector", "km3", "--events", 300]
    status, _, error = command("sensitivity", *arguments, *simulated, "--out", tmp_path / "out")
    assert status == 2
    assert cause in error
    assert not (tmp_path / "out").exists()


def test_objects_give_the_study_of_the_equivalent_keywords():
    events = simulate("km3", 500, seed=1)
    expected = sensitivity(events, "cone", radius=2, at=(40, -30), spectral_index=3, **QUICK)
    source = SourceModel(PointSource(40, 0), PowerLaw(3))
    moved = sensitivity(
        Dataset(events), Cone(radius=2), inject=source, dec=-1800 * u.arcmin, fixed=True, **QUICK
    )
    targeted = sensitivity(
        [Dataset(events)], Cone(radius=2, at=(40, -30)), spectral_index=3, **QUICK
    )
    assert targeted == expected
    assert (moved.source, moved.crossings) == (expected.source, expected.crossings)


def test_instances_of_one_method_have_distinct_labels():
    methods = [Cone(radius=1), Cone(radius=3)]
    result = sensitivity(500, methods, detector="km3", dec=-30, fixed=True, **QUICK)
    assert result.list_values("method") == ["cone_1", "cone_2", "joint"]


def test_methods_with_different_targets_are_refused():
    with pytest.raises(UserError, match="differ in `at`"):
        sensitivity(500, [Cone(at=(0, -30)), Cone()], detector="km3", **QUICK)


def test_spatial_model_alone_is_refused_as_a_source():
    with pytest.raises(UserError, match="`inject` takes one string or SourceModel"):
        sensitivity(500, "cone", detector="km3", inject=PointSource(0, -30), **QUICK)
