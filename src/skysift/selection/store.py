"""Model files: skops archives that hold only text, numbers and NumPy arrays."""

import json
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skysift.errors import FileFormatError, check_overwrite, import_extra
from skysift.file_format import FileFormat
from skysift.files import write_atomically
from skysift.input_guard import protect_inputs
from skysift.limits import check_limit
from skysift.selection.network import Networks
from skysift.selection.trees import Trees
from skysift.version import __version__

MODEL_FORMAT = FileFormat("model")
MAX_MODEL_BYTES = 8_000_000_000
#: Types to trust beyond the containers and arrays that skops always does: none.
TRUSTED_TYPES: list[str] = []
#: The keys under which a model's steps are stored, by their kind.
STEP_CLASSES = {"trees": Trees, "networks": Networks}


@protect_inputs
def save_model(model: Any, kind: str, path: str | Path, overwrite: bool) -> None:
    """Write the fields of a dataclass: its steps as arrays, and the rest as JSON."""
    check_overwrite(Path(path), overwrite)
    fields = vars(model).items()
    settings = {name: value for name, value in fields if type(value) not in STEP_CLASSES.values()}
    steps = {
        key: {name: vars(value) for name, value in fields if type(value) is step_class}
        for key, step_class in STEP_CLASSES.items()
    }
    versions = {name: version(name) for name in ("scikit-learn", "skops", "numpy")}
    content = {
        "kind": kind,
        "versions": {"skysift": __version__, **versions},
        "settings": json.dumps(settings),
        **steps,
    }
    skops = import_extra("skops.io", "selection")
    with write_atomically(Path(path)) as temporary_path:
        skops.dump(
            MODEL_FORMAT.add_header(content),
            temporary_path,
            compression=zipfile.ZIP_DEFLATED,
            compresslevel=1,
        )


def load_model[Model](path: str | Path, kind: str, build: Callable[..., Model]) -> Model:
    """Call ``build`` with the stored settings and steps. It raises if they do not fit together."""
    skops = import_extra("skops.io", "selection")
    if not Path(path).is_file():
        raise FileFormatError(f"there is no model file {path}: make one with skysift {kind} train")

    def read_archive(archive_path: Path) -> Any:
        with zipfile.ZipFile(archive_path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
        check_limit("bytes in a model", byte_count, MAX_MODEL_BYTES)
        return skops.load(archive_path, trusted=TRUSTED_TYPES)

    with MODEL_FORMAT.read(Path(path), read_archive, is_input=True) as content:
        if content["kind"] != kind:
            raise FileFormatError(
                f"{path} is for skysift {content['kind']} apply, not {kind} apply"
            )
        steps = {
            name: step_class(**arrays)
            for key, step_class in STEP_CLASSES.items()
            for name, arrays in content[key].items()
        }
        return build(**json.loads(content["settings"]), **steps)
