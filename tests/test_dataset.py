import pickle
from dataclasses import FrozenInstanceError, replace

import astropy.units as u
import numpy as np
import pytest

from skysift import Dataset, read_events, search, simulate
from skysift.background.choose import make_background
from skysift.dataset import combine_datasets, make_dataset
from skysift.errors import ConfigurationError, DataError, RunMismatchError
from tests.methods.likelihood.toy_response import write_area, write_tables

FIRST, SECOND = (simulate("km3", 400, "point:ra=40,dec=-30,n=8", seed=seed) for seed in (1, 2))
BOTH = read_events(FIRST, SECOND)
SEARCH_OPTIONS = {"at": (40, -30), "trials": 20, "seed": 1, "workers": 1, "progress": False}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("response"))


def test_dataset_is_immutable():
    with pytest.raises(FrozenInstanceError):
        Dataset(FIRST).events = SECOND


@pytest.mark.parametrize(
    "intervals",
    [3, "3", 72 * u.hour, [3], [(5, 7), (1, 2), (6, 6.5)], np.array([[1, 4]]), [[[1, 4]]]],
)
def test_every_form_of_good_time_intervals_gives_the_live_time(intervals):
    assert Dataset(FIRST, good_time_intervals=intervals).livetimes_s == (3 * 86400,)


@pytest.mark.parametrize(
    "intervals",
    [[1, 2], [24, 48] * u.hour, [1, [(0, 2)]], [[(0, 1)], [(0, 1), (4, 5)]]],
)
def test_good_time_intervals_are_matched_to_samples(intervals):
    assert Dataset(BOTH, good_time_intervals=intervals).livetimes_s == (86400, 2 * 86400)


@pytest.mark.parametrize("seed", range(5))
def test_live_time_is_the_measure_of_the_union(seed):
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 200, 30)
    intervals = np.column_stack([starts, starts + rng.integers(0, 10, 30)])
    day_count = len({day for start, stop in intervals for day in range(start, stop)})
    (merged,) = Dataset(FIRST, good_time_intervals=intervals).good_time_intervals
    assert merged.livetime_s == np.diff(merged.intervals_mjd).sum() * 86400 == day_count * 86400
    assert np.all(np.diff(merged.intervals_mjd.ravel()) >= 0)


def test_common_intervals_must_be_spanned_by_every_sample():
    intervals = [(FIRST.mjd.min(), FIRST.mjd.max())]
    assert len(Dataset(BOTH, good_time_intervals=intervals).livetimes_s) == 2
    seasons = read_events(FIRST, replace(SECOND, mjd=SECOND.mjd + np.ptp(FIRST.mjd)))
    for events, value in (seasons, [(seasons.mjd.min(), seasons.mjd.max())]), (BOTH, 365):
        with pytest.raises(ConfigurationError, match="expected 2, found 1"):
            Dataset(events, good_time_intervals=value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"good_time_intervals": [(2, 1)]}, "start <= stop"),
        ({"good_time_intervals": [0, 1]}, "must be positive"),
        ({"good_time_intervals": 3 * u.m}, "convertible to day"),
        ({"effective_area": ["a", "b", "c"]}, "3 times for 2"),
        ({"scramble": "dec"}, "time or ra"),
        ({"scramble": "ra", "exposure": "latitude=0,max_zenith=60"}, "only one of"),
    ],
)
def test_invalid_arguments_are_refused(options, message):
    with pytest.raises(ConfigurationError, match=message):
        Dataset(BOTH, **options)


def test_shared_response_is_loaded_once_and_survives_pickling(tables):
    background = make_background(Dataset(BOTH, good_time_intervals=[1, 2], **tables))
    restored = pickle.loads(pickle.dumps(background.with_events(BOTH.take(np.arange(500)))))
    assert restored.dataset.events is restored.events
    assert restored.dataset.responses[0] is restored.dataset.responses[1]
    assert restored.dataset.to_dict() == background.dataset.to_dict()


def test_combined_datasets_keep_their_scrambles():
    combined = combine_datasets([Dataset(FIRST, scramble="ra"), Dataset(SECOND)])
    assert make_background(combined).to_dict()["scramble"] == ["ra", "time"]


def test_incompatible_datasets_are_refused(tables):
    area = {"effective_area": tables["effective_area"], "good_time_intervals": 1}
    for first, second, message in [
        (Dataset(FIRST), Dataset(read_events(SECOND, cuts="dec < 0")), "different"),
        (Dataset(FIRST), Dataset(SECOND, exposure="latitude=0,max_zenith=90"), "background models"),
        (Dataset(FIRST), Dataset(SECOND, **area), "have a response"),
        (Dataset(FIRST), Dataset(SECOND, good_time_intervals=1), "have a live time"),
        (Dataset(FIRST, **area), Dataset(SECOND, **area | tables), "have a `response`"),
    ]:
        with pytest.raises(DataError, match=message):
            combine_datasets([first, second])


def test_keywords_cannot_override_a_dataset():
    with pytest.raises(ConfigurationError, match="`scramble` cannot change a Dataset"):
        make_dataset(Dataset(FIRST), scramble="ra")


def test_response_keywords_that_have_no_effect_are_refused(tables):
    with pytest.raises(ConfigurationError, match=r"`response` needs methods=\['likelihood'\]"):
        search(FIRST, "cone", **tables, **SEARCH_OPTIONS)
    with pytest.raises(ConfigurationError, match="`livetime` needs `response`"):
        search(FIRST, livetime=3, **SEARCH_OPTIONS)


def test_search_of_datasets_equals_search_with_keywords(tables):
    pairs = (FIRST, 100), (SECOND, 200)
    datasets = [Dataset(events, good_time_intervals=days, **tables) for events, days in pairs]
    (candidate,) = search(datasets, **SEARCH_OPTIONS).candidates
    assert "flux_at_1_tev_per_gev_cm2_s" in candidate.details
    assert [candidate] == list(
        search(BOTH, livetime=[100, 200], **tables, **SEARCH_OPTIONS).candidates
    )


def test_changed_response_file_does_not_resume(tmp_path):
    area = write_area(tmp_path / "area.csv")
    options = {"out": tmp_path / "result", **SEARCH_OPTIONS}
    search(Dataset(FIRST, effective_area=area), **options)
    area.write_text(area.read_text().replace("e+06", "e+07"))
    with pytest.raises(RunMismatchError, match="response"):
        search(Dataset(FIRST, effective_area=area), **options | {"trials": 40})
