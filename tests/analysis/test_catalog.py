"""Upper limits and the population test, for the sources of a search."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from scipy.optimize import brentq
from scipy.stats import gamma, poisson

import skysift
from skysift.analysis.catalog.experiments import ExperimentPacker
from skysift.background.choose import make_background
from skysift.errors import ConfigurationError, OutputConflictError, RunMismatchError
from skysift.output.source_table import escape_latex
from skysift.sky.geometry import compute_separation_rad
from skysift.stats.power import PowerEstimator
from tests.methods.likelihood import toy_response
from validation.catalog import POPULATION_SOURCES, search_population, simulate_events

CENTRES = [(40, -30), (41, -30), (200, 20)]
OPTIONS = {"at": CENTRES, "trials": 200, "seed": 1, "progress": False, "workers": 1}
LIMITS = OPTIONS | {"upper_limits": True, "precision": 0.3}
NAMES = ["007", "#1 <b>&_%$^{x", "[1] \N{GREEK SMALL LETTER ETA} Car: A--B"]


@pytest.fixture(scope="module")
def events():
    return simulate_events(np.random.default_rng(0), 3000, CENTRES, [8, 0, 0])


def test_limits_of_an_almost_empty_cone_are_poisson_limits():
    events = simulate_events(np.random.default_rng(0), 400, CENTRES, [0, 0, 3])
    ra_deg = np.append([200, 200.1, 199.9], events.ra_deg[3:])
    dec_deg = np.append([20, 20.1, 20.2], events.dec_deg[3:])
    events = replace(events, ra_deg=ra_deg, dec_deg=dec_deg, error_deg=np.full(403, 0.01))
    result = skysift.search(events, "cone", radius=0.5, **LIMITS | {"precision": 0.1})
    limits = [source.n_signal_upper_limit for source in result.sources]
    assert limits == pytest.approx([2.30, 2.30, 6.68], rel=0.05)
    assert result.sources[2].n_signal == pytest.approx(3, abs=0.1)


def test_limits_match_a_study_that_injects_one_source_at_a_time(events):
    options = LIMITS | {"trials": 500, "precision": 0.06, "at": CENTRES[:2]}
    sources = skysift.search(events, **options).sources
    study = skysift.sensitivity(events, sigma=1, check_trials=0, **options | {"at": CENTRES[0]})
    assert sources[0].n_signal_upper_limit == pytest.approx(
        study.find(goal="upper limit").events, rel=0.2
    )
    # A catalogue's sensitivity has twice the Monte Carlo error, 12%, so this is 2.6 sigma.
    assert sources[0].n_signal_sensitivity == pytest.approx(
        study.find(goal="sensitivity").events, rel=0.35
    )
    assert all(s.n_signal_upper_limit >= s.n_signal_sensitivity for s in sources)


def test_acceptance_error_gives_the_cousins_highland_limit():
    counts = np.repeat(np.arange(60), 5)
    limit, _ = PowerEstimator(counts, 0.3).fit(counts > 4).find_crossing(0.9)
    factors = gamma.ppf(np.linspace(0, 1, 4001)[1::2], 1 / 0.09, scale=0.09)
    expected = brentq(lambda mean: poisson.cdf(4, mean * factors).mean() - 0.1, 1, 30)
    assert limit == pytest.approx(expected, rel=0.005)


def test_acceptance_error_raises_limits(events):
    exact, uncertain = (
        skysift.search(events, acceptance_error=error, **LIMITS | {"precision": 0.1})
        for error in (0, 0.5)
    )
    assert uncertain.sources[0].n_signal_upper_limit > 1.3 * exact.sources[0].n_signal_upper_limit
    assert "acceptance error of 50%" in uncertain.notes[0]


def test_flux_limits_follow_the_effective_area_and_spectrum(events, tmp_path):
    area = toy_response.write_area(tmp_path / "area.csv")
    options = {"effective_area": area, "livetime": 100, "inject": "point:index=3"}
    source = skysift.search(events, "cone", **LIMITS, **options).sources[2]
    log10_gev = np.linspace(2, 9, 7001)
    rates = toy_response.compute_area_cm2(log10_gev, 0.35) * 10 ** (9 - 2 * log10_gev) * np.log(10)
    events_per_flux = np.trapezoid(rates, log10_gev) * 100 * 86400
    assert source.n_signal_upper_limit / source.flux_upper_limit == pytest.approx(
        events_per_flux, rel=0.02
    )


def test_packed_experiments_are_complete_and_separated(events):
    rng = np.random.default_rng(1)
    ra_rad, dec_rad = rng.uniform(0, 1, (2, 30))
    packer = ExperimentPacker(make_background(events), ra_rad, dec_rad, np.full(30, 0.03))
    counts = {index: rng.integers(1, 6, rng.integers(20)).tolist() for index in range(30)}
    counts[0].append(500)
    tasks = list(packer.pack(counts))
    scrambles = [injections for task in tasks for injections in task]
    assert {i: [s[i] for s in scrambles if i in s] for i in counts} == counts
    assert len(tasks) < sum(map(len, counts.values())) / 2
    for injections in scrambles:
        for i, j in itertools.combinations(injections, 2):
            assert compute_separation_rad(ra_rad[i], dec_rad[i], ra_rad[j], dec_rad[j]) > 0.12
    for task in tasks:
        total_count = sum(sum(injections.values()) for injections in task)
        assert total_count <= 0.03 * len(events) or task == [{0: 500}]


def test_source_p_is_corrected_for_its_channels(events):
    methods = [skysift.Cone(radius=radius) for radius in (1, 3, 9)]
    result = skysift.search(events, methods, **LIMITS)
    for source in result.sources:
        candidates = [c for c in result.candidates if c.channel == source.name]
        assert min(c.p_pre for c in candidates) <= source.p_pre <= source.p_post
        assert source.p_post == min(c.p_post for c in candidates)
    assert result.sources[2].p_pre > min(c.p_pre for c in candidates)


def test_limits_do_not_depend_on_workers_and_can_be_added_to_a_run(events, tmp_path):
    skysift.search(events, out=tmp_path, **OPTIONS)
    added = skysift.search(events, out=tmp_path, **LIMITS)
    assert added.sources == skysift.search(events, **LIMITS | {"workers": 2}).sources
    assert skysift.load_result(tmp_path).sources == added.sources
    with pytest.raises(OutputConflictError, match="upper limits, which would be lost"):
        skysift.search(events, out=tmp_path, **OPTIONS | {"trials": 300})


def test_command_writes_names_as_text_and_its_config_repeats_it(events_path, tmp_path, command):
    Table({"name": NAMES, "ra": [40, 100, 200], "dec": [-30, 0, 20]})["ra", "dec", "name"].write(
        "list.csv"
    )
    arguments = "--catalog", "list.csv", "--upper-limits", "--population", "--resolution", 0.3
    status, _, error = command(
        "search", events_path, "--source-width", 0.3, *arguments, "--trials", 99, "--precision", 0.3
    )
    assert status == 0, error
    directory = tmp_path / "skysift-result"
    table = Table.read(directory / "sources.ecsv")
    assert list(table["name"]) == NAMES
    assert table["p_post"][0] == 0.01 and table["n_signal_upper_limit"][0] > 5
    assert f"{{{escape_latex(NAMES[1])}}} & " in (directory / "sources.tex").read_text()
    assert command("search", "--config", directory / "analysis.toml", "--out", "copy")[0] == 0
    assert skysift.load_result("copy").sources == skysift.load_result(directory).sources
    assert command("report", directory)[0] == 0
    assert (directory / "figures" / "limits.pdf").exists() and (directory / "sources.tex").exists()
    assert "#1 &lt;b&gt;&amp;_%$^{x</td>" in (directory / "report.html").read_text()


def test_latex_commands_in_names_are_escaped():
    assert escape_latex(r"\input{a} 5% ~") == r"\textbackslash{}input\{a\} 5\% \textasciitilde{}"
    assert escape_latex(NAMES[2]) == r"[1] $\eta$ Car: A-{}-B"


def test_source_out_of_view_has_no_limit(events):
    result = skysift.search(events, cuts=["dec<0"], **LIMITS)
    assert [source.n_signal_upper_limit is None for source in result.sources] == [0, 0, 1]
    assert result.source_table()["n_signal_upper_limit"].mask[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"upper_limits": True, "at": None}, "needs sources"),
        ({"population": True, "stack": True}, "each source separately"),
        ({"population": True, "at": CENTRES[0]}, "at least 2 sources"),
        ({"population": True, "deep_tail": True}, "does not support"),
        ({"acceptance_error": 0.1}, "needs upper_limits"),
        ({"upper_limits": True, "acceptance_error": 15}, "cannot be 15"),
        ({"upper_limits": True, "inject": "point:dec=3"}, "placed at each source"),
        ({"upper_limits": True, "shard": "1/2", "out": "unused"}, "cannot be sharded"),
    ],
)
def test_invalid_options_are_refused(events, options, message):
    with pytest.raises(ConfigurationError, match=message):
        skysift.search(events, **OPTIONS | options)


def test_population_names_its_sources():
    counts = np.zeros(len(POPULATION_SOURCES), int)
    counts[[9, 12, 15]] = 6
    events = simulate_events(np.random.default_rng(3), 3000, POPULATION_SOURCES, counts)
    result = skysift.search(events, population=True, **OPTIONS | {"at": POPULATION_SOURCES})
    (candidate,) = result.method("population").findings.candidates
    expected = {"{:g},{:g}".format(*POPULATION_SOURCES[index]) for index in (9, 12, 15)}
    assert candidate.details["k"] == 3 and set(candidate.details["sources"]) == expected
    assert candidate.p_post == result.p_post == 1 / 201


def test_population_is_calibrated_where_the_binomial_formula_is_not():
    methods = [search_population(seed).method("population") for seed in range(30)]
    assert sum(method.p_post <= 0.2 for method in methods) <= 11
    assert sum(10 ** -method.findings.candidates[0].score <= 0.2 for method in methods) > 11


def test_population_is_the_same_when_resumed_or_merged(events, tmp_path):
    options = OPTIONS | {"population": True}
    expected = skysift.search(events, **options)
    skysift.search(events, out=tmp_path / "resumed", **options | {"trials": 50})
    resumed = skysift.search(events, out=tmp_path / "resumed", **options)
    for shard in "1/2", "2/2":
        skysift.search(events, out=tmp_path / "shards", shard=shard, **options)
    skysift.merge(tmp_path / "shards", tmp_path / "merged")
    for result in resumed, skysift.load_result(tmp_path / "merged"):
        assert result.candidates == expected.candidates
    with pytest.raises(RunMismatchError, match="population"):
        skysift.search(events, out=tmp_path / "resumed", **OPTIONS | {"trials": 300})


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("em", {}),
        ("grid", {"blind": True}),
        ("cone", {"background_map": "flat.npy", "map_frame": "equatorial"}),
    ],
)
def test_other_methods_and_backgrounds_give_limits(events, events_path, method, options):
    np.save(events_path.with_name("flat.npy"), np.ones(192))
    result = skysift.search(events, method, population=True, **LIMITS | options)
    first, _, last = result.sources
    assert 1.5 < last.n_signal_upper_limit < 8
    assert (first.n_signal > 4) == (first.n_signal_upper_limit > 7) == (not result.blind)
