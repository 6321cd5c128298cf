import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table

from skysift.errors import UserError
from skysift.events.maps.read import read_map
from skysift.events.read import read_events
from skysift.methods.multiscale.origin import build_origin_cards
from skysift.output.directory import SEARCH_LAYOUT, list_files
from skysift.output.search_files import load_result, write_result_data
from skysift.plotting import search_report
from skysift.results.search import SurvivalCurve


@pytest.fixture
def skip_report(monkeypatch):
    monkeypatch.setattr(search_report, "write_search_report", lambda result, directory: None)


def reject_json_constant(constant):
    raise AssertionError(f"{constant} is not JSON")


def test_result_json_is_strict_and_has_documented_keys(result, result_directory):
    index = json.loads(
        (result_directory / "result.json").read_text(), parse_constant=reject_json_constant
    )
    assert (index["format"], index["events"]) == (1, len(result.events))
    assert (index["trials"], index["seed"]) == (1000, 2**63 + 1)
    assert index["p_post"] == 1 / 1001 and index["p_post_is_upper_bound"]
    assert index["sigma_post"] == pytest.approx(3.0905, abs=1e-3)
    assert (index["p_post_tail"], index["p_post_tail_interval"]) == (4e-6, [1e-6, 2e-5])
    assert index["p_post_deep"] is None
    assert [method["p_post"] for method in index["methods"]] == [1 / 1001, 0.3]
    assert index["candidates"][0]["n_observed"] == 121
    assert index["candidates"][-1]["ra_deg"] is None
    assert sorted([*index["files"], "result.json"]) == list_files(result_directory)


def test_result_round_trips(result, result_directory):
    loaded = load_result(result_directory)
    for name in vars(result).keys() - {"events", "methods", "null"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(result, name), name)
    np.testing.assert_equal(loaded.events.columns(), result.events.columns())
    assert loaded.events.checksum == result.events.checksum
    assert loaded.events.samples == result.events.samples
    np.testing.assert_equal(vars(loaded.null), vars(result.null))
    for loaded_method, method in zip(loaded.methods, result.methods, strict=True):
        assert (loaded_method.name, loaded_method.p_post) == (method.name, method.p_post)
        np.testing.assert_equal(vars(loaded_method.findings), vars(method.findings))
        np.testing.assert_equal([*map(vars, loaded_method.nulls)], [*map(vars, method.nulls)])


def test_loaded_region_raises_on_containment_query(result_directory):
    with pytest.raises(UserError, match="read the event files again"):
        load_result(result_directory).events.allowed.contains(np.zeros(1), np.zeros(1))


def test_maps_and_masks_read_as_healpix(result, result_directory):
    maps = result.method("multiscale").findings.maps
    np.testing.assert_equal(read_map(result_directory / "multiscale.fits").values, maps["U"])
    np.testing.assert_equal(
        read_map(result_directory / "clusters.fits").values, maps["CLUSTERS_0.75"]
    )
    mask = read_map(result_directory / "clusters" / "candidate-2.fits")
    np.testing.assert_equal(mask.values, maps["CLUSTERS_0.75"] == 2)


def test_every_fits_header_has_caveat_and_origin_cards(result, result_directory):
    paths = list(result_directory.rglob("*.fits"))
    assert len(paths) == 7
    for path in paths:
        header = fits.getheader(path, 1)
        assert header["BLIND"] and "assumes this model: exposure" in header["BKGMODEL"]
        assert all(header[key] == value for key, value in build_origin_cards(result.events).items())


def test_candidate_table_has_units_masks_and_caveats(result, result_directory):
    table = Table.read(result_directory / "candidates.ecsv")
    assert list(table["channel"]) == [candidate.channel for candidate in result.candidates]
    assert table["area_deg2"].unit == "deg2" and table["ra_deg"].mask[-1]
    assert list(table["p_post_is_upper_bound"]) == [True, False, False, False]
    assert table["l_deg"][0] == pytest.approx(SkyCoord(40, -45, unit="deg").galactic.l.deg)
    assert table.meta["comments"][0].startswith("BLIND")


