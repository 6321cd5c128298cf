"""The events that were searched, with the methods' columns and the expected background."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from skysift.arrays import Bools, Floats
from skysift.errors import DataError, FileFormatError
from skysift.events.headers import LACKS_CARD
from skysift.events.table import COLUMNS, Events, Sample
from skysift.output.fits_files import build_result_cards, escape_to_ascii, open_fits, to_native
from skysift.results.search import Result
from skysift.sky.region import Region


@dataclass(frozen=True)
class SavedRegion(Region):
    """The cuts and masks of a loaded result. Only their description is stored."""

    description: str

    def contains(self, ra_rad: Floats, dec_rad: Floats) -> Bools:
        raise DataError(
            f"these events come from a saved result, which names their region ({self.description}) "
            "but does not hold it: read the event files again, with the same cuts and masks"
        )

    def to_dict(self) -> dict[str, Any]:
        return {"saved": self.description}

    def describe(self) -> str:
        return self.description


def write_event_file(result: Result, path: Path) -> None:
    columns = result.events.columns()
    for method in result.methods:
        for name, values in method.findings.event_columns.items():
            columns[escape_to_ascii(f"{method.name}_{name}")[:60]] = np.asarray(values)
    dtype = [(name, values.dtype) for name, values in columns.items()]
    records = np.rec.fromarrays(list(columns.values()), dtype=dtype)
    table = fits.BinTableHDU(records, name="EVENTS")
    table.header.update(build_result_cards(result))
    if lost_information := _describe_lost_information(result):
        table.header[LACKS_CARD] = lost_information
    for column in table.columns:
        if column.name.endswith("_deg"):
            column.unit = "deg"
    hdus = fits.HDUList([fits.PrimaryHDU(), table])
    if result.expectation is not None:
        hdus.append(fits.ImageHDU(result.expectation, name="EXPECTED"))
    hdus.writeto(path)


def _describe_lost_information(result: Result) -> str:
    """What would be lost if the table were read as an event file."""
    events = result.events
    conditions = {
        "cuts and masks": events.allowed is not None,
        "division into samples": len(events.samples) > 1,
        "uneven exposure": any(sample.uneven_exposure for sample in events.samples),
        "BLIND label": result.blind,
    }
    return ", ".join(name for name, applies in conditions.items() if applies)


def read_event_file(
    path: Path, index: Mapping[str, Any]
) -> tuple[Events, dict[str, dict[str, Floats]], Floats | None]:
    """The events, each method's event columns, and the expectation."""
    with open_fits(path) as hdus:
        table = hdus["EVENTS"].data
        columns = {name: to_native(table[name]) for name in table.names}
        expectation = to_native(hdus["EXPECTED"].data) if "EXPECTED" in hdus else None
    searched = index["searched"]
    base_columns: dict[str, Any] = {name: columns.pop(name) for name in COLUMNS if name in columns}
    events = Events(
        **base_columns,
        samples=tuple(Sample(**sample) for sample in searched["samples"]),
        allowed=searched["allowed"] and SavedRegion(searched["allowed"]),
        cuts=tuple(searched["cuts"]),
    )
    if len(events) != index["events"]:
        raise FileFormatError(f"{path} belongs to another result: run the search again")
    method_columns = iter(columns.values())
    event_columns = {
        method["name"]: {name: next(method_columns) for name in method["event_columns"]}
        for method in index["methods"]
    }
    return events, event_columns, expectation
