"""The raster of densities: rows at equal steps in declination, columns at equal steps in RA."""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.sky.geometry import TURN

ROWS, FINE_COLUMNS = 720, 1440
ROW_EDGES_RAD = np.linspace(-np.pi / 2, np.pi / 2, ROWS + 1)
ROW_AREAS_SR = TURN * np.diff(np.sin(ROW_EDGES_RAD))


def get_cell_centres(columns: int) -> tuple[Floats, Floats]:
    """The RA of each column, and the declination of each row."""
    ra_rad = (np.arange(columns) + 0.5) * TURN / columns
    return ra_rad, (ROW_EDGES_RAD[1:] + ROW_EDGES_RAD[:-1]) / 2


def get_row_index(dec_rad: Floats) -> Ints:
    return np.clip(((dec_rad + np.pi / 2) * (ROWS / np.pi)).astype(np.int64), 0, ROWS - 1)


def expand_columns(table: Floats, columns: int) -> Floats:
    """A table with its columns repeated, where it has fewer than that and does not broadcast."""
    column_count = table.shape[1]
    return (
        np.repeat(table, columns // column_count, axis=1) if 1 < column_count < columns else table
    )


def average_rows(table: Floats, unmasked_fraction: Floats) -> Floats:
    """Each row's mean of a table weighted by the unmasked fraction of its cells."""
    if unmasked_fraction.shape[1] > table.shape[1]:
        unmasked_fraction = unmasked_fraction.reshape(ROWS, table.shape[1], -1).mean(axis=2)
    return (table * unmasked_fraction).mean(axis=1)
