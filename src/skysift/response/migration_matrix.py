"""An energy migration matrix: a row for each bin of true energy, and no point spread."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from skysift.errors import ConfigurationError, DataError
from skysift.events.column_aliases import GEV_PER, parse_unit
from skysift.events.columns import get_column, get_origin
from skysift.response.columns import find_bins
from skysift.response.smearing import Smearing
from skysift.specs import parse_number

if TYPE_CHECKING:
    from astropy.table import Table

MATRIX_OPTIONS = ("edges", "unit")
_MAX_LOG10_ENERGY = 25


def parse_migration_matrix(table: Table, options: Mapping[str, str]) -> Smearing:
    """Each row has two bounds of log10(true energy), then a weight for each measured bin.

    ``edges`` is ``LOW..HIGH``, the outer edges of equal bins in log10(measured energy / ``unit``),
    or lists every edge in the same way.
    """
    name, bin_count = get_origin(table).name, len(table.colnames) - 2
    if options.keys() != set(MATRIX_OPTIONS) or bin_count < 1:
        raise ConfigurationError(
            f"{name} does not name its columns as a response does. If it is an energy migration "
            f"matrix, give the range of its {max(bin_count, 0)} columns in log10(measured energy), "
            f"and the unit of both axes, as in {name}:edges=LOW..HIGH,unit=TeV"
        )
    if (unit := parse_unit(options["unit"])[0]) not in GEV_PER:
        raise ConfigurationError(f"{name}: unit={options['unit']} is not a unit of energy")
    limits = -_MAX_LOG10_ENERGY, _MAX_LOG10_ENERGY
    edges = np.array([parse_number(x, "edges", *limits) for x in options["edges"].split("..")])
    if len(edges) not in (2, bin_count + 1) or np.any(np.diff(edges) <= 0):
        raise ConfigurationError(
            f"{name}: edges={options['edges']} must be LOW..HIGH, or all {bin_count + 1} edges "
            "separated by .., in ascending order"
        )
    offset = math.log10(GEV_PER[unit])
    edges = (np.linspace(edges[0], edges[1], bin_count + 1) if len(edges) == 2 else edges) + offset

    low, high, *weight_columns = (get_column(table, column) for column in table.colnames)
    high.require(high.to_finite_floats() <= _MAX_LOG10_ENERGY, "log10 of an energy")
    true_edges, rows = find_bins((low, high), low.to_finite_floats(), high.to_finite_floats())
    high.require(np.bincount(rows)[rows] == 1, "the end of a bin that has only one row")
    for column in weight_columns:
        column.require(column.to_finite_floats() >= 0, "zero or more")
    weights = np.column_stack([column.to_floats() for column in weight_columns])
    if not weights.any():
        raise DataError(f"{name}: every value of the matrix is zero")
    centres = (low.to_floats() + high.to_floats()).repeat(bin_count) / 2 + offset
    smearing = Smearing.from_outcomes(
        (true_edges + offset, np.array([-1.0, 1.0])),
        centres,
        np.zeros(weights.size),
        weights.ravel(),
        np.tile([edges[:-1], edges[1:]], len(table)),
        None,
        None,
    )
    provenance = {
        "true energy": f"{low.name} and {high.name} (log10 {unit})",
        "measured energy": f"the other {bin_count} columns (log10 {unit}); "
        "an event beyond them counts in the nearest",
    }
    return replace(smearing, log10_measured_limits=(edges[0], edges[-1]), provenance=provenance)
