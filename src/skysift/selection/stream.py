"""Copy a table of any size to a file, with added columns, in bounded memory."""

import gzip
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from astropy.table import Table

from skysift.arrays import Floats
from skysift.errors import DataError, import_extra
from skysift.events.column_aliases import identify_field
from skysift.events.columns import match_name
from skysift.events.write import check_output, write_table
from skysift.files import write_atomically
from skysift.input_guard import protect_inputs
from skysift.selection.chunks import Chunk, read_chunks
from skysift.trials.threads import limit_blas_threads, map_in_threads, resolve_worker_count

_FITS_BLOCK = 2880
_MAX_PENDING_CHUNKS = 16


@protect_inputs
def extend_table(
    source: str | Path,
    out: str | Path,
    compute: Callable[[Table], Mapping[str, Floats]],
    *,
    units: Mapping[str, str] | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> int:
    """Write every row with the columns that ``compute`` gives for it, and return the row count.

    A column of the source that has one of their names is kept, as ``input_NAME``.
    """
    out, kind = Path(out), check_output(out, overwrite)
    is_text = len(kind) == 1

    def extend(chunk: Chunk) -> tuple[Table, bytes]:
        table = chunk()
        # These formats would put the unit in the name. It matters only beside another direction.
        omit_units = (is_text or kind == "npy") and "ra" not in map(identify_field, table.colnames)
        for name, values in compute(table).items():
            _rename_conflicting_column(table, name)
            table[name] = values
            table[name].unit = None if omit_units else (units or {}).get(name)
        return table, _encode_text(_to_plain_arrays(table), kind) if is_text else b""

    workers = resolve_worker_count(workers)
    chunks = read_chunks(source)
    with limit_blas_threads():
        first = extend(next(chunks))
    if (second_chunk := next(chunks, None)) is None:
        write_table(first[0], out, overwrite)
        return len(first[0])
    # Text has another parser after its first chunk, so the second is the pool's warm-up.
    max_pending = min(workers, _MAX_PENDING_CHUNKS) + 1
    results = map_in_threads(
        extend, chain([second_chunk], chunks), workers, max_pending=max_pending
    )
    with limit_blas_threads(), closing(results), write_atomically(out) as path:
        if is_text:
            return _write_text(first[0], chain([first], results), path)
        return _write_typed(first[0], (table for table, _ in chain([first], results)), path)


def _rename_conflicting_column(table: Table, name: str) -> None:
    while old := match_name(table.colnames, name):
        new = f"input_{old}"
        while new in table.colnames:
            new = f"input_{new}"
        table.rename_column(old, new)


def _to_plain_arrays(table: Table) -> dict[str, Floats]:
    """Arrays with no masks or objects: a missing value is NaN, or empty text."""
    arrays = {}
    for name, column in table.columns.items():
        values = np.asarray(column)
        if values.dtype == object:
            values = np.array(["" if cell is None else str(cell) for cell in values], str)
        if np.ma.is_masked(column):
            values = np.where(column.mask, "" if values.dtype.kind in "US" else np.nan, values)
        arrays[name] = values
    return arrays


def _encode_text(arrays: Mapping[str, Floats], separator: str) -> bytes:
    arrow, csv = import_extra("pyarrow", "selection"), import_extra("pyarrow.csv", "selection")
    if names := [name for name, values in arrays.items() if values.ndim > 1]:
        raise DataError(f"column {names[0]} has several values per row: write FITS or HDF5")
    cells = [v.astype(str) if v.dtype == bool else v for v in arrays.values()]
    text = io.BytesIO()
    options = csv.WriteOptions(include_header=False, delimiter=separator, batch_size=4096)
    csv.write_csv(arrow.table(cells, names=list(arrays)), text, options)
    return text.getvalue()


def _write_text(first: Table, results: Iterator[tuple[Table, bytes]], path: Path) -> int:
    write_table(first[:0], path)
    count = 0
    with gzip.open(path, "ab", 1) if path.suffix.lower() == ".gz" else path.open("ab") as file:
        for table, text in results:
            file.write(text)
            count += len(table)
    return count


def _write_typed(first: Table, tables: Iterator[Table], path: Path) -> int:
    """A later chunk may need wider types than the first, so all are buffered on disk."""
    types: dict[str, Any] = {}
    sizes = []
    with TemporaryFile(dir=path.parent) as scratch:
        for table in tables:
            for name, values in _to_plain_arrays(table).items():
                types[name] = np.result_type(types.get(name, values.dtype), values.dtype)
                np.save(scratch, values, allow_pickle=False)
            sizes.append(len(table))
        scratch.seek(0)
        empty = Table(meta=first.meta)
        for name, column in first.columns.items():
            empty[name] = np.empty((0, *column.shape[1:]), types[name])
            empty[name].unit = column.unit
        write_table(empty, path)
        chunks = (
            {n: np.load(scratch).astype(t, copy=False) for n, t in types.items()} for _ in sizes
        )
        _APPENDERS[check_output(path, True)](path, chunks, sum(sizes))
    return sum(sizes)


Arrays = Iterator[dict[str, Floats]]


def _append_ecsv(path: Path, chunks: Arrays, count: int) -> None:
    with path.open("ab") as file:
        file.writelines(_encode_text(arrays, " ") for arrays in chunks)


def _append_parquet(path: Path, chunks: Arrays, count: int) -> None:
    arrow, parquet = import_extra("pyarrow", "formats"), import_extra("pyarrow.parquet", "formats")
    schema = parquet.read_schema(path)
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for arrays in chunks:
            cells = [v if v.ndim == 1 else list(v.reshape(len(v), -1)) for v in arrays.values()]
            writer.write_table(arrow.table(cells, schema=schema))


def _to_records(arrays: dict[str, Floats], dtype: Any) -> Floats:
    cells = [np.char.encode(v) if v.dtype.kind == "U" and dtype[k].base.kind == "S" else v
             for k, v in enumerate(arrays.values())]  # fmt: skip
    if any(v.dtype.kind == "S" and v.itemsize > dtype[k].itemsize for k, v in enumerate(cells)):
        raise DataError("text that is not ASCII does not fit this format: write .parquet")
    return np.rec.fromarrays(cells, dtype=dtype)


def _append_hdf5(path: Path, chunks: Arrays, count: int) -> None:
    with import_extra("h5py", "formats").File(path, "r+") as file:
        dtype = file["events"].dtype
        del file["events"]
        dataset, first = file.create_dataset("events", (count,), dtype), 0
        for arrays in chunks:
            records = _to_records(arrays, dtype)
            dataset[first : first + len(records)] = records
            first += len(records)


def _append_npy(path: Path, chunks: Arrays, count: int) -> None:
    dtype = np.load(path).dtype
    with path.open("wb") as file:
        header = {"descr": dtype.descr, "fortran_order": False, "shape": (count,)}
        np.lib.format.write_array_header_2_0(file, header)
        file.writelines(_to_records(arrays, dtype).tobytes() for arrays in chunks)


def _append_fits(path: Path, chunks: Arrays, count: int) -> None:
    from astropy.io import fits

    primary, header = fits.getheader(path, 0), fits.getheader(path, 1)
    header["NAXIS2"] = count
    opener: Callable[..., IO[bytes]] = gzip.open if path.suffix.lower() == ".gz" else open  # type: ignore[assignment]
    with opener(path, "wb") as file:
        file.write((primary.tostring() + header.tostring()).encode())
        for arrays in chunks:
            # Astropy encodes the chunk as a whole file, whose last blocks are the rows.
            table, encoded = Table(arrays, copy=False), io.BytesIO()
            try:
                table.write(encoded, format="fits")
            except UnicodeError:
                raise DataError("FITS holds only ASCII text: write .parquet") from None
            size = len(table) * header["NAXIS1"]
            first = encoded.tell() - size - -size % _FITS_BLOCK
            file.write(encoded.getbuffer()[first : first + size])
        file.write(bytes(-count * header["NAXIS1"] % _FITS_BLOCK))


_APPENDERS = {
    "ascii.ecsv": _append_ecsv,
    "parquet": _append_parquet,
    "hdf5": _append_hdf5,
    "npy": _append_npy,
    "fits": _append_fits,
}
