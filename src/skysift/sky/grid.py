"""A grid of rows of equal declination, each with evenly spaced points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import ducc0
import numpy as np

from skysift.arrays import Floats, Ints
from skysift.sky.geometry import TURN


@dataclass(frozen=True, eq=False)
class RowGrid:
    """Rows from the South Pole to the North Pole, each starting at RA = 0."""

    lengths: Ints

    @classmethod
    def with_spacing(cls, spacing_deg: float) -> Self:
        dec_rad = np.linspace(-np.pi / 2, np.pi / 2, round(180 / spacing_deg) + 1)
        lengths = np.maximum(1, np.rint(360 / spacing_deg * np.cos(np.abs(dec_rad))))
        return cls(lengths.astype(np.int64))

    def round_to_fft_sizes(self) -> Self:
        """The same rows, each lengthened to the next size with no prime factor above 5."""
        return type(self)(np.array([ducc0.fft.good_size(int(n), True) for n in self.lengths]))

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def spacing_rad(self) -> float:
        return np.pi / (len(self.lengths) - 1)

    @cached_property
    def row_dec_rad(self) -> Floats:
        return (np.arange(len(self.lengths)) - len(self.lengths) // 2) * self.spacing_rad

    @cached_property
    def starts(self) -> Ints:
        """The first point of each row, then the number of points."""
        return np.concatenate([[0], np.cumsum(self.lengths)])

    def get_row_slice(self, row: int) -> slice:
        return slice(self.starts[row], self.starts[row + 1])

    @cached_property
    def row(self) -> Ints:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def ra_rad(self) -> Floats:
        return (np.arange(len(self)) - self.starts[self.row]) * TURN / self.lengths[self.row]

    @cached_property
    def dec_rad(self) -> Floats:
        return self.row_dec_rad[self.row]

    @cached_property
    def point_area_sr(self) -> Floats:
        """The area that one point stands for, in each row."""
        edges = self.row_dec_rad + np.array([[-0.5], [0.5]]) * self.spacing_rad
        low, high = np.sin(np.clip(edges, -np.pi / 2, np.pi / 2))
        return TURN * (high - low) / self.lengths

    @cached_property
    def neighbours(self) -> Ints:
        """Eight a point: left, right, and the three nearest in each adjacent row.

        Beyond a pole, the adjacent row is the one before it, half a turn on.
        """
        last = len(self.lengths) - 1
        candidates = [self._get_point_index(self.row, self.ra_rad, shift) for shift in (-1, 1)]
        for step in -1, 1:
            crosses_pole = (self.row + step < 0) | (self.row + step > last)
            row = np.where(crosses_pole, self.row - step, self.row + step)
            candidates += [
                self._get_point_index(row, self.ra_rad + np.pi * crosses_pole, s)
                for s in (-1, 0, 1)
            ]
        return np.stack(candidates, axis=1).astype(np.int32)

    def nearest(self, ra_rad: Floats, dec_rad: Floats) -> Ints:
        """The nearest point in the nearest row."""
        row = np.rint((dec_rad + np.pi / 2) / self.spacing_rad).astype(np.int64)
        return self._get_point_index(row, ra_rad, 0)

    def _get_point_index(self, row: Ints, ra_rad: Floats, shift: int) -> Ints:
        # A point midway between two takes the later one, whatever the rounding error.
        column = np.floor(ra_rad / TURN * self.lengths[row] + 0.5 + 1e-9).astype(np.int64)
        return self.starts[row] + (column + shift) % self.lengths[row]
