"""Run every test for repeated events, and format the errors."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakSet

import numpy as np

from skysift.arrays import Ints
from skysift.errors import DataError
from skysift.events.columns import Origin
from skysift.events.repeats.shared import check_no_shared_events
from skysift.events.repeats.ties import Ties, find_excess_ties
from skysift.events.repeats.twins import Twins, find_twins
from skysift.events.table import Events
from skysift.option_names import format_option

#: In longer lists, chance ties outnumber those that `check_no_shared_events` can miss.
_MAX_EVENTS_FOR_JOINT_TIES = 50_000
#: Spares a search from checking what `read_events` has checked.
_checked_events: WeakSet[Events] = WeakSet()


def check_repeats(events: Events, origins: Sequence[Origin] = (), drop: bool = False) -> Events:
    """Return the events, or raise DataError if some are repeats.

    origins: each sample's table, for line numbers in messages. With these the events are being
        read, so distinct events that were given one position are only noted, and a search of
        them raises the error.
    drop: keep the first row of each repeated event, instead of raising. Samples that overlap
        beyond a few events are refused all the same.
    """
    if events in _checked_events:
        return events
    original_events, is_reading = events, bool(origins)
    origins = origins or [Origin(sample.name) for sample in events.samples]
    for sample_index in range(len(events.samples)):
        events = _check_ties(events, sample_index, origins, drop)
    check_no_shared_events(events)
    if len(events.samples) > 1 and len(events) <= _MAX_EVENTS_FOR_JOINT_TIES:
        events = _check_ties(events, None, origins, drop)
    while twins := find_twins(events):
        assert events.mjd is not None
        if is_reading and not drop and twins.has_distinct_times(events.mjd):
            note = f"a search would be refused: {_describe_twins(events, twins, origins)}"
            return _add_notes(events, {events.sample[twins.pairs[1].min()]: note})
        if not drop:
            raise DataError(_describe_twins(events, twins, origins))
        events = _drop_events(events, np.unique(twins.pairs[1]))
    if len(events) < len(original_events):
        events = _record_dropped_counts(events, original_events)
    _checked_events.add(events)
    return events


def _check_ties(
    events: Events, sample_index: int | None, origins: Sequence[Origin], drop: bool
) -> Events:
    """Check one sample or, given None, all together."""
    while True:
        indices = np.flatnonzero((events.sample == sample_index) | (sample_index is None))
        selected_events = events if len(indices) == len(events) else events.take(indices)
        if not (ties := find_excess_ties(selected_events)):
            return events
        if not drop:
            raise DataError(_describe_ties(selected_events, ties, origins))
        events = _drop_events(events, indices[ties.repeat_indices])


def _drop_events(events: Events, indices: Ints) -> Events:
    return events.take(np.delete(np.arange(len(events)), indices))


def _record_dropped_counts(events: Events, original_events: Events) -> Events:
    before, after = (
        np.bincount(e.sample, minlength=len(e.samples)) for e in (original_events, events)
    )
    return _add_notes(
        events, {i: f"{n:,} rows left out" for i, n in enumerate(before - after) if n}
    )


def _add_notes(events: Events, notes: dict[int, str]) -> Events:
    samples = (
        replace(sample, columns={**sample.columns, "repeats": notes[i]}) if i in notes else sample
        for i, sample in enumerate(events.samples)
    )
    return replace(events, samples=tuple(samples))


def _describe_ties(events: Events, ties: Ties, origins: Sequence[Origin]) -> str:
    repeat, original = _locate_pair(
        events, ties.repeat_indices[0], ties.original_indices[0], origins
    )
    group_sizes = np.unique_counts(ties.original_indices).counts + 1
    return (
        f"{repeat} repeats the {ties.fields} of {original} (repeats: {len(ties.repeat_indices):,}; "
        f"distinct directions: {len(group_sizes):,}; most rows at one: {group_sizes.max():,}; "
        f"expected from rounding: {ties.chance_count:,.1f}). Duplicate rows, the components of a "
        "burst and the bursts of a repeater would be detected as clusters: "
        "keep one row for each event or repeating source, as "
        f"{format_option('skip_bad_rows', True)} does"
    )


def _describe_twins(events: Events, twins: Twins, origins: Sequence[Origin]) -> str:
    first_index, second_index = twins.pairs[:, twins.pairs[1].argmin()]
    second, first = _locate_pair(events, second_index, first_index, origins)
    window = "on the same day" if twins.bin_days == 1 else f"within {twins.bin_days * 86400:.3g} s"
    return (
        f"{second} seems to be the same event as {first}: {twins.pairs.shape[1]:,} pairs across "
        f"the sky lie within {twins.radius_deg:g} deg and {window}, against "
        f"{twins.chance_count:,.1f} by chance. Events from two releases or instruments would be "
        f"detected as clusters: select one release with {format_option('cuts')}, or keep one row "
        f"for each event, as {format_option('skip_bad_rows', True)} does"
    )


def _locate_pair(
    events: Events, index: int, other_index: int, origins: Sequence[Origin]
) -> tuple[str, str]:
    """Each event's file and line. The second omits the file if that is the same."""
    origin, other_origin = origins[events.sample[index]], origins[events.sample[other_index]]
    other_location = other_origin.locate_row(events.row[other_index])
    if origin is other_origin:
        other_location = other_location.rpartition(", ")[2]
    return origin.locate_row(events.row[index]), other_location