def test_overwrite_removes_only_indexed_obsolete_files(
    result, result_directory, tmp_path, skip_report
):
    directory = shutil.copytree(result_directory, tmp_path / "out")
    user_names = [
        "analysis.toml",
        "clusters/mine.fits",
        "figures/mine.png",
        "cone.fits",
        "../outside",
    ]
    for name in user_names:
        (directory / name).write_text("user data")
    index = json.loads((directory / "result.json").read_text())
    index["files"] += ["../outside", str(tmp_path / "outside")]
    (directory / "result.json").write_text(json.dumps(index))

    replace(result, candidates=[], methods=result.methods[1:]).save(directory, overwrite=True)
    assert all((directory / name).read_text() == "user data" for name in user_names)
    result_names = ["candidates.ecsv", "result.json", "searched_events.fits"]
    assert list_files(directory) == sorted(user_names[:-1] + result_names)
    assert load_result(directory).candidates == []


@pytest.mark.parametrize("name", ["result.json", "multiscale.fits", "candidates.ecsv"])
def test_existing_file_requires_overwrite(result, tmp_path, skip_report, name):
    (tmp_path / name).write_text("user data")
    with pytest.raises(UserError, match="overwrite=True"):
        SEARCH_LAYOUT.check(tmp_path, False, ["multiscale.fits"])
    with pytest.raises(UserError, match="overwrite=True"):
        result.save(tmp_path)
    assert list_files(tmp_path) == [name] and (tmp_path / name).read_text() == "user data"


@pytest.mark.parametrize("name", ["figures/null.png", "clusters/candidate-2.fits", "figures"])
def test_check_rejects_existing_figure_or_mask(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("user data")
    with pytest.raises(UserError, match=name):
        SEARCH_LAYOUT.check(tmp_path, False, ["multiscale.fits"])


def test_searched_events_are_read_only_if_nothing_is_lost(result, result_directory, tmp_path):
    with pytest.raises(UserError, match="lose its cuts and masks, BLIND label"):
        read_events(result_directory / "searched_events.fits")
    unmasked = replace(result, blind=False, events=replace(result.events, allowed=None))
    write_result_data(unmasked, tmp_path)
    assert read_events(tmp_path / "searched_events.fits").checksum == unmasked.events.checksum


def test_interrupted_save_keeps_previous_result(result, result_directory, tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    directory = shutil.copytree(result_directory, tmp_path / "out")
    monkeypatch.setattr(search_report, "write_search_report", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        replace(result, trials=5).save(directory, overwrite=True)
    assert (
        list_files(directory) == list_files(result_directory)
        and load_result(directory).trials == 1000
    )


def test_data_without_trials_is_stored(result, tmp_path):
    candidates_without_p = [
        replace(candidate, p_pre=None, p_post=None, group=None) for candidate in result.candidates
    ]
    empty = SurvivalCurve("", np.nan, *np.empty((3, 0)))
    write_result_data(
        replace(result, trials=0, candidates=candidates_without_p, null=empty), tmp_path
    )
    assert load_result(tmp_path).candidates == candidates_without_p


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("result.json", None, "holds no result.json"),
        ("result.json", '{"format": 1', "is damaged"),
        ("result.json", '{"format": 99}', "upgrade skysift"),
        ("multiscale.fits", None, "multiscale.fits"),
        ("searched_events.fits", "junk", "cannot be read"),
    ],
)
def test_damaged_result_gives_one_line_error(
    result_directory, tmp_path, command, name, content, cause
):
    directory = shutil.copytree(result_directory, tmp_path / "out")
    (directory / name).unlink()
    if content:
        (directory / name).write_text(content)
    status, _, error = command("report", directory)
    assert status == 2 and cause in error and error.count("\n") == 1


def test_two_instances_of_a_method_keep_separate_maps_and_clusters(result, tmp_path, skip_report):
    methods = []
    for label, shift in ("multiscale_1", 0), ("multiscale_2", 500):
        findings = result.methods[0].findings
        maps = {name: np.roll(values, shift) for name, values in findings.maps.items()}
        candidates = [replace(findings.candidates[0], method=label)]
        findings = replace(findings, maps=maps, candidates=candidates)
        methods.append(replace(result.methods[0], name=label, findings=findings))
    candidates = [method.findings.candidates[0] for method in methods]
    replace(result, methods=methods, candidates=candidates).save(tmp_path)
    loaded, clusters = load_result(tmp_path), fits.getdata(tmp_path / "clusters.fits")
    for rank, method in enumerate(methods, 1):
        np.testing.assert_equal(vars(loaded.method(method.name).findings), vars(method.findings))
        expected = method.findings.maps["CLUSTERS_0.75"]
        np.testing.assert_equal(clusters[f"{method.name}_CLUSTERS_0.75"].ravel(), expected)
        mask = read_map(tmp_path / "clusters" / f"candidate-{rank}.fits")
        np.testing.assert_equal(mask.values, expected == 1)
