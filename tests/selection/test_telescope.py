import h5py
import numpy as np
import pytest

from skysift.errors import UserError
from skysift.events.read import read_events
from skysift.selection.directions import compute_separation_deg, read_directions_deg
from skysift.selection.features import compute_hit_features
from skysift.selection.fits import FITS, fit_directions
from skysift.selection.hits import CORE, NOISE, Hits
from skysift.selection.km3net import read_km3net
from skysift.selection.toy.light import STOREYS_M
from skysift.selection.toy.telescope import simulate_telescope

HEADING = np.array([0.48, 0.6, 0.64])
SOURCE_ANGLES_DEG = np.degrees([np.arccos(-0.64), np.arctan2(-0.6, -0.48)])


def make_noiseless_hits(start_ns=0.0):
    """Direct light from one track, by the textbook's path of muon and photon; then a noise hit."""
    offset = STOREYS_M - [10, -5, 0]
    along = offset @ HEADING
    across = np.linalg.norm(np.cross(offset, HEADING), axis=1)
    angle = np.arccos(1 / 1.35)
    time = (along - across / np.tan(angle) + 1.38 * across / np.sin(angle)) / 0.299792458
    rows = np.column_stack([STOREYS_M, time + start_ns, 0 * time + 4, np.arange(len(time))])
    rows = np.vstack([rows[across < 45], rows[-1] + [0, 0, 0, 5000, 0, 0]])
    return Hits(rows, np.array([0, len(rows), len(rows)]))


def compute_error_deg(table, fit):
    pairs = ([f"{name}_zenith", f"{name}_azimuth"] for name in (fit, "true"))
    return compute_separation_deg(*(read_directions_deg(table, pair, "deg") for pair in pairs))


@pytest.fixture(scope="module")
def events():
    return simulate_telescope(200, 100, seed=1, sources=[(40, -30, 40)], workers=2)


def test_fits_recover_a_perfect_track_and_fail_on_no_hits():
    hits = make_noiseless_hits()
    assert (hits.grade[:-1] == CORE).all() and hits.grade[-1] == NOISE
    columns, true = fit_directions(hits), SOURCE_ANGLES_DEG
    for fit, tolerance in zip(FITS, (15, 0.05, 0.05, 0.1), strict=True):
        angles = np.array([columns[f"{fit}_zenith"], columns[f"{fit}_azimuth"]])
        assert compute_separation_deg(angles[:, 0], true) < tolerance
        assert np.isnan(angles[:, 1]).all()


def test_features_are_time_shift_invariant_and_match_reference():
    features, later = (
        compute_hit_features(make_noiseless_hits()),
        compute_hit_features(make_noiseless_hits(9e7)),
    )
    for name, values in features.items():
        assert later[name] == pytest.approx(values, abs=1e-5, nan_ok=True)
    rows = make_noiseless_hits().core.rows
    assert features["core_strings"][0] == len(np.unique(rows[:, :2], axis=0))
    assert features["core_z_time_correlation"][0] == pytest.approx(np.corrcoef(rows.T[2:4])[0, 1])
    pairs = [
        b[3] > a[3] for a in rows for b in rows if all(a[:2] == b[:2]) and 0 < b[2] - a[2] < 45
    ]
    assert features["core_string_rising"][0] == pytest.approx(np.mean(pairs))


def test_toy_event_counts_and_angular_resolutions(events):
    upgoing = events["true_upgoing"] == 1
    assert (len(events), upgoing.sum()) == (340, 240)
    line, chi2, mest, scan = (np.nanmedian(compute_error_deg(events[upgoing], fit)) for fit in FITS)
    assert 0.2 < scan < 0.7 < min(chi2, mest) < line < 25


def test_workers_and_other_streams_do_not_change_events(events):
    alone = simulate_telescope(0, 100, seed=1, workers=1)
    np.testing.assert_array_equal(
        alone["scan_zenith"], events["scan_zenith"][events["true_upgoing"] == 0]
    )


def test_injected_events_have_the_source_coordinates(events):
    source = events[events["true_source"] == 1]
    assert len(source) == 40
    # One at a time: a table of identical directions is rejected as repeated events.
    for event in source:
        names = {"zenith": "true_zenith", "azimuth": "true_azimuth", "mjd": "mjd"}
        local = {name: [event[column]] for name, column in names.items()}
        sky = read_events(local, angles="deg", site="antares", azimuth="east-north")
        assert (sky.ra_deg[0], sky.dec_deg[0]) == pytest.approx((40, -30), abs=1e-3)


@pytest.mark.parametrize(
    "arguments",
    [[], ["--muons", "-1"], ["--muons", 10**9], ["--inject", "point:ra=0,dec=80,n=5"]],
)
def test_invalid_simulation_options_are_rejected(command, tmp_path, arguments):
    assert command("hits", "simulate", *arguments, "--out", tmp_path / "out.csv")[0] == 2


@pytest.mark.parametrize("split", [False, True])
def test_hdf5_hits_and_fits_are_read(tmp_path, split):
    rows = make_noiseless_hits().rows
    hits = np.rec.fromarrays(rows.T, names="pos_x,pos_y,pos_z,time,a,dom_id")
    index = np.rec.fromarrays([[0, 0], [0, len(rows)]], names="index,n_items")
    with h5py.File(tmp_path / "hits.h5", "w") as file:
        file["event_info"] = np.rec.fromarrays([[7, 8]], names="event_id")
        file["reco/own"] = np.rec.fromrecords([(0, 0, 1, 8)], names="dir_x,dir_y,dir_z,event_id")
        if split:
            file.update({f"hits/{n}": hits[n] for n in hits.dtype.names} | {"hits/_indices": index})
        else:
            file.update({"hits": hits, "hits_indices": index})
    table = read_km3net(tmp_path / "hits.h5")
    assert table["chi2_zenith"][1] == pytest.approx(SOURCE_ANGLES_DEG[0], abs=0.05)
    np.testing.assert_array_equal(table["own_zenith"], [np.nan, 180])


@pytest.mark.parametrize(
    ("name", "count"), [("tracks_and_showers_v9.2.root", 30), ("basic_analysis_sample.h5", 3484)]
)
def test_public_km3net_files_are_read(data, name, count):
    table = read_km3net(data / "km3net" / name)
    assert len(table) == count
    # These events have few GeV. A direction at random would be 90 deg off.
    assert np.nanmedian(compute_error_deg(table, "gandalf")) < 45
    if count == 30:
        assert table["gandalf_likelihood"][0] == pytest.approx(-table["gandalf_chi2"][0])


def test_corrupt_root_file_is_rejected(tmp_path):
    (tmp_path / "bad.root").write_bytes(b"root\0 and no more")
    with pytest.raises(UserError, match="cannot be read"):
        read_km3net(tmp_path / "bad.root")
