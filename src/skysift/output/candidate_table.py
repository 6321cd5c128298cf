"""The candidates as an Astropy table, which is saved as ECSV."""

from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from skysift.output.candidate_rows import CandidateRow, list_rows
from skysift.output.formatting import format_answer, is_upper_bound, list_caveats
from skysift.results.search import Result

_COLUMNS = {
    "rank": (int, "order by p_post, and then by likelihood ratio"),
    "group": (int, "shared by candidates that are the same object"),
    "method": (str, "the method that found it"),
    "channel": (str, "the threshold, width or catalogue entry"),
    "ra_deg": (float, "right ascension, ICRS"),
    "dec_deg": (float, "declination, ICRS"),
    "l_deg": (float, "Galactic longitude"),
    "b_deg": (float, "Galactic latitude"),
    "radius_deg": (float, "radius of the area that the excess covers"),
    "score": (float, "the method's test statistic"),
    "n_observed": (float, "events observed"),
    "n_expected": (float, "background events expected"),
    "p_pre": (float, "p against the channel's maximum test statistic in each trial"),
    "p_pre_is_extrapolated": (bool, "p_pre lies beyond the trials, on the tail fit"),
    "p_post": (float, "counted p, corrected for every channel and method"),
    "p_post_is_upper_bound": (bool, "no trial was as extreme"),
}
_DETAIL_COLUMN = None, "given by the method"
_UNITS_BY_SUFFIX = {"_per_deg2": "deg-2", "_deg2": "deg2", "_deg": "deg"}


def build_candidate_table(result: Result) -> Table:
    entries = [_build_entry(row) for row in list_rows(result)]
    details = (item for candidate in result.candidates for item in candidate.details.items())
    detail_names = [name for name, value in details if np.isscalar(value)]
    names = dict.fromkeys([*_COLUMNS, *detail_names])
    columns = [
        build_column(name, [e.get(name) for e in entries], *_COLUMNS.get(name, _DETAIL_COLUMN))
        for name in names
    ]
    return Table(columns, meta=build_metadata(result))


def build_metadata(result: Result) -> dict[str, Any]:
    return {
        "comments": [*list_caveats(result), format_answer(result)],
        **{name: getattr(result, name) for name in ("blind", "model")},
        **{name: int(getattr(result, name)) for name in ("trials", "seed")},
    }


def _build_entry(row: CandidateRow) -> dict[str, Any]:
    candidate = row.candidate
    entry = {name: value for name, value in candidate.details.items() if np.isscalar(value)}
    entry |= vars(candidate) | row.compute_galactic_deg()
    if candidate.p_post is not None:
        entry["p_post_is_upper_bound"] = is_upper_bound(candidate.p_post, row.trials)
    return entry | {"rank": row.rank, "p_pre_is_extrapolated": row.is_extrapolated}


def build_column(name: str, values: list[Any], dtype: Any, description: str) -> MaskedColumn:
    """None is masked. Without a `dtype`, the type is that to which NumPy promotes the values."""
    is_missing = np.array([value is None for value in values], bool)
    present = np.array([value for value in values if value is not None], dtype)
    data = np.zeros(len(values), present.dtype)
    data[~is_missing] = present
    unit = next((unit for suffix, unit in _UNITS_BY_SUFFIX.items() if name.endswith(suffix)), None)
    return MaskedColumn(data, name, mask=is_missing, unit=unit, description=description)
