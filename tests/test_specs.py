import pytest

from skysift import UserError
from skysift.specs import parse_numbers, parse_pairs


@pytest.mark.parametrize(
    ("value", "numbers"),
    [(3, (3,)), ("1, 2", (1, 2)), ("0.1:0.3:0.1", (0.1, 0.2, 0.3)), (["1:2:1", 5], (1, 2, 5))],
)
def test_numbers_lists_and_ranges(value, numbers):
    assert parse_numbers(value, "--radius") == numbers


@pytest.mark.parametrize("value", ["x", "nan", "1:2", "2:1:1", "1:2:0", "0:1:1e-12", None])
def test_bad_numbers_name_the_option(value):
    with pytest.raises(UserError, match="--radius"):
        parse_numbers(value, "--radius")


def test_pairs():
    assert parse_pairs("RA = 1, n=2", "source", ["ra"], ["n"]) == {"ra": "1", "n": "2"}
    for text, cause in ("n=2", "give ra="), ("ra=1,ra=2", "twice"), ("ra=1,x=2", "cannot read"):
        with pytest.raises(UserError, match=cause):
            parse_pairs(text, "source", ["ra"], ["n"])
