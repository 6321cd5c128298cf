"""The exceptions that users see, by cause."""

import importlib
from pathlib import Path
from types import ModuleType

from skysift.option_names import format_option


class UserError(ValueError):
    """Something the user can fix. The message is one line: the cause, then the remedy."""


class ConfigurationError(UserError):
    """An option is unknown, is out of range, or contradicts another."""


class FileFormatError(UserError):
    """A file is missing, damaged, ambiguous, or in a format that is not read."""


class DataError(UserError):
    """A table was parsed, but its values cannot be analysed."""


class BackgroundError(UserError):
    """The background cannot describe the events."""


class LimitError(UserError):
    """The input exceeds a stated limit."""


class OutputConflictError(UserError):
    """Writing would replace or remove a file, or the output directory is locked."""


class RunMismatchError(UserError):
    """Stored trials belong to a different run."""


class ClusterError(UserError):
    """A Dask cluster lost the tasks of a run."""


class MissingDependencyError(UserError):
    """An optional library is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingDependencyError(
            f"this needs {module.partition('.')[0]}, which comes with the '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of skysift'
        ) from error


def check_overwrite(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise OutputConflictError(
            f"{path} exists: choose another output path, or pass {format_option('overwrite', True)}"
        )
