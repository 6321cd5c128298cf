"""Find the columns of a table that is aligned with blanks."""

import re
from collections.abc import Sequence

import numpy as np

from skysift.arrays import Bools
from skysift.events.text.cells import Span

_RULE = re.compile(r"\s*[-=]{2,}(?:\s+[-=]+)+\s*")


def parse_rule(line: str) -> list[Span]:
    """The columns that a rule such as ``---- ------`` marks."""
    is_rule = _RULE.fullmatch(line)
    return [run.span() for run in re.finditer(r"\S+", line.expandtabs())] if is_rule else []


def infer_spans(header: str, rows: Sequence[str]) -> list[Span]:
    """The columns between the positions that are blank in every line. Empty unless all are named.

    A single blank separates columns only if each part has both a heading and values.
    """
    lines = [line.expandtabs().partition(" # ")[0].rstrip() for line in (header, *rows)]
    characters = np.array(lines).view(np.uint32).reshape(len(lines), -1)
    in_header, in_rows = characters[0] > ord(" "), np.any(characters[1:] > ord(" "), axis=0)
    profile = "".join(np.where(in_header | in_rows, "x", " "))
    spans: list[Span] = []
    for group in re.finditer(r"x+(?: x+)*", profile):
        if not _overlaps(in_header, group.span()):
            return []
        parts = [part.span() for part in re.compile("x+").finditer(profile, *group.span())]
        is_split = all(_overlaps(in_header, part) and _overlaps(in_rows, part) for part in parts)
        spans += parts if is_split else [group.span()]
    # Headings with no values below them show that the rows are not aligned with the header.
    return spans if all(_overlaps(in_rows, span) for span in spans[:-1]) else []


def _overlaps(occupied: Bools, span: Span) -> bool:
    return bool(occupied[slice(*span)].any())
