"""Read a table of any size in chunks, with the values that `read_table` would give."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from skysift.errors import import_extra
from skysift.events import binary, tables
from skysift.events.archives import open_bytes
from skysift.events.columns import match_name
from skysift.events.formats import detect_format
from skysift.events.text.blocks import Block, iter_blocks
from skysift.events.text.parser import TextParser
from skysift.files import translate_read_errors

#: A smaller file is read in one call.
SMALL_BYTES = 4_000_000
CHUNK_CELLS = 8_000_000
CHUNK_CHARACTERS = 16_000_000

#: Calling a chunk gives its table. Parsing is deferred until then, so that it runs in threads.
Chunk = Callable[[], Table]


def read_chunks(source: str | Path) -> Iterator[Chunk]:
    """Text, Parquet, FITS, NumPy arrays and HDF5 compound datasets stream; the rest do not."""
    path, part = tables.split_part(source)
    streamed = False
    if path.is_file() and path.stat().st_size > SMALL_BYTES:
        with translate_read_errors(path, "a table"):
            for chunk in _stream_file(path, part):
                streamed = True
                yield chunk
    if not streamed:
        table = tables.read_table(source)
        for rows in _split_rows(len(table), len(table.columns)):
            yield partial(table.__getitem__, rows)


def _stream_file(path: Path, part: str | None) -> Iterator[Chunk]:
    file_format = detect_format(path, part)
    with open_bytes(path, part) as (file, _):
        is_compressed = not isinstance(file, BufferedReader)
    streams = {
        "Parquet": _stream_parquet,
        "FITS": _stream_fits,
        "NumPy": _stream_numpy,
        "HDF5": _stream_hdf5,
    }
    if file_format == "text":
        yield from _stream_text(path, part)
    elif file_format in streams and not (is_compressed or zipfile.is_zipfile(path)):
        yield from streams[file_format](path, part)


def _split_rows(rows: int, width: int) -> Iterator[slice]:
    step = CHUNK_CELLS // max(width, 1) + 1
    return (slice(first, first + step) for first in range(0, max(rows, 1), step))


def _build_table(columns: dict[str, Any], yaml_lines: list[str] | None = None) -> Table:
    arrays = {name: binary.to_native_array(values) for name, values in columns.items()}
    table = Table(arrays, copy=False)
    if yaml_lines:
        binary.restore_units(table, yaml_lines)
    return table


def _stream_records(array: Any, yaml_lines: list[str] | None = None) -> Iterator[Chunk]:
    for rows in _split_rows(len(array), len(binary.split_columns(array[:1]))):
        yield partial(_build_table, binary.split_columns(array[rows]), yaml_lines)


def _stream_numpy(path: Path, part: str | None) -> Iterator[Chunk]:
    yield from _stream_records(np.load(path, mmap_mode="r", allow_pickle=False))


def _stream_hdf5(path: Path, part: str | None) -> Iterator[Chunk]:
    with import_extra("h5py", "formats").File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        names = [name for name in names if hasattr(file[name], "dtype") and "__" not in name]
        default = names[0] if len(names) == 1 and not part else None
        name = default or match_name(names, (part or "events").strip("/"))
        if name and (file[name].dtype.names or file[name].ndim == 2):
            lines = file.get(f"{name}.__table_column_meta__", ())
            yield from _stream_records(file[name], [line.decode() for line in lines[:]])


def _stream_parquet(path: Path, part: str | None) -> Iterator[Chunk]:
    parquet = import_extra("pyarrow.parquet", "formats")
    with parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 18) as file:
        schema = file.schema_arrow
        yaml_lines = (schema.metadata or {}).get(b"table_meta_yaml", b"").decode().splitlines()
        for batch in file.iter_batches(CHUNK_CELLS // len(schema) + 1, use_threads=False):
            columns = {name: batch[name].to_numpy(zero_copy_only=False) for name in schema.names}
            yield partial(_build_table, columns, yaml_lines)
            yaml_lines = []  # Only the first chunk's header is used, and YAML is slow.


def _stream_fits(path: Path, part: str | None) -> Iterator[Chunk]:
    from astropy.io import fits

    with fits.open(path) as hdus:
        indices = {
            h.name or f"HDU{n}": n for n, h in enumerate(hdus) if type(h) is fits.BinTableHDU
        }
    first = None if part else next(iter(indices), None)
    if name := match_name(indices, part or "events") or first:
        mapped = Table.read(path, hdu=indices[name], memmap=True, unit_parse_strict="silent")

        def read_chunk(rows: slice) -> Table:
            table = _build_table(dict(mapped[rows].items()))
            table.meta = mapped.meta
            for column in mapped.itercols():
                table[column.name].unit = column.unit
            return table

        yield from (
            partial(read_chunk, rows) for rows in _split_rows(len(mapped), len(mapped.columns))
        )


def _stream_text(path: Path, part: str | None) -> Iterator[Chunk]:
    """The first block determines the layout and the decimal mark of the others."""
    with closing(iter_blocks(path, part, CHUNK_CHARACTERS)) as blocks:
        head = next(blocks)
        parser = TextParser(head, str(path))
        sample = parser.parse([head])
        yield partial(Table, sample)
        yield from (partial(_parse_block, parser, sample, block) for block in blocks if block.text)


def _parse_block(parser: TextParser, sample: Table, block: Block) -> Table:
    is_csv = parser.layout.separator == "," and not parser.layout.rewrites
    return (is_csv and _parse_plain_csv(block.text, sample)) or parser.parse([block])


def _parse_plain_csv(block: str, sample: Table) -> Table | None:
    """Arrow is five times faster, if each line is a complete row that starts with a number."""
    arrow, csv = import_extra("pyarrow", "selection"), import_extra("pyarrow.csv", "selection")
    if sample.columns[0].dtype.kind not in "if" or " " in block:
        return None
    # An integer column may contain a fraction or NaN in later rows, so Arrow infers its type.
    integer_names = [c.name for c in sample.itercols() if c.dtype.kind == "i"]
    column_types = {
        c.name: arrow.float64() if c.dtype.kind == "f" else arrow.string()
        for c in sample.itercols()
        if c.name not in integer_names
    }
    try:
        parsed = csv.read_csv(
            arrow.BufferReader(block.encode()),
            csv.ReadOptions(use_threads=False, column_names=sample.colnames),
            convert_options=csv.ConvertOptions(column_types=column_types, null_values=[""]),
        )
    except arrow.ArrowInvalid:
        return None
    numeric = arrow.int64(), arrow.float64()
    if parsed.column(0).null_count or any(
        parsed[name].type not in numeric for name in integer_names
    ):
        return None
    return Table({name: parsed[name].to_numpy() for name in sample.colnames}, copy=False)
