"""Versioned documents: the format number, migration, and errors for newer or damaged files."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skysift.errors import FileFormatError
from skysift.files import translate_read_errors, write_atomically

PROGRAM = "skysift"
type Document = dict[str, Any]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_json_or_empty(path: Path) -> Document:
    """The JSON object in `path`, or an empty one if the file is missing or damaged."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        if isinstance(document := read_json(path), dict):
            return document
    return {}


@dataclass(frozen=True)
class FileFormat:
    """One kind of stored document. Appending a migration raises its format number."""

    #: A noun for messages, such as "sensitivity study".
    description: str
    #: The first converts a document of format 1 to format 2, and so on.
    migrations: tuple[Callable[[Document], Document], ...] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def add_header(self, content: Mapping[str, Any]) -> Document:
        """A header that `content` already has is kept: it is a stored, unmigrated document."""
        return {"format": self.version, "program": PROGRAM, **content}

    def migrate(self, document: Document, path: Path) -> Document:
        """Convert `document`, which was read from `path`, to the current format."""
        version = document["format"]
        if document.get("program", PROGRAM) != PROGRAM or operator.index(version) < 1:
            raise LookupError("its format and program keys are invalid")
        if version > self.version:
            raise FileFormatError(
                f"{path} has format {version}, and this release reads up to {self.version}: "
                "upgrade skysift"
            )
        for migration in self.migrations[version - 1 :]:
            document = migration(document)
        return document | {"format": self.version}

    @contextmanager
    def read(
        self, path: Path, parse: Callable[[Path], Any] = read_json, is_input: bool = False
    ) -> Iterator[Document]:
        """Yield the migrated document. An exception in the block also reports a damaged file."""
        kind = f"a skysift {self.description}"
        with translate_read_errors(path, kind, is_input, "is damaged or is not"):
            yield self.migrate(parse(path), path)

    def write_json(self, path: Path, content: Mapping[str, Any]) -> None:
        text = json.dumps(self.add_header(content), indent=1)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(text + "\n", encoding="utf-8")
