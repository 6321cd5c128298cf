"""The policy of an output directory: which files a result owns, and how they are replaced."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from skysift.errors import FileFormatError, OutputConflictError, check_overwrite
from skysift.file_format import PROGRAM, Document, FileFormat, read_json_or_empty
from skysift.files import create_staging_directory, sync_file
from skysift.input_guard import check_not_inputs

EVENTS_FILE = "searched_events.fits"
CANDIDATES_FILE = "candidates.ecsv"
SOURCES_FILE, SOURCES_LATEX_FILE = "sources.ecsv", "sources.tex"
CLUSTERS_FILE = "clusters.fits"
CLUSTERS_DIRECTORY = "clusters"
STUDY_TABLE_FILE = "sensitivity.ecsv"

#: Writes the report and figures of a result into a directory. `plotting` implements it.
type ReportWriter[R] = Callable[[R, Path], None]


@dataclass(frozen=True)
class DirectoryLayout:
    """The files of one kind of result. Its index is a JSON document that lists the others."""

    file_format: FileFormat
    index_file: str
    #: Glob patterns of the data files, and of the figures' names without suffix.
    data_patterns: tuple[str, ...]
    figure_patterns: tuple[str, ...]
    report_file: str = "report.html"
    figures_directory: str = "figures"

    def check(self, directory: Path, overwrite: bool, extra_names: Iterable[str] = ()) -> None:
        """Before a computation, check that saving its result will be allowed."""
        self._check_location(directory)
        names = [self.index_file, *extra_names, *self._read_file_names(directory)]
        paths = [directory / name for name in names]
        paths += [path for pattern in self._list_patterns() for path in directory.glob(pattern)]
        _check_replaceable(paths, overwrite)

    @contextmanager
    def stage(self, directory: Path, overwrite: bool, index: Mapping[str, Any]) -> Iterator[Path]:
        """Yield an empty directory, then move its files into `directory`, and `index` last.

        Nothing changes if the block fails. Only files that the old index lists are removed.
        """
        self._check_location(directory)
        with create_staging_directory(directory) as staging_directory:
            yield staging_directory
            self.write_index(staging_directory, index)
            names = sorted(list_files(staging_directory), key=lambda name: name == self.index_file)
            old_names = set(self._read_file_names(directory))
            obsolete_names = old_names - set(self._read_file_names(staging_directory))
            obsolete_paths = [directory / name for name in obsolete_names]
            check_not_inputs(*obsolete_paths)
            _check_replaceable([directory / name for name in reversed(names)], overwrite)
            for name in names:
                (directory / name).parent.mkdir(exist_ok=True)
                sync_file(staging_directory / name)
            for path in obsolete_paths:
                if directory.resolve() in path.resolve().parents and path.is_file():
                    path.unlink()
            for name in names:
                (staging_directory / name).replace(directory / name)

    def write_index(self, directory: Path, index: Mapping[str, Any]) -> None:
        """Write `index` as strict JSON, with every file of `directory` added to its "files"."""
        names = sorted({*index.get("files", ()), *list_files(directory)})
        content = convert_to_json_value({**index, "files": names})
        self.file_format.write_json(directory / self.index_file, content)

    def read_index(self, directory: Path) -> AbstractContextManager[Document]:
        if not (directory / self.index_file).is_file():
            raise FileFormatError(
                f"{directory} holds no {self.index_file}: "
                f"give the output directory of a saved {self.file_format.description}"
            )
        return self.file_format.read(directory / self.index_file)

    def _list_patterns(self) -> list[str]:
        stems = [f"{self.figures_directory}/{pattern}" for pattern in self.figure_patterns]
        figure_patterns = [f"{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf")]
        return [self.report_file, *self.data_patterns, *figure_patterns]

    def _check_location(self, directory: Path) -> None:
        for path in {(directory / pattern).parent for pattern in self._list_patterns()}:
            if path.is_file():
                raise OutputConflictError(
                    f"{path} is a file, and a directory is needed: move it, or choose another "
                    "output directory"
                )
        for other in LAYOUTS:
            has_same_report_file = other is not self and other.report_file == self.report_file
            if has_same_report_file and (directory / other.index_file).exists():
                raise OutputConflictError(
                    f"{directory} holds a {other.file_format.description}: "
                    "choose another output directory"
                )

    def _read_file_names(self, directory: Path) -> list[str]:
        index = read_json_or_empty(directory / self.index_file)
        names = index.get("files") if index.get("program") == PROGRAM else None
        return [str(name) for name in names] if isinstance(names, list) else []


SEARCH_LAYOUT = DirectoryLayout(
    FileFormat("search result"),
    "result.json",
    (EVENTS_FILE, CANDIDATES_FILE, CLUSTERS_FILE, f"{CLUSTERS_DIRECTORY}/candidate-*.fits"),
    ("sky-*", "candidate-1", "null", "null-*", "curve-*", "timeline-*", "check-*", "limits"),
)
STUDY_LAYOUT = DirectoryLayout(
    FileFormat("sensitivity study"),
    "sensitivity.json",
    (STUDY_TABLE_FILE,),
    ("events_needed", "flux_needed", "differential", "power"),
)
FIT_LAYOUT = DirectoryLayout(
    FileFormat("source fit"),
    "fit.json",
    ("parameters.ecsv", "spectrum.ecsv", "flux_points.ecsv", "ranked_events.ecsv"),
    ("profiles", "spectrum", "contour-*"),
)
TRAINING_LAYOUT = DirectoryLayout(
    FileFormat("training report"),
    "report.json",
    (),
    ("accuracy", "importance", "efficiency", "effective_area"),
    report_file="training.html",
    figures_directory=".",
)
LAYOUTS = (SEARCH_LAYOUT, STUDY_LAYOUT, FIT_LAYOUT, TRAINING_LAYOUT)


def list_files(directory: Path) -> list[str]:
    paths = (path for path in directory.rglob("*") if path.is_file())
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def convert_to_json_value(value: Any) -> Any:
    """Built-in types only, with None for NaN and infinities, which strict JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): convert_to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _check_replaceable(paths: list[Path], overwrite: bool) -> None:
    check_not_inputs(*paths)
    for path in paths:
        check_overwrite(path, overwrite)
