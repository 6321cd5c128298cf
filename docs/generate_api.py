"""Write api.md from the docstrings of the public names."""

import annotationlib
import inspect
import pkgutil
import re
from pathlib import Path

import skysift

API_PATH = Path(__file__).with_name("api.md")
SUBMODULE_NAMES = [
    "events.tables.read_table",
    "stats.significance.assess",
    "stats.calibration.Calibration",
    "trials.store.read_trials",
    "simulation.detectors.Detector",
    "selection.classifier.train_classifier",
    "selection.classifier.Classifier",
    "selection.selectfit.train_selectfit",
    "selection.selectfit.Selectfit",
]


def list_public_objects():
    names = [f"skysift.{name}" for name in [*skysift.__all__, *SUBMODULE_NAMES]]
    return {name: pkgutil.resolve_name("{}:{}".format(*name.rsplit(".", 1))) for name in names}


def format_signature(name, function):
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    # Types are in the docstring's parameter list.
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    signature = signature.replace(parameters=parameters, return_annotation=signature.empty)
    # The representation of a function that is a default value contains its address.
    return name + re.sub(r"<function .* at \w+>", "...", signature.format(max_width=96))


def render_entry(name, value, level):
    summary, _, details = inspect.getdoc(value).partition("\n\n")
    blocks = [f"{'#' * level} `{name}`", summary]
    if not (inspect.isclass(value) and issubclass(value, Exception)):
        signature = format_signature(name.rpartition(".")[2], value)
        blocks.append(f"```text\n{f'{signature}\n\n{details}'.strip()}\n```")
    if inspect.isclass(value):
        for member_name in vars(value):
            member = getattr(value, member_name)
            if member_name[0] != "_" and callable(member) and member.__doc__:
                blocks.append(render_entry(f"{value.__name__}.{member_name}", member, level + 1))
    return "\n\n".join(blocks)


def render_reference():
    entries = [render_entry(name, value, 2) for name, value in list_public_objects().items()]
    header = "# API reference\n\nGenerated from the docstrings by `python -m docs.generate_api`."
    return "\n\n".join([header, *entries]) + "\n"


if __name__ == "__main__":
    API_PATH.write_text(render_reference())
