"""Read a table of any format, from a file or from memory. Nothing here knows about events."""

import os
from collections.abc import Mapping
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.errors import FileFormatError
from skysift.events import binary
from skysift.events.archives import open_bytes
from skysift.events.columns import ColumnFilter, Origin, get_origin
from skysift.events.formats import detect_format
from skysift.events.text.read import read_text
from skysift.events.votable import read_votable
from skysift.files import compute_sha256, translate_read_errors
from skysift.input_guard import protect_inputs

if TYPE_CHECKING:
    from astropy.table import Table

_READERS = {
    "FITS": binary.read_fits,
    "NumPy": binary.read_numpy,
    "HDF5": binary.read_hdf5,
    "Parquet": binary.read_parquet,
    "ROOT": binary.read_root,
    "VOTable": read_votable,
}


@protect_inputs
def read_table(
    source: Any,
    select_columns: ColumnFilter = list,
    select_text: ColumnFilter = lambda names: [],
    weight_name: str | None = None,
) -> Table:
    """Read a table in any supported format, which is detected from the content.

    Parameters
    ----------
    source : path, table, data frame, mapping of columns or array
        ``FILE:NAME`` selects one of a file's tables: a FITS extension, an HDF5 path, a ROOT tree
        or a member of a zip archive.
    select_columns : callable, optional
        Given the names of a file's columns, returns those that must be loaded. Others may be too.
    select_text : callable, optional
        Likewise returns the columns of a text file that are not converted to numbers.
    weight_name : str, optional
        Rows in which this column is zero are not needed, and may be omitted.

    Returns
    -------
    astropy.table.Table
        Columns without names are col1, col2, ... ``meta`` holds any header cards, and an `Origin`
        under "origin".

    Examples
    --------
    >>> _ = Path("hits.txt").write_text("# time[ns] charge\\n12.5 3\\n14.0 1\\n")
    >>> read_table("hits.txt")["charge"].tolist()
    [3, 1]
    """
    if not isinstance(source, str | os.PathLike):
        table = _from_memory(source)
        has_header = getattr(getattr(source, "dtype", None), "names", True) is not None
        table.meta["origin"] = Origin(names=tuple(table.colnames), has_header=has_header)
        return table
    path, part = split_part(source)
    with translate_read_errors(path, "a table"):
        if not path.is_file():
            raise FileFormatError(f"{path} is a pipe or a device: save it as a file first")
        file_format = detect_format(path, part)
    with translate_read_errors(path, file_format):
        if file_format in _READERS:
            with open_bytes(path, part) as (file, inner_part):
                # Libraries map an uncompressed file into memory only if they are given its path.
                content = path if isinstance(file, BufferedReader) else file
                table = _READERS[file_format](content, path, inner_part, select_columns)
        else:
            table = read_text(path, part, file_format, select_columns, select_text, weight_name)
    table.meta["origin"] = replace(get_origin(table), name=str(source), sha256=compute_sha256(path))
    return table


def split_part(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file and the part of ``FILE:PART``, unless a file has that whole name."""
    file, _, part = os.fspath(source).rpartition(":")
    if not Path(source).exists() and Path(file).is_file():
        return Path(file), part
    # Path.expanduser raises for text such as the condition "~(dec > 0)".
    return Path(os.path.expanduser(source)), None  # noqa: PTH111


def _from_memory(source: Any) -> Table:
    from astropy.table import Table

    try:
        if isinstance(source, np.ndarray):
            return Table(binary.split_columns(source), copy=False)
        if isinstance(source, Table):
            return Table(source, copy=False, meta=dict(source.meta))
        if isinstance(source, Mapping):
            columns = {str(name): _as_column(values) for name, values in source.items()}
        else:
            names = getattr(source, "column_names", None) or source.columns
            columns = {str(name): np.asarray(source[name]) for name in names}
        return Table(columns, copy=False)
    except (AttributeError, TypeError, ValueError) as error:
        raise FileFormatError(
            f"cannot read a {type(source).__name__} as a table: {error}"
        ) from error


def _as_column(values: Any) -> Any:
    if hasattr(values, "isscalar"):  # Astropy's quantities, coordinates and times
        return values.ravel()
    return np.atleast_1d(values)
