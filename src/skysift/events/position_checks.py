"""Reject cuts on columns whose name and dependence on position disagree.

Only the cuts that are known to be on ra, dec, l or b are applied to scrambled events.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.errors import DataError
from skysift.events.column_aliases import DEGREES_PER
from skysift.events.columns import Column
from skysift.events.field import Field
from skysift.option_names import format_option
from skysift.sky.geometry import to_galactic, to_unit_vectors

_MAX_SAMPLED_ROWS = 2000
_MATCH_TOLERANCE_DEG = 1.0
# A column depends on position if its rank differences between neighbours on the sky are below this
# fraction of those between neighbours in declination, by this many standard deviations.
_MAX_DIFFERENCE_RATIO, _MIN_SIGNIFICANCE = 0.4, 3.5
# Short lists show only a column that is a coordinate under another name.
_MIN_ROWS, _MIN_CORRELATION = 6, 0.999
_UNAMBIGUOUS_NAMES = {"ra": "ra", "dec": "dec", "l": "glon", "b": "glat"}


class DirectionSubsample:
    """The directions of some of a table's rows, in no order."""

    def __init__(self, rows: Ints, ra_deg: Floats, dec_deg: Floats) -> None:
        self._rows, self._radians = rows, np.radians([ra_deg, dec_deg])
        l_deg, b_deg = np.degrees(to_galactic(*self._radians))
        self._degrees = {"ra": ra_deg, "dec": dec_deg, "l": l_deg, "b": b_deg}

    @staticmethod
    def choose_rows(count: int) -> Ints:
        return np.random.default_rng(0).choice(count, min(count, _MAX_SAMPLED_ROWS), replace=False)

    def check_is_coordinate(self, column: Column, coordinate: str, default_unit: str) -> None:
        """Reject a column, such as a track length L, that only has the name of a coordinate."""
        column_deg = column.to_floats()[self._rows] * DEGREES_PER.get(
            column.unit or default_unit, np.nan
        )
        with np.errstate(invalid="ignore"):
            differences_deg = np.abs(_wrap_to_signed(column_deg - self._degrees[coordinate]))
        if 2 * np.count_nonzero(differences_deg < _MATCH_TOLERANCE_DEG) >= len(differences_deg):
            return
        alternative = f", or give {format_option('columns', {coordinate: 'none'})} for the column"
        raise DataError(
            f"{column} does not hold the events' {coordinate}, so a cut on it is ambiguous: write "
            f"{_UNAMBIGUOUS_NAMES[coordinate]} for the coordinate, in degrees"
            + alternative
            * (column.name.lower() in ("l", "b"))
        )

    def check_independent_of_ra(self, fields: Iterable[Field]) -> None:
        """Reject columns that depend on RA, such as the distance to a source.

        One that depends on declination alone passes, since scrambling keeps it.
        """
        for field in fields if len(self._rows) >= _MIN_ROWS else ():
            values = field.values[self._rows]
            if self._is_coordinate(values) or self._is_position_dependent(values):
                raise DataError(
                    f"{field.column} depends on position, so a cut on it cannot be applied to "
                    "scrambled events: cut on ra, dec, l or b, or give a region, as in "
                    + format_option("masks", ["disc:ra=RA,dec=DEC,radius=RADIUS"])
                )

    def _is_coordinate(self, values: np.ndarray) -> bool:
        if values.dtype.kind not in "iuf":
            return False
        ra_deg, _, l_deg, b_deg = self._degrees.values()
        with np.errstate(all="ignore"):
            correlations = np.corrcoef(
                [values, ra_deg, _wrap_to_signed(ra_deg), l_deg, _wrap_to_signed(l_deg), b_deg]
            )
        return bool(np.any(np.abs(correlations[0, 1:]) > _MIN_CORRELATION))

    def _is_position_dependent(self, values: np.ndarray) -> bool:
        ranks = np.searchsorted(np.sort(values), values).astype(float)
        sky_differences = np.abs(ranks - ranks[self._nearest])
        dec_differences = np.abs(np.diff(ranks[np.argsort(self._degrees["dec"], kind="stable")]))
        scatter = np.sqrt(np.sum(sky_differences**2) + np.sum(dec_differences**2))
        threshold = min(
            _MAX_DIFFERENCE_RATIO * dec_differences.sum(),
            dec_differences.sum() - _MIN_SIGNIFICANCE * scatter,
        )
        return bool(sky_differences.sum() < threshold)

    @cached_property
    def _nearest(self) -> Ints:
        vectors = to_unit_vectors(*self._radians)
        cosines = vectors @ vectors.T
        # A row's neighbour is neither itself nor a repeat of it.
        cosines[cosines > 1 - 1e-12] = -1
        return cosines.argmax(axis=1)


def _wrap_to_signed(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180
