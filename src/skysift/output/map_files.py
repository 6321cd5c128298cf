"""A result's HEALPix files: each method's maps, and the outlines of the leading candidates."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.events.maps.write import write_map
from skysift.methods.base import Candidate
from skysift.output.candidate_rows import CandidateRow, list_rows
from skysift.output.directory import CLUSTERS_DIRECTORY, CLUSTERS_FILE
from skysift.output.fits_files import build_result_cards, escape_to_ascii, open_fits, to_native
from skysift.output.moc import write_moc
from skysift.results.search import Result

MAX_SAVED_OUTLINES = 10


def write_maps(result: Result, directory: Path) -> None:
    cards = build_result_cards(result)
    for method in result.methods:
        if maps := method.findings.maps:
            columns = {escape_to_ascii(name): values for name, values in maps.items()}
            write_map(directory / f"{method.name}.fits", columns, {**cards, "METHOD": method.name})


def read_maps(directory: Path, label: str, names: Sequence[str]) -> dict[str, Floats]:
    if not names:
        return {}
    with open_fits(directory / f"{label}.fits") as hdus:
        table = hdus[1].data
    return {name: to_native(table.field(i)).ravel() for i, name in enumerate(names)}


def write_outlines(result: Result, directory: Path) -> None:
    cards = build_result_cards(result)
    keys = dict.fromkeys((c.method, c.outline[0]) for c in result.candidates if c.outline)
    # Two instances of one method have maps of the same name.
    needs_label = len({name for _, name in keys}) < len(keys)
    cluster_maps = {
        f"{label}_" * needs_label + name: result.method(label).findings.maps[name]
        for label, name in keys
    }
    if not cluster_maps:
        return
    # One table holds one resolution: that of the most significant outline.
    pixel_count = len(next(iter(cluster_maps.values())))
    columns = {name: m for name, m in sorted(cluster_maps.items()) if len(m) == pixel_count}
    write_map(directory / CLUSTERS_FILE, columns, cards)
    (directory / CLUSTERS_DIRECTORY).mkdir()
    for row in list_saved_outlines(result):
        mask = compute_outline_mask(result, row.candidate)
        candidate_cards = {**cards, "METHOD": row.candidate.method, "CANDIDAT": row.rank}
        stem = directory / CLUSTERS_DIRECTORY / row.file_stem
        write_map(stem.with_suffix(".fits"), {"MASK": mask.astype(np.uint8)}, candidate_cards)
        write_moc(stem.with_suffix(".moc.fits"), mask, candidate_cards)


def list_saved_outlines(result: Result) -> list[CandidateRow]:
    return [row for row in list_rows(result) if row.candidate.outline][:MAX_SAVED_OUTLINES]


def compute_outline_mask(result: Result, candidate: Candidate) -> Bools:
    """The RING pixels that an outlined candidate covers."""
    assert candidate.outline
    name, cluster_number = candidate.outline
    return result.method(candidate.method).findings.maps[name] == cluster_number
