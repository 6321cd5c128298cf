"""Find the columns of a user's table, and read them as numbers, labels and weights."""

import difflib
from collections.abc import Sequence

import numpy as np
from astropy.table import Table

from skysift.arrays import Bools, Floats
from skysift.errors import ConfigurationError, DataError, UserError
from skysift.events.columns import format_names, match_name
from skysift.option_names import format_option
from skysift.sky.expression import parse_condition

#: Training keeps several copies of the table in memory.
MAX_TRAINING_CELLS = 1_000_000_000
MISSING_VALUES = ("", "-", "--", "?", "na", "n/a", "#n/a", "nan", "none", "null")
SIGNAL_LABELS = (
    *("1", "true", "t", "yes", "y", "s", "sig", "signal"),
    *("g", "gamma", "photon", "up", "upgoing", "nu", "numu", "neutrino"),
)
_TRUE_ENERGY_NAMES = ("true_energy", "mc_energy", "energy_true", "energy_mc", "e_true", "true_e")


def find_column(table: Table, name: str | int, keyword: str) -> str:
    """A column by its name, in any letter case, or by its number from 1."""
    if column := match_name(table.colnames, str(name).strip()):
        return column
    raise ConfigurationError(
        f"{format_option(keyword)}: no column {name}; the table has {format_names(table.colnames)}"
    )


def require_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The table's name for each column that a model requires."""
    present = table.colnames
    # Text files carry a unit in the name, and other formats in metadata.
    matches = [match_name(present, n) or match_name(present, n.partition("[")[0]) for n in names]
    if missing := [name for name, match in zip(names, matches, strict=True) if not match]:
        similar = difflib.get_close_matches(missing[0], set(present) - set(matches), 1)
        raise DataError(
            f"the table lacks {len(missing)} of the {len(names)} columns that the model was "
            f"trained on: {format_names(missing, 8)}"
            + (f" (was {missing[0]} renamed to {similar[0]}?)" if similar else "")
        )
    return [match for match in matches if match]


def _normalize_text(table: Table, name: str) -> Floats:
    column = table[name]
    cells = np.char.lower(np.char.strip(np.asarray(column).astype(str)))
    return np.where(np.ma.getmask(column) | np.isin(cells, MISSING_VALUES), "nan", cells)


def read_numbers(table: Table, name: str) -> Floats:
    """A column as floats, with NaN where a value is missing."""
    column = table[name]
    if column.ndim != 1:
        raise DataError(f"column {name} has several values per row: expected one number")
    if column.dtype.kind in "biuf":
        values = np.asarray(column)
        values = values if values.dtype.kind == "f" else values.astype(float)
        return np.where(column.mask, np.nan, values) if np.ma.is_masked(column) else values
    cells = _normalize_text(table, name)
    try:
        return np.where(cells == "true", "1", np.where(cells == "false", "0", cells)).astype(float)
    except ValueError as error:
        raise DataError(f"column {name} must be numeric ({error})") from None


def read_matrix(table: Table, names: Sequence[str]) -> Floats:
    rows = np.empty((len(table), len(names)), np.float32, order="F")
    with np.errstate(over="ignore"):
        for k, name in enumerate(require_columns(table, names)):
            rows[:, k] = read_numbers(table, name)
    return rows


def parse_labels(table: Table, label: str, signal: str | None) -> Bools:
    """The mask of signal rows. Without ``signal``, its label must be in SIGNAL_LABELS."""
    cells = _normalize_text(table, label)
    if cells.ndim != 1:
        raise DataError(f"label column {label} has several values per row")
    if (cells == "nan").any():
        row = np.argmax(cells == "nan") + 1
        raise DataError(f"label column {label} is empty in row {row}: remove such rows with a cut")
    distinct, index = np.unique(cells, return_inverse=True)
    values = np.array([cell.removesuffix(".0") for cell in distinct])
    classes = np.unique(values).tolist()
    class_list, option = format_names(classes, 6), format_option("signal")
    if len(classes) < 2:
        raise DataError(f"label column {label} is always {class_list}, but two classes are needed")
    if signal is None:
        signal_classes = [name for name in classes if name in SIGNAL_LABELS]
        if len(signal_classes) != 1 or len(classes) != 2 or classes == ["1", "2"]:
            raise ConfigurationError(f"{label} has {class_list}: choose with {option}")
    else:
        signal_classes = [s.strip().lower().removesuffix(".0") for s in str(signal).split(",")]
        if not set(signal_classes) < set(classes):
            raise ConfigurationError(f"{option} must be some, not all, of {class_list}")
    return np.isin(values, signal_classes)[index]


def apply_cuts(table: Table, cuts: Sequence[str]) -> Table:
    for cut in cuts:
        condition = parse_condition(cut)
        values = {}
        for name in condition.names:
            column = find_column(table, name, "cuts")
            try:
                values[name] = read_numbers(table, column)
            except UserError:
                values[name] = np.asarray(table[column]).astype(str)
        table = table[condition.holds(values)]
    return table


def read_weights(
    table: Table,
    weight: str | None,
    energy: str | None,
    spectrum: tuple[float, float] | None,
    signal: Bools,
) -> tuple[Floats, str | None, dict[str, str]]:
    """The event weights, the name of the true-energy column, and the role of each column used.

    The signal's weights are converted from a flux of E^-spectrum[0] to E^-spectrum[1].
    """
    weight = weight and find_column(table, weight, "weight")
    defaults = filter(None, (match_name(table.colnames, name) for name in _TRUE_ENERGY_NAMES))
    energy = next(defaults, None) if energy is None else find_column(table, energy, "energy")
    weights = np.ones(len(table)) if weight is None else read_numbers(table, weight).astype(float)
    if not (is_valid := np.isfinite(weights) & (weights >= 0)).all():
        row = np.argmin(is_valid)
        raise DataError(f"weight column {weight} is {weights[row]} in row {row + 1}, not 0 or more")
    if spectrum is not None:
        if energy is None:
            raise ConfigurationError(f"{format_option('reweight')} needs {format_option('energy')}")
        energies = read_numbers(table, energy)[signal].astype(float)
        if not (np.isfinite(energies) & (energies > 0)).all():
            raise DataError(f"{format_option('reweight')} needs {energy} > 0 for all signal events")
        logs = (spectrum[0] - spectrum[1]) * np.log(energies)
        weights[signal] *= np.exp(logs - logs.max(initial=-np.inf))
    roles = {weight: "the weight", energy: "the true energy"}
    return weights, energy, {name: role for name, role in roles.items() if name}
