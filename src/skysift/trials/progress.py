"""Show the progress of a long job, on standard error."""

import io
import sys
import time
from datetime import timedelta
from functools import cache
from typing import Any, Self

FIRST_BAR_SECONDS = 1.0
#: In a log file: no line for a job that is nearly complete, and increasing intervals.
FIRST_LINE_SECONDS = 5.0
LINE_SPACING_SECONDS = (30.0, 600.0)


class Progress:
    """A bar in a terminal, or occasional lines in a log. A quick job shows nothing."""

    def __init__(self, label: str, total: int, done: int = 0, shown: bool = True) -> None:
        self.label, self.total, self.done = label, total, done
        self._done_before = done
        self._start_time = time.monotonic()
        self._is_terminal = shown and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._next_update_seconds = (
            FIRST_BAR_SECONDS
            if self._is_terminal
            else FIRST_LINE_SECONDS
            if shown
            else float("inf")
        )
        self._bar: Any = None
        if self._is_terminal:
            _import_bar_modules()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, count: int = 1) -> None:
        self.done += count
        elapsed = time.monotonic() - self._start_time
        if elapsed < self._next_update_seconds or self.done >= self.total:
            return
        seconds_per_item = elapsed / max(self.done - self._done_before, 1)
        remaining = timedelta(seconds=round(seconds_per_item * (self.total - self.done)))
        text = f"{self.done:,} of {self.total:,}, about {remaining} left"
        if self._is_terminal:
            self._draw(text)
            self._next_update_seconds = elapsed + 0.2
        elif remaining.total_seconds() > FIRST_LINE_SECONDS:
            print(f"{self.label}: {text}", file=sys.stderr, flush=True)
            min_spacing, max_spacing = LINE_SPACING_SECONDS
            self._next_update_seconds = elapsed + min(max(elapsed / 2, min_spacing), max_spacing)

    def _draw(self, text: str) -> None:
        if not self._bar:
            self._bar = _start_bar(self.label, self.total, stderr=True)
        self._bar.update(self._bar.task_ids[0], completed=self.done, description=text, refresh=True)


def _start_bar(label: str, total: int, **console_options: Any) -> Any:
    from rich import console, progress

    bar = progress.Progress(
        label,
        progress.BarColumn(),
        "{task.description}",
        console=console.Console(**console_options),
        auto_refresh=False,
        transient=True,
    )
    bar.add_task("", total=total)
    bar.start()
    return bar


@cache
def _import_bar_modules() -> None:
    """Draw a bar off screen: Rich imports as it draws, which must not happen while a pool runs."""
    _start_bar("Trials", 1, file=io.StringIO(), force_terminal=True, force_jupyter=False).stop()
