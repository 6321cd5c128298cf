"""Tables in FITS, NumPy, HDF5, Parquet and ROOT files. Only selected columns are loaded."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from skysift.errors import FileFormatError, import_extra
from skysift.events.archives import select_table
from skysift.events.column_aliases import identify_ucd
from skysift.events.columns import ColumnFilter, Origin, match_name
from skysift.events.fits_cards import get_header_cards
from skysift.events.frames import unpack_coordinates
from skysift.events.text.blocks import detect_encoding
from skysift.events.time_scales import TIME_SCALES, unpack_times
from skysift.limits import MAX_EVENTS, check_limit

if TYPE_CHECKING:
    from astropy.table import Table

#: An uncompressed file's path, or a stream of a compressed file's content.
type Content = Path | IO[bytes]

_ENCODING_SAMPLE_CELLS = 100_000


def read_fits(
    content: Content, path: Path, part: str | None, select_columns: ColumnFilter
) -> Table:
    from astropy.io import fits

    with fits.open(content) as hdus:
        tables: dict[str, Any] = {}
        for number, hdu in enumerate(hdus):
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
                tables[hdu.name if hdu.name and hdu.name not in tables else f"HDU{number}"] = hdu
        # By convention a FITS file's first table is its main one.
        default = None if match_name(tables, "events") else next(iter(tables), None)
        hdu = tables[select_table(path, tables, part or default)]
        check_limit(f"rows in {path}", hdu.header["NAXIS2"], MAX_EVENTS)
        names = hdu.columns.names
        metadata = {name: _get_column_cards(hdu.header, n) for n, name in enumerate(names, 1)}
        cards = {**get_header_cards(hdus[0].header), **get_header_cards(hdu.header)}
        # Astropy wraps the YAML in COMMENT cards with a backslash.
        if _has_objects("".join(hdu.header.get("COMMENT", ())).replace("\\", "")):
            table = _read_with_astropy(hdu, "fits", names)
            table.meta = {**cards, "origin": table.meta["origin"]}
        else:
            selected = select_columns(names)
            selected += [name for name in names if identify_ucd(metadata[name].get("ucd"))]
            columns = {name: to_native_array(hdu.data[name]) for name in names if name in selected}
            table = _build_table(columns, names, {c.name: c.unit for c in hdu.columns}, cards)
        for name in metadata.keys() & table.colnames:
            table[name].meta |= metadata[name]
        # Closing would otherwise copy every column out of the mapped file.
        for column in hdu.columns:
            del column.array
    return table


def _get_column_cards(header: Any, number: int) -> dict[str, Any]:
    """One column's UCD, and its frame and time scale as the table-wide cards they override."""
    keys = {"RADE": "RADESYS", "EQUI": "EQUINOX", "TBUCD": "ucd", "TUCD": "ucd"}
    cards = {
        table_key: header[f"{prefix}{number}"]
        for prefix, table_key in keys.items()
        if f"{prefix}{number}" in header
    }
    if (scale := header.get(f"TCTYP{number}")) in TIME_SCALES:
        cards["TIMESYS"] = scale
    return cards


def _has_objects(yaml_text: str) -> bool:
    """Whether Astropy's description of a table lists a serialised SkyCoord or Time."""
    return "SkyCoord" in yaml_text or "astropy.time.core.Time" in yaml_text


def _read_with_astropy(
    source: Any, file_format: str, names: Sequence[str], **options: Any
) -> Table:
    """The whole table, with the frames and scales of its SkyCoord and Time columns."""
    from astropy.table import Table

    table = Table.read(source, format=file_format, **options).copy()
    unpack_coordinates(table)
    unpack_times(table)
    for name in table.colnames:
        if table[name].dtype.kind == "S":
            table[name] = to_native_array(table[name])
    table.meta["origin"] = Origin(names=tuple(names))
    return table


