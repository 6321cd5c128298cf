import numpy as np
import pytest

import skysift
from skysift import BoxFlare, GaussianFlare, PointSource, SourceModel
from skysift.models.registry import parse_time_profile
from tests.methods.flare.flare_data import POSITION, find_transit_mjd, simulate_flare_events


@pytest.mark.parametrize("duration", [0.05, 30])
@pytest.mark.parametrize(("name", "model_class"), [("box", BoxFlare), ("gaussian", GaussianFlare)])
def test_fit_equals_the_search_without_its_penalty(name, model_class, duration):
    flare = 25, find_transit_mjd(55200), duration
    events = simulate_flare_events(np.random.default_rng(1), 3000, [flare])
    result = skysift.search(events, "flare", at=POSITION, time_profile=name, trials=1, seed=1)
    details = result.candidates[0].details
    profile = parse_time_profile(f"{name}:{details['mjd_start']}:{details['mjd_stop']}")
    assert isinstance(profile, model_class)
    fit = skysift.fit_source(events, SourceModel(PointSource(*POSITION), temporal=profile))
    assert fit.parameters["n_signal"].value == pytest.approx(details["n_signal"], abs=0.3)
    # The search's exposure follows the seasonal rate, and its acceptance is about 2.5 at transit.
    exposure = details["duration_days"] / 360 * (2.5 if duration < 1 else 1)
    assert fit.ts == pytest.approx(details["ts"] - 2 * np.log(exposure), abs=3)


def test_intervals_in_a_window_with_no_background_are_poisson():
    start = find_transit_mjd(55200)
    events = simulate_flare_events(np.random.default_rng(1), 3000, [(3, start, 0.01)])
    source = SourceModel(PointSource(*POSITION), temporal=BoxFlare(0.01, start + 0.005))
    n_signal = skysift.fit_source(events, source).parameters["n_signal"]
    # Feldman and Cousins' table II gives 1.10 to 5.30 for three events.
    assert (n_signal.lower_68, n_signal.value, n_signal.upper_68) == pytest.approx(
        (1.1, 3, 5.3), abs=0.7
    )


@pytest.mark.parametrize("text", ["box", "box:2:1", "gaussian:1", "box:a:b"])
def test_invalid_window_is_refused(text):
    with pytest.raises(skysift.UserError):
        parse_time_profile(text)
