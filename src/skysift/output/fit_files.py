"""Save a fit in a directory, and load it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
from astropy.table import MaskedColumn, Table

from skysift.input_guard import protect_inputs
from skysift.output.directory import FIT_LAYOUT, ReportWriter
from skysift.output.fit_text import list_caveats
from skysift.response.effective_area import FLUX_UNIT
from skysift.results.fit import FitResult


@protect_inputs
def save_fit(
    fit: FitResult, directory: Path, overwrite: bool, write_report: ReportWriter[FitResult]
) -> None:
    index = {"valid": fit.valid, "is_upper_limit": fit.is_upper_limit, **asdict(fit)}
    with FIT_LAYOUT.stage(directory, overwrite, index) as staging_directory:
        for name, table in build_fit_tables(fit).items():
            table.write(staging_directory / f"{name}.ecsv")
        write_report(fit, staging_directory)


def load_fit(directory: Path) -> FitResult:
    with FIT_LAYOUT.read_index(directory) as index:
        return msgspec.convert(index, FitResult)


def build_fit_tables(fit: FitResult) -> dict[str, Table]:
    rows_by_table = {
        "parameters": [{"name": name, **asdict(p)} for name, p in fit.parameters.items()],
        "spectrum": list(map(asdict, fit.band)),
        "flux_points": list(map(asdict, fit.flux_points)),
        "ranked_events": list(map(asdict, fit.ranked_events)),
    }
    names = "source", "ts", "valid", "pivot_energy_gev", "interval_method"
    meta = {name: getattr(fit, name) for name in names} | {"comments": list_caveats(fit)}
    return {name: _build_table(rows, meta) for name, rows in rows_by_table.items() if rows}


def _build_table(rows: list[dict[str, Any]], meta: dict[str, Any]) -> Table:
    table = Table(meta=meta)
    for name in rows[0]:
        values = [row[name] for row in rows]
        if not all(mask := [value is None for value in values]):
            unit = {"gev": "GeV", "deg": "deg"}.get(name.rpartition("_")[2])
            table[name] = MaskedColumn(
                [0.0 if value is None else value for value in values],
                mask=mask,
                unit=FLUX_UNIT if name.startswith("flux") else unit,
            )
    return table
