"""Select the feature columns, excluding those that leak the target.

A column that exists only in simulation inflates the measured performance and fails on data. A
time or a sky coordinate gives a selection that scrambling does not reproduce.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
from astropy.table import Table

from skysift.arrays import Bools, Floats
from skysift.errors import DataError
from skysift.events.columns import match_name
from skysift.limits import check_limit
from skysift.option_names import format_option
from skysift.selection.columns import MAX_TRAINING_CELLS, find_column, read_numbers

# Matched against a name in lower case, with "_" between its words.
_NAME_PATTERNS = {
    "named like truth": r"(.*_)?(mc|sim|simulated|gen|generated|primary|pdg|label)(_.*)?"
    r"|(.*_)?(true|truth).*|.*(true|truth)(_.*)?|mc(e|energy|zen.*|azi.*|type)"
    r"|class|target|signal|injected|is_(signal|background|neutrino|muon|gamma|cc)",
    "named like a weight": r"(.*_)?(one)?(weights?|wgt)\d*(_.*)?|w_?\d?|ow",
    "named like an identifier": r"(.*_)?id|(sub_?)?(run|event|evt|row|file|frame|entry)"
    r"_?(id|no|nr|num|number|index)?|index|unnamed_0|seed",
    "a time or a sky coordinate": r"(.*_)?(mjd|utc|unix|timestamp)(_.*)?|time|date|jd"
    r"|(ra|dec|decl|glon|glat|right_ascension|declination)(_deg|_rad)?",
}
_OUTPUTS = (("score", "selected"), ("fit", "zenith", "azimuth", "error", "error_class"))
#: With fewer events than this, a perfect separation or order can be a fluctuation.
MIN_LEAKAGE_TEST_EVENTS = 100


def select_features(
    table: Table,
    reserved: Mapping[str, str],
    requested: Sequence[str],
    ignored: Sequence[str],
    leaks_label: Callable[[Floats], bool],
) -> tuple[list[str], dict[str, str]]:
    """The features, and the reason for excluding each other column.

    ``reserved`` columns, given with their roles, are never features. Columns named in ``requested``
    are not checked otherwise. With none named, every column that passes the checks is used.
    """
    excluded = dict.fromkeys(_expand_globs(table, ignored, "ignore"), "ignored") | dict(reserved)
    if requested:
        features = [
            name for name in _expand_globs(table, requested, "features") if name not in excluded
        ]
    else:
        for added in _OUTPUTS:
            matches = [match_name(table.colnames, name) or "" for name in added]
            if all(matches):
                excluded = dict.fromkeys(matches, "another model's output") | excluded
        for name in table.colnames:
            if name not in excluded and (reason := _check_column(table, name, leaks_label)):
                excluded[name] = reason
        features = [name for name in table.colnames if name not in excluded]
    check_limit("values to train on", len(table) * len(features), MAX_TRAINING_CELLS)
    return features, excluded


def is_separating(values: Floats, signal: Bools) -> bool:
    """Whether a column alone determines every event's class, as a copy of the label does."""
    if len(values) < MIN_LEAKAGE_TEST_EVENTS:
        return False
    values = np.nan_to_num(values, nan=-np.inf)
    first, second = values[signal], values[~signal]
    if first.min() > second.max() or first.max() < second.min():
        return True
    is_categorical = len(np.unique(values)) <= min(20, len(values) // 20)
    return is_categorical and not len(np.intersect1d(first, second))


def _expand_globs(table: Table, patterns: Sequence[str], keyword: str) -> list[str]:
    names = []
    for pattern in patterns:
        matches = [name for name in table.colnames if fnmatchcase(name, pattern.strip())]
        names += matches or [find_column(table, pattern, keyword)]
    return list(dict.fromkeys(names))


def _check_column(table: Table, name: str, leaks_label: Callable[[Floats], bool]) -> str | None:
    snake_name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", "_", name).lower()
    snake_name = re.sub(r"[\W_]+", "_", snake_name).strip("_")
    for reason, pattern in _NAME_PATTERNS.items():
        if re.fullmatch(pattern, snake_name):
            return reason
    try:
        values = read_numbers(table, name)
    except DataError as error:
        if _is_mostly_numeric(table[name][:1000]):
            raise DataError(f"{error}: fix it, or pass {format_option('ignore', [name])}") from None
        return "not numeric"
    known = values[~np.isnan(values)]
    if not len(known) or (len(known) == len(values) and known.min() == known.max()):
        return "constant"
    # A counter may restart for each class or file.
    if len(known) >= MIN_LEAKAGE_TEST_EVENTS and np.mean(known[1:] > known[:-1]) > 0.98:
        return "increases with the row number"
    return "leaks the target" if leaks_label(values) else None


def _is_mostly_numeric(column: Floats) -> bool:
    cells = np.asarray(column).astype(str)
    pattern = re.compile(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*")
    return cells.ndim == 1 and 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)
