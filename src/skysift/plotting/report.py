"""The report builder: figures as files, and one self-contained HTML page that embeds them."""

from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from skysift.file_format import read_json
from skysift.output.directory import DirectoryLayout, ReportWriter
from skysift.plotting.figures import save_figure
from skysift.version import __version__


def write_report(
    layout: DirectoryLayout,
    directory: Path,
    figures: Iterable[tuple[str, Figure]],
    template_name: str,
    **context: Any,
) -> None:
    """Save the named `figures`, and render the template with their PNG bytes as `images`.

    The template extends "page.html", which needs `title` and `caveats` (shown as a banner).
    """
    figures_directory = directory / layout.figures_directory
    figures_directory.mkdir(exist_ok=True)
    images = {name: save_figure(figure, figures_directory / name) for name, figure in figures}
    html = render_template(template_name, images=images, **context)
    (directory / layout.report_file).write_text(html, encoding="utf-8")


def rebuild_report[R](
    layout: DirectoryLayout, directory: Path, result: R, write: ReportWriter[R]
) -> None:
    """Replace the report and figures of a saved `result`. Its index keeps its values and format."""
    with layout.stage(directory, True, read_json(directory / layout.index_file)) as staging:
        write(result, staging)


def render_template(template_name: str, **context: Any) -> str:
    """Render a Jinja template, escaping every value.

    A table of class "sortable" sorts by its cells' `data-value` or text, and ``png | data_uri``
    embeds an image.
    """
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = lambda png: f"data:image/png;base64,{b64encode(png).decode()}"
    return environment.get_template(template_name).render(version=__version__, **context)
