"""Classify the lines of a text table, and split them into cells."""

import csv
import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import pairwise

#: The first and the one-past-last character position of a fixed-width column.
type Span = tuple[int, int]

# Spreadsheets put a comment in quotes, and write errors such as #N/A, which are not comments.
COMMENT = re.compile(r"""\s*(?:"(?=[^"]*"[\s,;]*$))?(?:#(?!N/A|[A-Z/0]+[!?])|%|//|!|\\)[#%!]*""")
EMPTY = re.compile(r"""[-\s,;|&"+:=_`\x1a]*+$""")
TOKEN = re.compile(r'(?:"[^"]*")+|\S+')
_NUMBER = re.compile(
    r"[-+]?(?:(?:\d[\d.,']*|[.,]\d+)(?:[ed][-+]?\d+|\N{DEGREE SIGN})?|nan|inf"
    r"|\d+[:hd ]\d+[:m ][\d.]+s?|\d+h\d[\d.]*m|\d\d:\d\d\.\d+)",
    re.I,
)


def is_row(line: str) -> bool:
    return not (EMPTY.match(line) or COMMENT.match(line))


def strip_comment_mark(line: str) -> str:
    """The line with blanks in place of its comment mark, so that its cells keep their positions."""
    mark = COMMENT.match(line)
    return re.sub(r'[^\s"]', " ", mark[0]) + line[mark.end() :] if mark else line


def count_numbers(cells: Iterable[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def split_cells(line: str, separator: str | None, token: re.Pattern[str] = TOKEN) -> list[str]:
    """A separator of None means any run of blanks."""
    if separator is None:
        return list(map(_unquote, token.findall(line if '"' in line else line.partition(" # ")[0])))
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def split_fixed_width(line: str, spans: Sequence[Span]) -> list[str]:
    """Assign each token to the nearest column, so that a cell may be empty or hold blanks."""
    boundaries = [(left[1] + right[0]) / 2 for left, right in pairwise(spans)]
    cells: list[list[str]] = [[] for _ in spans]
    for token in TOKEN.finditer(line.expandtabs().partition(" # ")[0]):
        cells[bisect(boundaries, sum(token.span()) / 2)].append(_unquote(token[0]))
    return list(map(" ".join, cells))


def _unquote(token: str) -> str:
    return token[1:-1].replace('""', '"') if token[0] == token[-1] == '"' else token
