"""Choose the background that suits each sample."""

from typing import Any

import numpy as np

from skysift.background.background import Background, Scheme
from skysift.background.rounding import Rounding
from skysift.background.scramble_choice import choose_scramble
from skysift.background.validity import (
    check_against_draws,
    check_header,
    check_model,
    check_ra_spread,
)
from skysift.dataset import Dataset, make_dataset
from skysift.errors import DataError
from skysift.events.table import Events
from skysift.response.exposure import Model


def make_background(data: Dataset | Events, **options: Any) -> Background:
    """The background of a dataset, or of events with the ``options`` of `make_dataset`.

    Refuses events that the scrambling or the model cannot describe.
    """
    dataset = make_dataset(data, **options)
    events, model = dataset.events, dataset.background_model
    if not len(events):
        raise DataError("there are no events to search")
    schemes = []
    for index, sample in enumerate(events.samples):
        sample_events = events if len(events.samples) == 1 else events.take(events.sample == index)
        schemes.append(_choose_scheme(sample_events, sample.name, dataset.scrambles[index], model))
    background = Background(dataset, schemes)
    check_against_draws(background)
    return background


def make_search_background(dataset: Dataset, requires_time: bool) -> Background:
    """The background of the events that a search uses: those in the good time intervals.

    A steady search with a response takes only the live time from them, and keeps every event.
    """
    if requires_time and not dataset.good_time_intervals:
        dataset = dataset.with_gti_extensions()
    if requires_time or not dataset.responses:
        dataset = dataset.select_live_events()
    return make_background(dataset)


def _choose_scheme(events: Events, name: str, scramble: str | None, model: Model | None) -> Scheme:
    if not len(events):
        return Scheme(Rounding(), "no events are left", model=model)
    rounding = Rounding.of(events.ra_rad, events.dec_rad)
    if model is not None:
        check_model(events, model, np.radians(rounding.step_deg))
        return Scheme(rounding, "as asked", model=model)
    check_header(events, name)
    shuffles_times, reason = choose_scramble(events, name, scramble)
    check_ra_spread(events, name)
    return Scheme(rounding, reason, shuffles_times)
