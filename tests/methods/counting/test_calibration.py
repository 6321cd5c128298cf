from functools import partial

import pytest

from skysift.methods.cone import Cone
from skysift.methods.grid import Grid
from skysift.methods.tophat import TopHat
from skysift.methods.twopoint import TwoPoint
from tests.calibration import assert_calibrated, simulate_ground_events

METHODS = [
    Grid(),
    Cone(radius=1),
    Cone(at="30,-40", radius=(5, 20)),
    TopHat(nside=4, radius=(10, 20)),
    TwoPoint(radius=(0.1, 1)),
]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_calibrated_on_integer_degrees(method):
    make_events = partial(simulate_ground_events, count=300, step_deg=1.0, timed=False)
    assert_calibrated([method], make_events, dataset_count=60)
