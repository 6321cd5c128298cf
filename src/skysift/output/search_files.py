"""Save the result of a search in a directory, and load it."""

from os import PathLike
from pathlib import Path

from skysift.events.tables import split_part
from skysift.input_guard import protect_inputs, record_input
from skysift.output.candidate_table import build_candidate_table
from skysift.output.directory import (
    CANDIDATES_FILE,
    EVENTS_FILE,
    SEARCH_LAYOUT,
    SOURCES_FILE,
    SOURCES_LATEX_FILE,
    ReportWriter,
)
from skysift.output.event_file import read_event_file, write_event_file
from skysift.output.map_files import read_maps, write_maps, write_outlines
from skysift.output.search_index import build_index, parse_index
from skysift.output.source_table import build_source_table, format_latex_table
from skysift.results.search import Result


@protect_inputs
def save_result(
    result: Result, directory: Path, overwrite: bool, write_report: ReportWriter[Result]
) -> None:
    record_result_inputs(result)
    with SEARCH_LAYOUT.stage(directory, overwrite, build_index(result)) as staging_directory:
        write_event_file(result, staging_directory / EVENTS_FILE)
        write_maps(result, staging_directory)
        write_outlines(result, staging_directory)
        build_candidate_table(result).write(staging_directory / CANDIDATES_FILE)
        if result.sources:
            build_source_table(result).write(staging_directory / SOURCES_FILE)
            latex = format_latex_table(result)
            (staging_directory / SOURCES_LATEX_FILE).write_text(latex, encoding="utf-8")
        write_report(result, staging_directory)


def record_result_inputs(result: Result) -> None:
    """Record the files that a result names as inputs: another process may have read them."""
    names = [sample.name for sample in result.events.samples if sample.sha256]
    for name in [*names, *_find_absolute_paths(result.provenance.get("settings"))]:
        record_input(split_part(name)[0])


def _find_absolute_paths(value: object) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [path for item in items for path in _find_absolute_paths(item)]
    return [value] if isinstance(value, str) and Path(value).is_absolute() else []


def write_result_data(result: Result, empty_directory: Path) -> None:
    """Write only the files that `load_result` reads."""
    write_event_file(result, empty_directory / EVENTS_FILE)
    write_maps(result, empty_directory)
    SEARCH_LAYOUT.write_index(empty_directory, build_index(result))


def load_result(folder: str | PathLike[str]) -> Result:
    """Load the result that ``skysift search`` or `Result.save` wrote.

    Parameters
    ----------
    folder : str or path
        The output directory of the search.

    Returns
    -------
    Result
        The complete result. Its cuts and masks are known by their descriptions only.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 200, seed=1)
    >>> _ = skysift.search(events, "grid", trials=20, seed=1, progress=False, out="grid-result")
    >>> skysift.load_result("grid-result").trials
    20
    """
    directory = Path(folder)
    with SEARCH_LAYOUT.read_index(directory) as index:
        events, event_columns, expectation = read_event_file(directory / EVENTS_FILE, index)
        maps = {
            method["name"]: read_maps(directory, method["name"], method["maps"])
            for method in index["methods"]
        }
        return parse_index(index, events, maps, event_columns, expectation)
