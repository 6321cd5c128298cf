"""Save a sensitivity study in a directory, and load it."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from astropy.table import Column, Table

from skysift.input_guard import protect_inputs
from skysift.output.directory import STUDY_LAYOUT, STUDY_TABLE_FILE, ReportWriter
from skysift.response.effective_area import FLUX_UNIT
from skysift.results.study import Crossing, Study

_FLUX_COLUMNS = "flux", "flux_error"
_DIFFERENTIAL_UNITS = {"min_gev": "GeV", "max_gev": "GeV", "energy_flux": "GeV / (cm2 s)"}
_NON_FLOAT_COLUMNS = "place", "method", "goal", "uses_fresh", "extrapolated", "skies"


@protect_inputs
def save_study(
    study: Study, directory: Path, overwrite: bool, write_report: ReportWriter[Study]
) -> None:
    index = asdict(study)
    for entry, crossing in zip(index["crossings"], study.crossings, strict=True):
        entry.update({name: getattr(crossing, name) for name in _FLUX_COLUMNS})
    with STUDY_LAYOUT.stage(directory, overwrite, index) as staging_directory:
        build_study_table(study).write(staging_directory / STUDY_TABLE_FILE)
        write_report(study, staging_directory)


def load_study(path: Path) -> Study:
    """`path` is the output directory, or the index file in it."""
    directory = path.parent if path.name == STUDY_LAYOUT.index_file else path
    with STUDY_LAYOUT.read_index(directory) as index:
        crossings = [_decode_dataclass(Crossing, entry) for entry in index["crossings"]]
        return _decode_dataclass(Study, index | {"crossings": crossings})


def _decode_dataclass(data_class: Any, values: dict[str, Any]) -> Any:
    names = (field.name for field in fields(data_class))
    return data_class(**{name: values[name] for name in names if name in values})


def build_study_table(study: Study) -> Table:
    """One row for each position, method and goal. A missing value is NaN."""
    units = {"ra_deg": "deg", "dec_deg": "deg", **dict.fromkeys(_FLUX_COLUMNS, FLUX_UNIT)}
    units |= _DIFFERENTIAL_UNITS
    omitted_names = {"curve", *(() if study.is_differential else _DIFFERENTIAL_UNITS)}
    omitted_names |= {"duration_days"} if study.crossings[0].duration_days is None else set()
    names = [field.name for field in fields(Crossing) if field.name not in omitted_names]
    columns = [
        Column(
            [getattr(crossing, name) for crossing in study.crossings],
            name,
            dtype=None if name in _NON_FLOAT_COLUMNS else float,
            unit=units.get(name),
        )
        for name in (*names, *_FLUX_COLUMNS)
    ]
    meta = {name: getattr(study, name) for name in ("source", "fixed", "trials", "seed", "model")}
    return Table(columns, meta={**meta, "description": list(study.description)})
