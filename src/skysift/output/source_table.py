"""A catalogue's fits, p-values and upper limits, as ECSV and as LaTeX."""

import re
import unicodedata

from astropy.table import Table

from skysift.errors import ConfigurationError
from skysift.option_names import format_option
from skysift.output.candidate_rows import is_extrapolated
from skysift.output.candidate_table import build_column, build_metadata
from skysift.output.formatting import is_upper_bound, list_caveats, replace_control_characters
from skysift.output.source_rows import FLUX_COLUMNS, format_source_cells
from skysift.response.effective_area import FLUX_UNIT
from skysift.results.search import Result

_COLUMNS = {
    # Not the name: ECSV would take a line that starts with # for a comment.
    "index": (int, "position in the list of sources, from 1"),
    "name": (str, "the source"),
    "ra_deg": (float, "right ascension, ICRS"),
    "dec_deg": (float, "declination, ICRS"),
    "method": (str, "the method of the source's most significant channel"),
    "channel": (str, "that channel, which gives the fit"),
    "score": (float, "its test statistic"),
    "n_signal": (float, "fitted signal events"),
    "spectral_index": (float, "fitted or assumed spectral index"),
    "flux": (float, "fitted dN/dE at 1 TeV"),
    "p_pre": (float, "p of this source alone, corrected for its channels"),
    "p_pre_is_extrapolated": (bool, "p_pre lies beyond the trials, on the tail fit"),
    "p_post": (float, "counted p, corrected for every source, channel and method"),
    "p_post_is_upper_bound": (bool, "no trial was as extreme"),
    "n_signal_upper_limit": (float, "90% upper limit on the mean number of signal events"),
    "n_signal_upper_limit_error": (float, "its Monte Carlo error"),
    "n_signal_sensitivity": (float, "the median limit without a source"),
    "flux_upper_limit": (float, "the limit as dN/dE at 1 TeV"),
    "flux_sensitivity": (float, "the sensitivity as dN/dE at 1 TeV"),
}
_LATEX_HEADINGS = {
    "name": "Source",
    "ra_deg": r"$\alpha$ (deg)",
    "dec_deg": r"$\delta$ (deg)",
    "n_signal": r"$\hat{n}_s$",
    "spectral_index": r"$\gamma$",
    "p_pre": r"$p_\mathrm{pre}$",
    "p_post": r"$p_\mathrm{post}$",
    "n_signal_upper_limit": r"$n_{90}$",
    "flux_upper_limit": r"$\Phi_{90}$",
}
_LATEX_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\N{MINUS SIGN}": "$-$",
}


def build_source_table(result: Result) -> Table:
    if not result.sources:
        raise ConfigurationError(
            f"this result has no limits: search with {format_option('upper_limits', True)}"
        )
    entries = [
        vars(source)
        | {
            "index": index,
            "p_pre_is_extrapolated": is_extrapolated(source.p_pre, result.trials),
            "p_post_is_upper_bound": is_upper_bound(source.p_post, result.trials),
        }
        for index, source in enumerate(result.sources, 1)
    ]
    columns = [
        build_column(name, [entry[name] for entry in entries], *_COLUMNS[name]) for name in _COLUMNS
    ]
    table = Table(columns, meta=build_metadata(result))
    table.meta["comments"] += result.notes
    for name in FLUX_COLUMNS:
        table[name].unit = FLUX_UNIT
    return table


def format_latex_table(result: Result) -> str:
    """A longtable, which breaks across pages."""
    rows = format_source_cells(result)
    names = [name for name in _LATEX_HEADINGS if name in rows[0]]
    caption = escape_latex(" ".join([*(f"{c}." for c in list_caveats(result)), *result.notes]))
    if "flux_upper_limit" in names:
        caption += r" $\Phi_{90}$ is $dN/dE$ at 1 TeV, in GeV$^{-1}$ cm$^{-2}$ s$^{-1}$."
    if any(row["p_pre"].endswith("*") for row in rows):
        caption += " $^*$Extrapolated beyond the trials."
    heading = r"\hline " + " & ".join(_LATEX_HEADINGS[name] for name in names) + r" \\ \hline"
    lines = [
        r"% Needs \usepackage{longtable}",
        rf"\begin{{longtable}}{{l{'r' * (len(names) - 1)}}}",
        rf"\caption{{{caption}}} \\",
        rf"{heading} \endfirsthead",
        rf"{heading} \endhead",
    ]
    for row in rows:
        # Without the braces, a leading [ or * would be an argument of the preceding \\.
        cells = [f"{{{escape_latex(row['name'])}}}", *(_to_math(row[name]) for name in names[1:])]
        lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\hline", r"\end{longtable}", ""])


def escape_latex(text: str) -> str:
    """LaTeX source that prints `text` literally."""
    escaped = "".join(map(_escape_character, replace_control_characters(text)))
    return re.sub("-(?=-)", "-{}", escaped)


def _escape_character(character: str) -> str:
    # pdfLaTeX has no Greek letters in text, and star names do.
    match = re.fullmatch(r"GREEK SMALL LETTER (\w+)", unicodedata.name(character, ""))
    if match and match[1] != "OMICRON":
        return f"$\\{match[1].lower().replace('lamda', 'lambda')}$"
    return _LATEX_ESCAPES.get(character, character)


def _to_math(cell: str) -> str:
    if cell == "-":
        return "--"
    cell = re.sub(r"e([+-]\d+)", lambda match: rf"\times10^{{{int(match[1])}}}", cell)
    return "$" + cell.replace("<=", r"\le ").replace("*", "{}^*") + "$"
