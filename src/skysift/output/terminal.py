"""A search result as plain text, 80 columns wide."""

import sys
import textwrap
from collections.abc import Iterable, Sequence

from skysift.output import formatting
from skysift.output.background_checks import list_background_warnings
from skysift.output.candidate_rows import (
    EXTRAPOLATION_FOOTNOTE,
    LEADING_OBJECT_COUNT,
    group_rows_by_object,
)
from skysift.results.search import Result

LINE_WIDTH = 80
_HEADINGS = ("#", "method", "RA", "Dec", "statistic", "observed", "expected", "p pre", "p post")


def print_result(result: Result) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(format_result(result).encode(encoding, "replace").decode(encoding))


def format_result(result: Result) -> str:
    run_summary = f"{formatting.format_count(len(result.events), 'event')}, seed {result.seed}."
    return join_blocks(
        wrap_text(formatting.list_caveats(result)),
        wrap_text([formatting.format_answer(result), *formatting.format_further_p_values(result)]),
        wrap_text(f"Warning: {warning}" for warning in list_background_warnings(result)),
        _format_candidate_table(result),
        wrap_text([" ".join([run_summary, *result.background])]),
        wrap_text(f"Note: {note}" for note in formatting.list_notes(result)),
    )


def _format_candidate_table(result: Result) -> list[str]:
    groups = group_rows_by_object(result)[:LEADING_OBJECT_COUNT]
    rows = [row for group in groups for row in group]
    if not rows:
        return ["No candidates."]
    cells = {r.rank: (str(r.rank), r.candidate.method, *r.format_cells().values()) for r in rows}
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *cells.values(), strict=True)]
    separator = "  " if sum(widths) + 2 * (len(widths) - 1) <= LINE_WIDTH else " "

    def format_line(texts: Sequence[str]) -> str:
        padded = list(map(str.rjust, texts, widths, strict=True))
        padded[1] = texts[1].ljust(widths[1])
        return separator.join(padded)

    rule = "-" * len(format_line(_HEADINGS))
    indent = " " * (widths[0] + len(separator) + 2)
    is_grouped = len(rows) > len(groups)
    lines = [format_line(_HEADINGS), rule]
    for group in groups:
        for row in group:
            details = ": ".join(filter(None, [row.candidate.channel, row.format_summary()]))
            max_lines = 2 if group is groups[0] or row.candidate.outline else 1
            lines += [format_line(cells[row.rank]), *wrap_text([details], indent, max_lines)]
        if is_grouped or group is groups[-1]:
            lines.append(rule)
    legend = ["Rows between two rules are the same object."] * is_grouped
    if len(rows) < len(result.candidates):
        legend.append(f"{len(rows)} of {len(result.candidates):,} candidates are shown.")
    footnotes = [EXTRAPOLATION_FOOTNOTE] * any(row.is_extrapolated for row in rows)
    return lines + wrap_text([" ".join(legend), *footnotes])


def join_blocks(*blocks: list[str]) -> str:
    """Join lists of lines, with a blank line between those that are not empty."""
    return "\n\n".join("\n".join(block) for block in blocks if block)


def wrap_text(
    paragraphs: Iterable[str], indent: str = "", max_lines: int | None = None
) -> list[str]:
    wrapper = textwrap.TextWrapper(
        LINE_WIDTH, indent, indent, break_on_hyphens=False, max_lines=max_lines, placeholder=" ..."
    )
    printable = map(formatting.replace_control_characters, paragraphs)
    return [line for text in printable for line in wrapper.wrap(text)]
