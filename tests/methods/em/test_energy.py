from dataclasses import replace

import numpy as np
import pytest

from skysift.events.table import Events, Sample
from skysift.methods.em.energy import compute_hardness
from skysift.simulation.simulate import simulate


def test_hardness_is_independent_of_the_local_energy_threshold():
    events = simulate("icecube", 20_000, seed=1)
    south = events.dec_deg < -20
    for part in south, ~south:
        assert compute_hardness(events)[part].mean() == pytest.approx(1, abs=0.1)
    assert np.median(events.energy[south]) > 3 * np.median(events.energy[~south])


def test_samples_are_ranked_separately_with_midranks():
    events = Events(
        np.zeros(6),
        np.zeros(6),
        energy=np.array([1, 2, 2, 3, np.nan, np.nan]),
        sample=np.array([0, 0, 0, 0, 1, 1]),
        samples=(Sample("a"), Sample("b")),
    )
    expected = -np.log([7 / 8, 1 / 2, 1 / 2, 1 / 8, 1, 1])
    assert compute_hardness(events) == pytest.approx(expected)
    assert not compute_hardness(replace(events, energy=np.ones(6))).any()
