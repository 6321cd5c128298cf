"""Divide a table that mixes instruments into samples, since each has its own exposure."""

import unicodedata
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from skysift.events.column_aliases import ALIASES
from skysift.events.columns import Column, find_aliased_columns
from skysift.events.table import Events
from skysift.limits import check_limit
from skysift.option_names import format_option

if TYPE_CHECKING:
    from astropy.table import Table

MAX_INSTRUMENTS = 100


def find_instrument(table: Table) -> Column | None:
    """Of the columns that name an instrument, the one that distinguishes the most."""
    columns = [
        column
        for column in find_aliased_columns(table, chain(*ALIASES["instrument"]))
        if table[column.name].ndim == 1
    ]
    return max(columns, key=lambda c: len(np.unique(_get_labels(c))), default=None)


def _get_labels(column: Column) -> np.ndarray:
    return np.where(getattr(column.table[column.name], "mask", False), "", column.cells.astype(str))


def _normalize_label(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def split_by_instrument(events: Events, column: Column) -> Events:
    """One sample for each label in ``column``, in order of first appearance.

    ``events`` is one sample, read from the column's table.
    """
    if not len(events):
        return events
    distinct_labels, distinct_indices = np.unique_inverse(_get_labels(column)[events.row])
    distinct_labels = np.char.strip(distinct_labels)
    keys = np.unique_inverse([_normalize_label(text) for text in distinct_labels]).inverse_indices
    _, first_indices, label_indices, _ = np.unique_all(keys[distinct_indices])
    if len(first_indices) < 2:
        return events
    check_limit(
        f"instruments in {column} ({format_option('columns', {'instrument': 'none'})} ignores it)",
        len(first_indices),
        MAX_INSTRUMENTS,
    )
    (sample,) = events.samples
    labels = distinct_labels[distinct_indices[np.sort(first_indices)]]
    samples = tuple(
        replace(
            sample,
            name=f"{sample.name} ({column.name} {label or 'not given'})",
            columns={**sample.columns, "instrument": column.name},
        )
        for label in labels
    )
    return replace(events, sample=first_indices.argsort().argsort()[label_indices], samples=samples)
