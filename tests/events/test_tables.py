import astropy.units as u
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
from astropy.coordinates import SkyCoord
from astropy.table import Table
from astropy.time import Time

from skysift.errors import UserError
from skysift.events.read import read_events
from skysift.events.tables import read_table
from skysift.events.write import FORMATS, write_table

RA, DEC = np.array([10.123456789012, 200.5, 359.0]), np.array([-20.25, -0.5, 89.0])


def assert_directions(events, tolerance=1e-12):
    np.testing.assert_allclose([events.ra_deg, events.dec_deg], [RA, DEC], atol=tolerance, rtol=0)


@pytest.mark.parametrize("suffix", FORMATS)
def test_write_then_read_round_trip(tmp_path, suffix):
    names = ["a b", 'c,"d"', "e" if suffix == ".ecsv" else "#e"]
    columns = {"name": names, "ra": np.radians(RA) * u.rad, "dec_deg": DEC, "on": RA > 100}
    write_table(columns, tmp_path / f"t{suffix}")
    assert_directions(read_events(tmp_path / f"t{suffix}"))
    assert list(read_table(tmp_path / f"t{suffix}")["name"]) == names
    assert len(read_events(tmp_path / f"t{suffix}", cuts="on==1")) == 2
    assert [path.name for path in tmp_path.iterdir()] == [f"t{suffix}"]


def test_nothing_is_overwritten_unasked_or_by_a_failed_write(tmp_path):
    path = tmp_path / "t.npy"
    write_table({"a": [1]}, path)
    with pytest.raises(UserError, match="overwrite=True"):
        write_table({"a": [2]}, path)
    with pytest.raises(UserError, match="cannot write"):
        write_table({"a": np.array([None])}, path, overwrite=True)
    assert list(read_table(path)["a"]) == [1]
    with pytest.raises(UserError, match="for comments"):
        write_table({"a": ["#1"]}, tmp_path / "t.ecsv")


@pytest.mark.parametrize("kind", ["votable", "ascii.mrt", "ascii.ipac", "ascii.ecsv"])
def test_formats_that_describe_themselves(tmp_path, kind):
    table = Table({"RAJ2000": np.radians(RA) * u.rad, "DEJ2000": DEC * u.deg})
    table.write(tmp_path / "t.dat", format=kind)
    assert_directions(read_events(tmp_path / "t.dat"), 1e-9)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["ascii.mrt", "ascii.ecsv", "fits"])
def test_saved_sky_coordinates(tmp_path, kind):
    Table({"n": [1, 2, 3], "at": SkyCoord(RA, DEC, unit="deg")}).write(tmp_path / "t", format=kind)
    # Astropy's MRT writer loses the sign of a declination between -1 and 0 degrees.
    (tmp_path / "t").write_bytes((tmp_path / "t").read_bytes().replace(b"+00 30", b"-00 30"))
    assert_directions(read_events(tmp_path / "t"), 1e-9)


def test_root_trees_hdf5_groups_and_numpy_archives(tmp_path):
    with uproot.recreate(tmp_path / "t.root") as file:
        file.mktree("tree", {"ra": float, "dec": float}).extend({"ra": RA, "dec": DEC})
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["a/ra"], file["a/dec"], file["b/x"] = RA, DEC, DEC
    np.savez(tmp_path / "t.npz", ra=RA, dec=DEC)
    for name in ("t.root", "t.h5:a", "t.npz"):
        assert_directions(read_events(f"{tmp_path}/{name}"))
    with pytest.raises(UserError, match=r"several tables.*a, b"):
        read_events(tmp_path / "t.h5")


@pytest.mark.parametrize("suffix", [".fits", ".npy", ".parquet", ".h5", ".fits.gz"])
def test_truncated_and_oversized_files_are_refused(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"t{suffix}"
    ra, dec = np.random.default_rng(1).uniform(0, 90, (2, 3000))
    write_table({"ra": ra, "dec": dec}, path)
    with monkeypatch.context() as patch:
        patch.setattr("skysift.events.binary.MAX_EVENTS", 100)
        with pytest.raises(UserError, match="3,000 rows"):
            read_events(path)
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(UserError, match=path.name):
        read_events(path)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "t.npy", np.array([{"ra": 1}]))
    with pytest.raises(UserError, match="cannot be read"):
        read_events(tmp_path / "t.npy")


def test_sources_in_memory():
    coordinates = SkyCoord(RA, DEC, unit="deg")
    table = Table({"RA": RA, "Dec": DEC})
    for source in (table, table.as_array(), table.to_pandas(), dict(table), coordinates):
        assert_directions(read_events(source))
    assert not table.meta
    assert_directions(read_events(coordinates.galactic), 1e-9)
    assert_directions(read_events(ra=np.radians(RA) * u.rad, dec=list(DEC), angles="deg"))
    assert_directions(read_events(np.c_[DEC, RA], columns={"ra": 2, "dec": 1}))
    events = read_events(coordinates, time=Time([1.0, 2, 3], format="mjd"), energy=RA * u.TeV)
    assert (list(events.mjd), events.samples[0].energy_unit) == ([1, 2, 3], "TeV")
    times = pd.date_range("2020-01-01", periods=3, tz="Etc/GMT-6")
    events = read_events(pd.DataFrame({"ra": RA, "dec": DEC, "time": times}))
    assert list(events.mjd) == [58848.75, 58849.75, 58850.75]


@pytest.mark.parametrize(
    ("sources", "arrays", "message"),
    [
        ((), {"ra": RA, "dec": DEC[:2]}, "lengths"),
        ((), {"ra": RA, "dec": np.ma.masked_less(DEC, -1)}, "row 1, column dec"),
        ((), {"ra": RA, "dec": DEC, "cut": "dec>0"}, "no option cut"),
        ((RA, DEC), {}, "not a table"),
        ((7,), {}, "cannot read"),
        ((), {}, "no events"),
        (("absent.csv",), {}, "no such file"),
    ],
)
def test_bad_sources(sources, arrays, message):
    with pytest.raises(UserError, match=message):
        read_events(*sources, **arrays)
