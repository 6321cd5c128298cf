import pytest

from skysift import UserError
from skysift.methods.registry import build_methods


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, ["multiscale", "likelihood"]),
        ({"at": "10,20"}, ["likelihood"]),
        ({"region": "disc:ra=1,dec=2,radius=30"}, ["multiscale"]),
    ],
)
def test_default_methods_respect_sky_restrictions(settings, names):
    assert [method.name for method in build_methods(None, settings)] == names


def test_peak_metric_is_added_only_in_the_default_search():
    assert build_methods(None, {}) == build_methods(["Multiscale", "likelihood"], {})
    assert build_methods(None, {})[0].metric == ("size", "peak")
    assert build_methods(None, {"metric": "sum"})[0].metric == ("sum",)
    assert build_methods("multiscale", {})[0].metric is None


@pytest.mark.parametrize(
    ("names", "settings", "cause"),
    [
        ("wavelet", {}, "no method"),
        ("em", {"beta": 1}, "needs methods=.multiscale."),
        ("em", {"x": 1}, "no setting"),
    ],
)
def test_unused_setting_is_refused(names, settings, cause):
    with pytest.raises(UserError, match=cause):
        build_methods(names, settings)
