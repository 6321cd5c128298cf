"""Hits, fits and truth from KM3NeT's offline ROOT files and km3pipe's HDF5 files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from skysift.arrays import Floats, Ints
from skysift.errors import FileFormatError, import_extra
from skysift.files import translate_read_errors
from skysift.limits import check_limit
from skysift.selection.features import compute_hit_features
from skysift.selection.fits import fit_directions, to_angle_columns
from skysift.selection.hits import CHARGE, MODULE, TIME, Hits

MAX_HITS_PER_EVENT = 200_000
#: A track belongs to the last of these fits whose range holds one of its stages.
STAGES = {
    "prefit": (1, 1),
    "simplex": (2, 2),
    "gandalf": (3, 3),
    "shower": (100, 199),
    "dusj": (200, 299),
    "aashower": (300, 399),
}
#: The first entries of a Gandalf track's ``fitinf``.
_GANDALF_VALUES = ("beta0", "beta1", "chi2", "n_hits")
_HEADER_BRANCHES = ("run_id", "id", "t.fSec", "t.fNanoSec")
_HIT_BRANCHES = ("pos.x", "pos.y", "pos.z", "t", "a", "dom_id")
_TRUTH_BRANCHES = ("dir.x", "dir.y", "dir.z", "E", "type")
_TRUTH_FIELDS = ("dir_x", "dir_y", "dir_z", "energy", "type")
#: By column suffix. km3pipe also summarises a fit's other solutions, in two more directions.
_DIRECTION_FIELDS = {"": "dir_%s", "_median": "spread_dir_%s_median", "_mean": "spread_dir_%s_mean"}
_BATCH_SIZE = 200
_UNIX_EPOCH_MJD = 40_587.0

Columns = dict[str, Floats]


def read_km3net(path: str | Path) -> Table:
    """One row per event: features and skysift's fits if there are hits, the file's own fits, and
    truth and weights if it is simulated. A fit that an event lacks is NaN."""
    path = Path(path)
    with translate_read_errors(path, "a KM3NeT offline ROOT or km3pipe HDF5 file"):
        with path.open("rb") as file:
            reader = {b"root": _read_root, b"\x89HDF": _read_hdf5}.get(file.read(4))
        if reader is None:
            raise FileFormatError(f"{path} is neither a ROOT nor an HDF5 file")
        parts = list(reader(path))
    if not parts:
        raise FileFormatError(f"{path} contains no events")
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Table({n: v for n, v in columns.items() if not np.isnan(v).all()}, copy=False)


def _process_hits(counts: Ints, *fields: Floats) -> Columns:
    """The fields are x, y, z, time, charge and module, as in `Hits`."""
    check_limit("hits in one event", counts.max(), MAX_HITS_PER_EVENT)
    rows = np.column_stack(fields).astype(float)
    rows = rows[np.lexsort((rows[:, MODULE], np.repeat(np.arange(len(counts)), counts)))]
    # Uncalibrated positions and charges are stored as 0.
    rows[~rows[:, :TIME].any(axis=1), :TIME] = np.nan
    rows[~(rows[:, CHARGE] > 0), CHARGE] = 1
    hits = Hits(rows, np.append(0, np.cumsum(counts)))
    return compute_hit_features(hits) | fit_directions(hits)


def _to_angles(name: str, heading: list[Floats]) -> Columns:
    vectors = np.column_stack(heading).astype(float)
    vectors[~vectors.any(axis=1)] = np.nan
    return to_angle_columns(name, vectors)


def _make_truth(x: Floats, y: Floats, z: Floats, energy: Floats, particle_type: Floats) -> Columns:
    columns = _to_angles("true", [x, y, z]) | {"true_energy": energy, "true_type": particle_type}
    return columns | {"true_upgoing": np.heaviside(columns["true_zenith"] - 90, 0)}


def _to_mjd(seconds: Floats, nanoseconds: Floats) -> Floats:
    return _UNIX_EPOCH_MJD + (seconds + nanoseconds * 1e-9) / 86_400


def _read_root(path: Path) -> Iterator[Columns]:
    uproot = import_extra("uproot", "selection")
    with path.open("rb") as handle, uproot.open(handle) as file:
        if "E" not in file:
            raise FileFormatError(f"{path} has no tree E: it is not a KM3NeT offline file")
        for first in range(0, file["E"].num_entries, _BATCH_SIZE):
            yield _read_root_batch(file["E"], first)


def _read_root_batch(tree: Any, first: int) -> Columns:
    ak = import_extra("awkward", "selection")

    def read_branch(name: str) -> Any:
        return tree[name].array(entry_start=first, entry_stop=first + _BATCH_SIZE)

    def get_item(lists: Any, index: int = 0) -> Floats:
        padded = ak.pad_none(ak.fill_none(lists, [], axis=0), index + 1)
        return np.asarray(ak.fill_none(padded[:, index], np.nan), float)

    run_id, event_id, *time = (np.asarray(read_branch(name)) for name in _HEADER_BRANCHES)
    columns = {"run_id": run_id, "event_id": event_id, "mjd": _to_mjd(*time)}
    fields = [read_branch(f"hits.{name}") for name in _HIT_BRANCHES]
    counts = np.asarray(ak.num(fields[0]))
    columns |= _process_hits(counts, *(np.asarray(ak.ravel(field)) for field in fields))

    stages, fit_values = read_branch("trks.rec_stages"), read_branch("trks.fitinf")
    tracks = {name: read_branch(f"trks.{name}") for name in ("dir.x", "dir.y", "dir.z", "lik", "E")}
    fit_index = ak.zeros_like(tracks["lik"]) - 1
    for number, (low, high) in enumerate(STAGES.values()):
        fit_index = ak.where(ak.any((stages >= low) & (stages <= high), axis=2), number, fit_index)
    for number, name in enumerate(STAGES):
        # The best track went through the most stages, and then has the highest likelihood.
        depth = ak.num(stages, axis=2) * (fit_index == number)
        deepest = (depth > 0) & (depth == ak.max(depth, axis=1, mask_identity=False))
        likelihood = ak.nan_to_num(tracks["lik"], nan=-1e300)
        best = ak.singletons(ak.argmax(likelihood[deepest], axis=1))
        *heading, quality, energy = (get_item(values[deepest][best]) for values in tracks.values())
        columns |= _to_angles(name, heading) | {f"{name}_likelihood": quality}
        columns[f"{name}_energy"] = np.where(energy > 0, energy, np.nan)
        if name == "gandalf":
            values = ak.firsts(fit_values[deepest][best])
            columns |= {
                f"{name}_{key}": get_item(values, k) for k, key in enumerate(_GANDALF_VALUES)
            }

    truth = [get_item(read_branch(f"mc_trks.{name}")) for name in _TRUTH_BRANCHES]
    weights = read_branch("w")
    columns |= {f"weight_w{k + 1}": get_item(weights, k) for k in range(3)}
    return columns | _make_truth(*truth)


def _read_hdf5(path: Path) -> Iterator[Columns]:
    with import_extra("h5py", "selection").File(path) as file:
        if "event_info" not in file:
            raise FileFormatError(f"{path} has no table event_info: it is not a km3pipe file")
        info = file["event_info"][:]
        names = [n for n in info.dtype.names if n in ("run_id", "event_id") or "weight" in n]
        columns = {name: info[name] for name in names}
        if "utc_seconds" in info.dtype.names:
            columns["mjd"] = _to_mjd(info["utc_seconds"], info["utc_nanoseconds"])
        for name, table in file.get("reco", {}).items():
            if not hasattr(table, "dtype"):
                continue
            fit = _read_first_rows(path, table, info)
            for suffix, field in _DIRECTION_FIELDS.items():
                if field % "x" in fit:
                    columns |= _to_angles(name + suffix, [fit.pop(field % axis) for axis in "xyz"])
            columns |= {f"{name}_{n}": v for n, v in fit.items() if n != "time" and n[-3:] != "_id"}
        if "mc_tracks" in file:
            true = _read_first_rows(path, file["mc_tracks"], info)
            columns |= _make_truth(*(true[name] for name in _TRUTH_FIELDS))
        for first in range(0, len(info), _BATCH_SIZE):
            events = slice(first, first + _BATCH_SIZE)
            hit_columns = _read_hdf5_hits(file, events) if "hits" in file else {}
            yield hit_columns | {name: values[events] for name, values in columns.items()}


def _read_first_rows(path: Path, table: Any, info: Floats) -> Columns:
    """Each event's first row of a table, or NaN where it has none."""
    rows = table[:]
    key = "group_id" if "group_id" in rows.dtype.names else "event_id"
    first_rows = rows[np.diff(rows[key].astype(np.int64), prepend=-(2**62)) != 0]
    indices = np.arange(len(info))
    if not np.array_equal(first_rows[key], info[key]):
        # Identifiers restart in merged files, where only the order can match rows to events.
        if len(np.unique(info[key])) < len(info):
            raise FileFormatError(
                f"{path}: the rows of {table.name} cannot be matched to events by {key}"
            )
        index_by_id = dict(zip(*np.unique(first_rows[key], return_index=True), strict=True))
        indices = np.array([index_by_id.get(number, -1) for number in info[key].tolist()], int)
    numeric = [name for name in rows.dtype.names if rows.dtype[name].kind in "biuf"]
    return {name: np.append(first_rows[name], np.nan)[indices] for name in numeric}


def _read_hdf5_hits(file: Any, events: slice) -> Columns:
    """Hits are one table or a dataset for each field, beside each event's first row and count."""
    hits = file["hits"]
    is_table = hasattr(hits, "dtype")
    index = file["hits_indices" if is_table else "hits/_indices"][events]
    counts = index["n_items"].astype(int)
    rows = slice(int(index["index"][0]), int(index["index"][0]) + counts.sum())

    def read_field(name: str) -> Floats:
        return (hits.fields(name) if is_table else hits[name])[rows]

    x, y, z, charge = (
        read_field(name)
        if name in (hits.dtype.names if is_table else hits)
        else np.zeros(counts.sum())
        for name in ("pos_x", "pos_y", "pos_z", "a")
    )
    return _process_hits(counts, x, y, z, read_field("time"), charge, read_field("dom_id"))
