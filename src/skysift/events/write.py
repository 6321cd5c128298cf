"""Write a table in the format that its file name asks for."""

import gzip
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.errors import ConfigurationError, DataError, check_overwrite, import_extra
from skysift.events.column_aliases import parse_label
from skysift.events.tables import read_table
from skysift.files import write_atomically
from skysift.input_guard import check_not_inputs, protect_inputs

if TYPE_CHECKING:
    from astropy.table import Table

FORMATS = {
    **dict.fromkeys([".csv", ".csv.gz"], ","),
    **dict.fromkeys([".txt", ".txt.gz", ".dat"], " "),
    ".tsv": "\t",
    ".ecsv": "ascii.ecsv",
    **dict.fromkeys([".fits", ".fit", ".fits.gz"], "fits"),
    ".npy": "npy",
    ".parquet": "parquet",
    **dict.fromkeys([".h5", ".hdf5"], "hdf5"),
}
_LIBRARIES = {"parquet": "pyarrow", "hdf5": "h5py"}
_BLOCK_ROWS = 50_000


def check_output(path: str | Path, overwrite: bool = False) -> str:
    """Check that a table can be written to ``path``, and return its format."""
    name = Path(path).name.lower()
    kind = next((kind for suffix, kind in FORMATS.items() if name.endswith(suffix)), None)
    if kind is None:
        raise ConfigurationError(f"{path}: end the name in one of {', '.join(FORMATS)}")
    if kind in _LIBRARIES:
        import_extra(_LIBRARIES[kind], "formats")
    check_not_inputs(Path(path))
    check_overwrite(Path(path), overwrite)
    return kind


@protect_inputs
def write_table(table_or_columns: Any, path: str | Path, overwrite: bool = False) -> None:
    """Write a table or a mapping of columns, atomically.

    Formats without unit metadata get them in the column names, as in ``zenith[deg]``.
    """
    kind = check_output(path, overwrite)
    table = read_table(table_or_columns)
    del table.meta["origin"]
    with write_atomically(Path(path)) as temporary, warnings.catch_warnings():
        # Astropy warns of units and header cards that a format's standard does not list.
        warnings.simplefilter("ignore")
        try:
            _write(table, temporary, kind)
        except (TypeError, ValueError) as error:
            raise DataError(f"cannot write {path}: {error}; try .parquet") from error


def _write(table: Table, path: Path, kind: str) -> None:
    if len(kind) == 1:
        _write_text(table, path, kind)
    elif kind == "npy":
        with path.open("wb") as file:
            columns = [np.asarray(column) for column in table.itercols()]
            fields = zip(_format_names_with_units(table), columns, strict=True)
            dtype = [(name, column.dtype, column.shape[1:]) for name, column in fields]
            np.save(file, np.rec.fromarrays(columns, dtype=dtype), allow_pickle=False)
    elif kind == "ascii.ecsv" and _has_comment_marks(table.columns[0]):
        raise ValueError("ECSV would take rows that start with # for comments")
    elif kind == "hdf5":
        table.write(path, format=kind, path="events", serialize_meta=True)
    else:
        table.write(path, format=kind)


def _has_comment_marks(column: Any) -> bool:
    return column.dtype.kind in "OUS" and any(str(cell).lstrip()[:1] == "#" for cell in column)


def _format_names_with_units(table: Table) -> list[str]:
    return [
        f"{name}[{column.unit}]" if column.unit and not parse_label(name).unit else name
        for name, column in table.columns.items()
    ]


def _write_text(table: Table, path: Path, separator: str) -> None:
    def format_cell(cell: Any) -> str:
        text = "" if cell is None else " ".join(str(cell).splitlines())
        plain = text and not any(mark in text for mark in (separator, '"', "#", "%", "!"))
        return text if plain else '"' + text.replace('"', '""') + '"'

    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        file.write(separator.join(map(format_cell, _format_names_with_units(table))) + "\n")
        for start in range(0, len(table), _BLOCK_ROWS):
            cells = []
            for column in table[start : start + _BLOCK_ROWS].itercols():
                numeric = column.dtype.kind in "fiub" and column.ndim == 1
                if numeric and not hasattr(column, "mask"):
                    # NumPy prints single precision at its own length; Python is quicker for double.
                    exact = column.astype(str) if column.dtype == np.float32 else column
                    cells.append(map(str, exact.tolist()))
                else:
                    cells.append(map(format_cell, column.tolist()))
            file.write("\n".join(map(separator.join, zip(*cells, strict=True))) + "\n")
