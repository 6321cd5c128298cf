"""A catalogue's sources as rows of text, for LaTeX and the report."""

from skysift.output.candidate_rows import format_p_pre
from skysift.output.formatting import format_counted_p
from skysift.results.search import Result

FLUX_COLUMNS = "flux", "flux_upper_limit", "flux_sensitivity"
_NUMBER_FORMATS = {
    "ra_deg": ".2f",
    "dec_deg": "+.2f",
    "n_signal": ".1f",
    "spectral_index": ".2f",
    "n_signal_upper_limit": ".1f",
    "flux_upper_limit": ".2e",
}


def format_source_cells(result: Result) -> list[dict[str, str]]:
    """Each source's cells by field name. A field that no source has is omitted."""
    rows = [
        {
            "name": source.name,
            "p_pre": format_p_pre(source.p_pre, result.trials),
            "p_post": format_counted_p(source.p_post, result.trials),
        }
        for source in result.sources
    ]
    for name, number_format in _NUMBER_FORMATS.items():
        values = [getattr(source, name) for source in result.sources]
        if any(value is not None for value in values):
            for row, value in zip(rows, values, strict=True):
                row[name] = "-" if value is None else format(value, number_format)
    return rows
