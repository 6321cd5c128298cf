import pytest

from skysift.cli.main import main
from tests.public_data import CASES, DATA


@pytest.fixture(scope="session")
def data():
    """The directory of public data."""
    if not DATA.is_dir():
        pytest.skip("the public data is absent")
    return DATA


@pytest.fixture(scope="session")
def cases():
    """The directory of small regression inputs, whose expected results are in cases.tsv."""
    if not CASES.is_dir():
        pytest.skip("the regression inputs are absent")
    return CASES


@pytest.fixture
def command(capsys):
    """Run skysift with these arguments, and return its exit status, output and error text."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
