"""Methods as objects, quantities in settings, and several instances of one method."""

from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord

import skysift
from skysift import Cone, Likelihood, Multiscale, TopHat
from skysift.errors import ConfigurationError, RunMismatchError
from skysift.methods.registry import build_methods
from skysift.trials.store import read_trials

RUN = {"trials": 40, "seed": 1, "workers": 1, "progress": False}


def test_instances_of_one_method_match_separate_searches(events_path):
    methods = [Cone(radius=1), Cone(radius=3), TopHat(radius=5)]
    joint = skysift.search(events_path, methods, at=(40, -30), out="joint", **RUN)
    assert [method.name for method in joint.methods] == ["cone_1", "cone_2", "tophat"]
    for index, (label, radius) in enumerate([("cone_1", 1), ("cone_2", 3)]):
        alone = skysift.search(events_path, "cone", radius=radius, at=(40, -30), out=label, **RUN)
        assert np.array_equal(read_trials("joint")[1][:, index], read_trials(label)[1][:, 0])
        assert joint.method(label).p_post == alone.p_post
        [candidate] = joint.method(label).findings.candidates
        assert (candidate.method, candidate.radius_deg) == (label, radius)


def test_single_instance_is_the_same_run_as_its_name(events_path):
    by_object = skysift.search(events_path, Cone(radius=3 * u.deg), **RUN)
    by_name = skysift.search(events_path, "cone", radius=3, **RUN)
    assert by_object.provenance["run"] == by_name.provenance["run"]
    assert by_object.candidates == by_name.candidates


def test_instances_are_merged_and_repeated_from_the_saved_config(events_path, command, read_index):
    Path("list.csv").write_text("name,ra_deg,dec_deg\none,40,-30\n")
    methods = [Cone(radius=1, catalog="list.csv"), Cone(radius=3)]
    for shard in "1/2", "2/2":
        skysift.search(events_path, methods, shard=shard, out="run", masks="abs(b)<1", **RUN)
    skysift.merge("run", "run")
    assert command("search", "--config", "run/analysis.toml", "--out", "again")[0] == 0
    assert read_index("again") == read_index("run")
    with pytest.raises(RunMismatchError, match="methods"):
        options = RUN | {"trials": 50, "masks": "abs(b)<1"}
        skysift.search(events_path, methods[::-1], out="run", **options)


def test_instances_save_separate_maps_and_outlines(events_path, monkeypatch):
    monkeypatch.undo()  # Save the figures and outlines too.
    methods = [Multiscale(spacing=5, beta=0.3), Multiscale(spacing=5, beta=(0.3, 0.5))]
    directory = events_path.parent / "run"
    result = skysift.search(events_path, methods, out=directory, **RUN | {"trials": 5})
    assert {"multiscale_1.fits", "multiscale_2.fits"} <= {p.name for p in directory.iterdir()}
    outlines = {(c.method, c.outline[0]) for c in result.candidates if c.outline}
    assert len({name for _, name in outlines}) == len(outlines) >= 2
    assert skysift.load_result(directory).candidates == result.candidates


def test_keyword_fills_only_settings_that_an_object_leaves_unset():
    cone, tophat = build_methods([Cone(radius=1), "tophat"], {"radius": 5, "at": "1,2"})
    assert (cone.radius, tophat.radius, cone.at) == ((1,), (5,), ((1, 2),))
    with pytest.raises(ConfigurationError, match="`radius` is already set"):
        build_methods([Cone(radius=1)], {"radius": 5})


def test_angles_and_coordinates_are_converted_to_icrs_degrees():
    assert Cone(radius=[30, 60] * u.arcmin).radius == pytest.approx((0.5, 1))
    assert Likelihood(error_floor=0.01 * u.rad).error_floor == pytest.approx(0.5729578)
    galactic_centre = SkyCoord(0, 0, unit="deg", frame="galactic")
    assert Cone(at=galactic_centre).at[0] == pytest.approx((266.405, -28.936), abs=1e-3)
    assert Cone(at=SkyCoord([1, 2], [3, 4], unit="deg")).at == ((1, 3), (2, 4))
    assert Cone(at=(1 * u.hourangle, 3 * u.deg)).at[0] == pytest.approx((15, 3))


def test_energy_threshold_is_converted_to_the_unit_of_the_events():
    table = {"ra_deg": [10.0, 20.0], "dec_deg": [5.0, 6.0], "E": [38.0, 50.0]}
    events = skysift.read_events(table, columns={"energy": "E:EeV"})
    method = Cone(energy_threshold=[1e8 * u.TeV, 3.8e19 * u.eV, 50])
    assert method.resolve(events).energy_threshold == (38, 50, 100)
    with pytest.raises(ConfigurationError, match="no common energy unit"):
        method.resolve(skysift.read_events(table, columns={"energy": "E"}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 1 * u.s}, "`radius` needs a unit convertible to deg"),
        ({"energy_threshold": 1 * u.deg}, "`energy_threshold` needs a unit of energy"),
        ({"raduis": 1}, "no option 'raduis': did you mean 'radius'"),
        ({"trails": 1}, "no option 'trails': did you mean 'trials'"),
        ({"scramble": "dec"}, "`scramble` cannot be 'dec'"),
        ({"blind": "maybe"}, "`blind` cannot be 'maybe'"),
        ({"out": 3}, "`out` cannot be 3"),
        ({"shard": "1/2"}, "`shard` needs `out`"),
    ],
)
def test_invalid_keyword_is_named_before_any_file_is_read(options, message):
    with pytest.raises(ConfigurationError, match=message):
        skysift.search("absent.csv", "cone", **options)


def test_dataset_cannot_be_changed_by_keywords(events_path):
    with pytest.raises(ConfigurationError, match="`masks` cannot change a Dataset"):
        skysift.search(skysift.Dataset(events_path), "cone", masks="abs(b)<5")


def test_identity_ignores_how_a_region_is_written(events_path):
    keys = [
        skysift.search(events_path, "cone", radius=3, masks=mask, **RUN).provenance["run"]
        for mask in ("abs(b)<1", "|b| < 1", "abs(b)<1.0000001")
    ]
    assert keys[0] == keys[1] != keys[2]
