import pytest


@pytest.fixture(autouse=True)
def isolate_doctest_files(request):
    """Run each doctest in a temporary working directory, because examples write files."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
