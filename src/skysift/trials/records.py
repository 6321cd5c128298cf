"""Files of trials: append-only rows of a trial number, the test statistics and a checksum.

A row damaged by a kill, a full disk or a crashed file system fails the checksum and is ignored,
as is a row of another run. No file has two writers.
"""

import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from skysift.arrays import Bools, Floats, Ints

BLOCK_BYTES = 2**25
#: Larger arrays are transposed in a temporary file.
IN_MEMORY_BYTES = 2**29
_GOLDEN_RATIO_64 = np.uint64(0x9E3779B97F4A7C15)

Rows = Floats


class RecordFormat:
    """The rows of one run, whose `salt` is the first 64 bits of its key."""

    def __init__(self, channels: int, salt: int) -> None:
        self.channels = channels
        self.dtype = np.dtype([("number", "<i8"), ("scores", "<f8", (channels,)), ("check", "<u8")])
        self._salt = np.uint64(salt)
        self._weights = (
            2 * np.arange(channels + 1, dtype=np.uint64) + np.uint64(1)
        ) * _GOLDEN_RATIO_64

    def pack(self, numbers: Sequence[int] | Ints, scores: Floats) -> Rows:
        rows = np.empty(len(scores), self.dtype)
        rows["number"], rows["scores"] = numbers, scores
        rows["check"] = self._compute_checksums(rows)
        return rows

    def read(self, paths: Iterable[Path], requested_mask: Bools) -> Iterator[Rows]:
        """Blocks of the valid rows in `requested_mask`, whose entries are cleared when read."""
        size = self.dtype.itemsize
        for path in paths:
            with path.open("rb") as file:
                while count := len(block := file.read(max(BLOCK_BYTES // size, 1) * size)) // size:
                    rows = np.frombuffer(block, self.dtype, count)
                    numbers = rows["number"]
                    is_valid = (rows["check"] == self._compute_checksums(rows)) & (
                        numbers < len(requested_mask)
                    )
                    new_indices = np.flatnonzero(is_valid)
                    new_indices = new_indices[requested_mask[numbers[new_indices]]]
                    new_indices = new_indices[np.unique(numbers[new_indices], return_index=True)[1]]
                    requested_mask[numbers[new_indices]] = False
                    yield rows.take(new_indices)

    def iter_columns(
        self, blocks: Iterable[Rows], max_rows: int, scratch_directory: Path
    ) -> Iterator[Floats]:
        """The scores of at most `max_rows` rows, one channel at a time, in bounded memory."""
        fits_in_memory = 8 * max_rows * self.channels <= IN_MEMORY_BYTES
        with (
            io.BytesIO()
            if fits_in_memory
            else tempfile.TemporaryFile(dir=scratch_directory) as file
        ):
            count = 0
            for rows in blocks:
                for channel, scores in enumerate(np.ascontiguousarray(rows["scores"].T)):
                    file.seek(8 * (channel * max_rows + count))
                    file.write(scores.data)
                count += len(rows)
            for channel in range(self.channels):
                file.seek(8 * channel * max_rows)
                yield np.frombuffer(file.read(8 * count), "<f8")

    def _compute_checksums(self, rows: Rows) -> Ints:
        integers = rows.view("<u8").reshape(len(rows), self.channels + 2)
        return integers[:, :-1] @ self._weights + self._salt