def read_numpy(
    content: Content, path: Path, part: str | None, select_columns: ColumnFilter
) -> Table:
    loaded = np.load(content, mmap_mode="r" if content is path else None, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return _from_array(path, loaded, select_columns)
    with loaded:
        if part or len(loaded) == 1:
            return _from_array(path, loaded[select_table(path, loaded, part)], select_columns)
        return _build_table(
            {name: to_native_array(loaded[name]) for name in select_columns(loaded.files)},
            loaded.files,
        )


def read_hdf5(
    content: Content, path: Path, part: str | None, select_columns: ColumnFilter
) -> Table:
    """A compound dataset, or a group with one dataset for each column."""
    h5py = import_extra("h5py", "formats")
    with h5py.File(content) as file:
        tables: dict[str, Any] = {}

        def visit(name: str, node: Any) -> None:
            hidden = "__" in name or any(step.startswith("_i_") for step in name.split("/"))
            if hidden or not isinstance(node, h5py.Dataset):
                return
            if node.dtype.names or node.ndim == 2:
                tables[name] = node
            elif node.ndim == 1:
                group, _, column = name.rpartition("/")
                tables.setdefault(group or "/", {})[column] = node

        file.visititems(visit)
        name = select_table(path, tables, part and (part.strip("/") or "/"))
        node = tables[name]
        if isinstance(node, dict):
            if "axis0" in node:
                raise FileFormatError(f"{path} is in pandas' own layout: save it with to_parquet")
            check_limit(f"rows in {path}", max(map(len, node.values())), MAX_EVENTS)
            units = {key: _to_text(column.attrs.get("unit", "")) for key, column in node.items()}
            return _build_table(
                {key: to_native_array(node[key]) for key in select_columns(list(node))},
                list(node),
                units,
            )
        yaml_lines = list(map(_to_text, file.get(f"{name}.__table_column_meta__", ())))
        if _has_objects("".join(yaml_lines)):
            check_limit(f"rows in {path}", len(node), MAX_EVENTS)
            return _read_with_astropy(file, "hdf5", node.dtype.names, path=name)
        table = _from_array(path, node, select_columns)
        if yaml_lines:
            restore_units(table, yaml_lines)
        return table


def read_parquet(
    content: Content, path: Path, part: str | None, select_columns: ColumnFilter
) -> Table:
    parquet = import_extra("pyarrow.parquet", "formats")
    with parquet.ParquetFile(content) as file:
        check_limit(f"rows in {path}", file.metadata.num_rows, MAX_EVENTS)
        schema = file.schema_arrow
        yaml_text = (schema.metadata or {}).get(b"table_meta_yaml", b"").decode()
        if _has_objects(yaml_text):
            return _read_with_astropy(content, "parquet", schema.names)
        columns = {
            name: to_native_array(file.read([name], use_threads=False)[name].to_numpy())
            for name in select_columns(schema.names)
        }
    table = _build_table(columns, schema.names)
    if yaml_text:
        restore_units(table, yaml_text.splitlines())
    return table


def read_root(
    content: Content, path: Path, part: str | None, select_columns: ColumnFilter
) -> Table:
    """The branches of a tree or RNTuple that hold one number for each entry."""
    uproot = import_extra("uproot", "formats")
    # Uproot takes a colon in a path for the start of an object's name.
    handle = content.open("rb") if isinstance(content, Path) else content
    with handle, uproot.open(handle) as file:
        kinds = file.classnames(cycle=False)
        trees = [name for name, kind in kinds.items() if "TTree" in kind or "tuple" in kind.lower()]
        tree = file[select_table(path, trees, part)]
        check_limit(f"rows in {path}", tree.num_entries, MAX_EVENTS)
        scalar = ("bool", "float", "double", "int", "uint", "std::int", "std::uint")
        types = tree.typenames(full_paths=False)
        names = [
            name for name, kind in types.items() if kind.startswith(scalar) and "[" not in kind
        ]
        return _build_table(
            {name: np.asarray(tree[name].array()) for name in select_columns(names)}, names
        )


def split_columns(array: np.ndarray) -> dict[str, np.ndarray]:
    """The fields of a structured array, or the columns of a plain one as col1, col2, ..."""
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    if array.ndim != 2 or array.shape[1] > max(len(array), 1000):
        raise FileFormatError(
            f"an array of shape {array.shape} is not a table: give one row for each entry"
        )
    return {f"col{number}": column for number, column in enumerate(array.T, 1)}


def _from_array(path: Path, array: Any, select_columns: ColumnFilter) -> Table:
    check_limit(f"rows in {path}", len(array), MAX_EVENTS)
    if names := array.dtype.names:
        return _build_table(
            {name: to_native_array(array[name]) for name in select_columns(names)}, names
        )
    columns = split_columns(np.array(array))
    table = _build_table(columns, list(columns))
    table.meta["origin"] = Origin(names=tuple(columns), has_header=False)
    return table


def to_native_array(values: Any) -> np.ndarray:
    """A copy in memory, in this machine's byte order and with bytes as text."""
    array = np.asarray(values)
    if array.dtype == object and array.size and isinstance(array.flat[0], bytes):
        array = array.astype(bytes)
    if array.dtype.kind == "S":
        encoding = detect_encoding(b" ".join(array.flat[:_ENCODING_SAMPLE_CELLS]))
        return np.char.rstrip(np.char.decode(array, encoding))
    return array.astype(array.dtype.newbyteorder("="))


def _to_text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _build_table(
    columns: Mapping[str, np.ndarray],
    names: Sequence[str],
    units: Mapping[str, str | None] | None = None,
    cards: Mapping[str, Any] | None = None,
) -> Table:
    from astropy.table import Table

    table = Table(columns, meta={**(cards or {}), "origin": Origin(names=tuple(names))}, copy=False)
    for name in table.colnames:
        table[name].unit = (units or {}).get(name) or None
    return table


def restore_units(table: Table, yaml_lines: Any) -> None:
    """Astropy keeps units and header cards beside HDF5 and Parquet tables, as YAML."""
    from astropy.table.meta import get_header_from_yaml

    header = get_header_from_yaml(yaml_lines)
    table.meta = {**header.get("meta", {}), **table.meta}
    for column in header["datatype"]:
        if column["name"] in table.colnames:
            table[column["name"]].unit = column.get("unit")
