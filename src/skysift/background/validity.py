"""Refuse backgrounds that cannot be right for the events."""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.background.holes import find_hole
from skysift.background.keyed import derive_subkeys
from skysift.background.model_fit import find_declination_deficit
from skysift.background.pointing import compute_pointing_significance
from skysift.background.reference import Comparison, mark_excess_events
from skysift.background.rounding import Rounding
from skysift.background.sampler import UniformRA
from skysift.background.streams import Stream, derive_key
from skysift.errors import BackgroundError
from skysift.events.table import Events
from skysift.option_names import format_option
from skysift.response.exposure import Model
from skysift.sky.geometry import TURN

_RA_BINS = 36
_MIN_SPREAD = 0.5
_MAX_EVENTS_EXAMINED = 20_000
_DRAWN_DIRECTIONS, _MAX_DRAWS = 100_000, 8
_MAX_POINTING_SIGMA = 4.2


def check_against_draws(background: Background) -> None:
    """Refuse a background whose draws differ from the data in a way that no source explains."""
    events = background.events
    draw_count = int(np.clip(_DRAWN_DIRECTIONS // len(events), 1, _MAX_DRAWS))
    drawn = background.draw(0, range(draw_count), stream=Stream.VALIDITY)
    observed = background.observed()
    comparison_all = Comparison(
        observed, drawn, mark_excess_events(observed, drawn, not background.model)
    )
    if background.model and (deficit := find_declination_deficit(comparison_all)):
        raise BackgroundError(
            f"{background.model} does not fit the data: at Dec {deficit.dec_low_deg:.0f} to "
            f"{deficit.dec_high_deg:.0f} deg it expects {deficit.expected_count:,.0f} events, and "
            f"there are {deficit.observed_count:,}. Correct the model (its zenith range, latitude "
            f"or frame), keep the range that it describes with {format_option('cuts')}, or omit "
            "it to scramble"
        )
    for index, (sample, scheme) in enumerate(zip(events.samples, background.schemes, strict=True)):
        members = np.flatnonzero(events.sample == index)
        part = comparison_all if len(members) == len(events) else comparison_all.take(members)
        if scheme.shuffles_times and events.mjd is not None:
            _check_pointing(part, events.mjd[members], sample.name)
        _check_holes(part, sample.name, background.model)
    if len(events.samples) > 1:
        _check_holes(
            comparison_all.take(_select_subsample(len(events))), "the data", background.model
        )


def _check_pointing(comparison: Comparison, mjd: Floats, name: str) -> None:
    if (sigma := compute_pointing_significance(comparison, mjd)) > _MAX_POINTING_SIGMA:
        raise BackgroundError(
            f"{name} cannot be scrambled in RA: consecutive events have correlated directions "
            f"({sigma:.1f} sigma), as from a satellite or a pointed telescope: {_suggest_map()}"
        )


def _check_holes(comparison: Comparison, name: str, model: str | None) -> None:
    if hole := find_hole(comparison):
        other_cause = f"the exposure is too uneven to scramble: {_suggest_map()}"
        raise BackgroundError(
            f"{name} has no event in a region where the background expects many. If that region "
            f"was removed from the data, state it, with about {format_option('masks', [hole.mask])}"
            + ". Otherwise "
            + (f"{model} does not fit the data" if model else other_cause)
        )


def check_header(events: Events, name: str) -> None:
    """Refuse to scramble a sample whose file states that the exposure is not uniform in RA."""
    if evidence := events.samples[events.sample[0]].uneven_exposure:
        raise BackgroundError(
            f"{name} cannot be scrambled in RA, as it is {evidence}: {_suggest_map()}"
        )


def check_ra_spread(events: Events, name: str) -> None:
    """Refuse to scramble a sample whose exposure is plainly not spread over all RA."""
    sampler = UniformRA(events.take(_select_subsample(len(events))), Rounding())
    keys = derive_subkeys(derive_key(2, Stream.EXPECTATION), np.arange(_MAX_DRAWS))
    observed, drawn = sampler.observed, sampler.draw(keys, np.arange(len(sampler.events)))
    spread = _compute_ra_spread(observed, drawn)
    if spread >= _MIN_SPREAD:
        return
    # A strong source concentrates events too, but leaves the rest of the sky evenly filled.
    rest = np.flatnonzero(~mark_excess_events(observed, drawn, keeps_declination=True))
    if (
        len(rest) < max(5, 0.005 * len(sampler.events))
        or _compute_ra_spread(observed.take(rest, 1), drawn.take(rest, 1)) < 1.4 * _MIN_SPREAD
    ):
        raise BackgroundError(
            f"{name} cannot be scrambled in RA: its events span {spread:.0%} of the RA that they "
            "would in an all-sky sample, as in a cut-out or a pointed observation. Use the whole "
            f"sample, state the cut-out's edge with {format_option('cuts')}, or {_suggest_map()}"
        )


def check_model(events: Events, model: Model, step_rad: float) -> None:
    """Refuse a model under which some of the events, however they were rounded, cannot occur."""
    ra_rad, dec_rad = events.ra_rad, events.dec_rad
    for east, north in (0, 0), (1, 1), (1, -1), (-1, 1), (-1, -1):
        moved_dec = np.clip(dec_rad + north * step_rad / 2, -np.pi / 2, np.pi / 2)
        unseen = model.at(ra_rad + east * step_rad / 2, moved_dec) <= 0
        ra_rad, dec_rad = ra_rad[unseen], dec_rad[unseen]
    if len(ra_rad):
        raise BackgroundError(
            f"{len(ra_rad):,} of the events lie where {model.describe()} is zero, the first at RA "
            f"{np.degrees(ra_rad[0]):.2f}, Dec {np.degrees(dec_rad[0]):.2f}: correct the model "
            f"or its frame, or exclude them with {format_option('cuts')}"
        )


def _suggest_map() -> str:
    return f"give its exposure with {format_option('background_map', 'FILE')}"


def _select_subsample(event_count: int) -> Ints:
    return np.arange(0, event_count, 1 + event_count // _MAX_EVENTS_EXAMINED)


def _compute_ra_spread(observed: EventBatch, drawn: EventBatch) -> float:
    """The fewest bins of RA that contain 90% of the events, over the same for the draws."""
    drawn_bin_counts = [_count_filled_bins(ra_rad) for ra_rad in drawn.ra_rad]
    return _count_filled_bins(observed.ra_rad[0]) / float(np.mean(drawn_bin_counts))


def _count_filled_bins(ra_rad: Floats) -> int:
    counts: Ints = np.bincount((ra_rad * (_RA_BINS / TURN)).astype(int) % _RA_BINS)
    return int(np.searchsorted(np.cumsum(np.sort(counts)[::-1]), 0.9 * len(ra_rad))) + 1
