"""The style of every figure, and its rendering. Matplotlib's global state is not changed."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from textwrap import wrap
from typing import Any

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skysift.arrays import Ints
from skysift.output.formatting import replace_control_characters

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
PURPLE, SKY_BLUE, BLACK, GREY = "#cc79a7", "#56b4e9", "#1a1a1a", "#8a8a8a"
COLORS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY_BLUE, BLACK)

#: Widths in inches of a journal's column and page.
COLUMN_WIDTH, PAGE_WIDTH = 3.5, 7.2
FILE_DPI, NOTEBOOK_DPI = 200, 130

_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "axes.labelsize": 9,
    "axes.linewidth": 0.7,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "savefig.bbox": None,
    "text.usetex": False,
}
_SAVEFIG_OPTIONS: dict[str, dict[str, Any]] = {"png": {"pil_kwargs": {"compress_level": 3}}}


class NotebookFigure(Figure):
    """Displays in a notebook, which a figure created without pyplot otherwise does not."""

    def _repr_png_(self) -> bytes:
        return render_figure(self, "png", NOTEBOOK_DPI)


@contextmanager
def open_figure(width: float = COLUMN_WIDTH, height: float = 2.8) -> Iterator[Figure]:
    """A figure in the shared style, which applies to what is drawn inside the block."""
    with mpl.rc_context(_STYLE):
        yield NotebookFigure(figsize=(width, height), layout="constrained")


@contextmanager
def open_captioned_figure(
    width: float, height: float, caveats: Sequence[str]
) -> Iterator[tuple[Figure, Callable[[float, float, float, float], Axes]]]:
    """A figure headed by `caveats`, and a function that adds axes (left, bottom, width, height).

    Explicit positions, in inches, render twice as fast as a layout engine.
    """
    line_length = int(width * 14)
    lines = [line for text in caveats for line in wrap(text, line_length, max_lines=3)]
    height += 0.14 * len(lines) + 0.06 * bool(lines)
    with mpl.rc_context(_STYLE):
        figure = NotebookFigure(figsize=(width, height))
        if lines:
            text = "\n".join(map(escape_mathtext, lines))
            figure.text(0.5, 1 - 0.06 / height, text, ha="center", va="top", size=7.5, c="#a33c00")

        def add_axes(x: float, y: float, dx: float, dy: float) -> Axes:
            return figure.add_axes((x / width, y / height, dx / width, dy / height))

        yield figure, add_axes


@contextmanager
def open_single_panel(title: str, caveats: Sequence[str]) -> Iterator[tuple[Figure, Axes]]:
    """A figure with one set of axes, one journal column wide."""
    with open_captioned_figure(COLUMN_WIDTH, 2.85, caveats) as (figure, add_axes):
        axes = add_axes(0.66, 0.46, 2.72, 2.1)
        axes.set_title(escape_mathtext(title), y=1)
        yield figure, axes


def subsample_indices(count: int, max_count: int) -> Ints:
    """A reproducible random choice of at most `max_count` indices below `count`."""
    if count <= max_count:
        return np.arange(count)
    return np.random.default_rng(0).choice(count, max_count, replace=False)


def format_signed(value: float) -> str:
    return f"{value:+g}".replace("-", "\N{MINUS SIGN}") if value else "0"


def escape_mathtext(text: str) -> str:
    """Prevent Matplotlib from parsing a user's text as mathtext."""
    return replace_control_characters(text).replace("$", r"\$")


def save_figure(figure: Figure, stem: Path, formats: Sequence[str] = ("png", "pdf")) -> bytes:
    """Write a file named `stem` in each format, and return the content of the first."""
    contents = [render_figure(figure, image_format, FILE_DPI) for image_format in formats]
    for image_format, content in zip(formats, contents, strict=True):
        stem.with_name(f"{stem.name}.{image_format}").write_bytes(content)
    return contents[0]


def render_figure(figure: Figure, image_format: str, dpi: float) -> bytes:
    buffer = BytesIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, which is harmless.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        options = _SAVEFIG_OPTIONS.get(image_format, {})
        figure.savefig(buffer, format=image_format, dpi=dpi, **options)
    return buffer.getvalue()
