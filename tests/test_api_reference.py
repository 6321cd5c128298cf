import inspect
import re

import pytest

from docs.generate_api import API_PATH, list_public_objects, render_reference

PUBLIC_CALLABLES = {
    name: value
    for name, value in list_public_objects().items()
    if not (inspect.isclass(value) and issubclass(value, Exception))
}


def test_the_reference_is_current():
    assert API_PATH.read_text() == render_reference(), "run python -m docs.generate_api"


@pytest.mark.parametrize("name", [n for n, v in PUBLIC_CALLABLES.items() if inspect.isfunction(v)])
def test_public_functions_document_their_parameters_result_and_an_example(name):
    function = PUBLIC_CALLABLES[name]
    docstring = inspect.getdoc(function)
    assert "Returns\n---" in docstring
    assert ">>> " in docstring
    code = inspect.unwrap(function).__code__
    for parameter in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        assert re.search(rf"\b{parameter}\b", docstring), parameter
