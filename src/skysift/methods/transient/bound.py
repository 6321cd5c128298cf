"""The transient search, bound to a background."""

from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.background.background import Background
from skysift.background.batch import EventBatch
from skysift.background.keyed import derive_subkeys
from skysift.background.streams import Stream, derive_key
from skysift.background.window_draws import EventList
from skysift.errors import ConfigurationError, DataError
from skysift.events.columns import format_names
from skysift.likelihood.point_spread import PointSpread
from skysift.methods.base import BoundMethod, Findings
from skysift.methods.transient import fitting
from skysift.methods.transient.candidates import list_findings
from skysift.methods.transient.exposure import Exposure
from skysift.methods.transient.fitting import Pairs, Regions
from skysift.methods.transient.priors import (
    FIT_NODE_COUNT,
    STACK_NODE_COUNT,
    Transients,
    read_transients,
)
from skysift.methods.transient.self_matches import find_self_matches
from skysift.models import PowerLaw
from skysift.option_names import format_option
from skysift.response.livetime import SECONDS_PER_DAY, find_time_step
from skysift.sky.geometry import to_angles, to_unit_vectors

if TYPE_CHECKING:
    from skysift.methods.transient import Transient

_DEFAULT_INDEX = 2.0
# A transient with less of its position's probability in view is not observed.
_MIN_OBSERVED_PROBABILITY = 0.01
_BATCH_EVENTS = 2**16


class BoundTransient(BoundMethod):
    """A window's test statistic is that of the stack, or the highest of any one transient."""

    needs: Ints

    def __init__(self, method: Transient, background: Background) -> None:
        self.background, self.is_stack = background, method.stack
        self.windows_s = np.array(method.time_window)
        self.durations_days = np.diff(self.windows_s)[:, 0] / SECONDS_PER_DAY
        self.channels = [f"{start:.12g}:{stop:.12g} s" for start, stop in self.windows_s]
        self.spectrum = PowerLaw(method.spectral_index or _DEFAULT_INDEX)
        self.point_spread = PointSpread(background, method.error_floor, method.no_energy)
        self.exposure = Exposure(background, self.spectrum, method.no_energy)
        transients = read_transients(method, background.dataset.map_frame)
        self.notes = [*transients.bursts.notes, *self.point_spread.notes]
        step_days = max(density.step_days for density in self.exposure.densities.values())
        self._check_time_resolution(step_days, transients)

        transients = self._select_live_transients(transients)
        self.max_variances = self.point_spread.compute_max_variances()
        if not method.sky_map or method.self_match:
            arguments = transients.bursts, method.self_match, step_days
            indices, notes = find_self_matches(background.events, self.max_variances, *arguments)
            self.max_variances[indices] = -1
            self.notes += notes
        self._compute_signal_counts(transients)

        self._regions = regions = self._make_regions()
        widths_rad = np.sqrt(max(self.max_variances.max(), 0) + regions.variances)
        reach_rad = regions.radius_rad + fitting.REACH_WIDTHS * widths_rad
        self.needs = background.select_events_in_bands(
            regions.dec_rad - reach_rad, regions.dec_rad + reach_rad
        )
        windows_mjd = np.column_stack([regions.start_mjd, regions.stop_mjd])
        self._samplers = background.make_window_samplers(windows_mjd)

    def score(self, batch: EventBatch) -> Floats:
        return self._score_events(EventList.from_batch(batch, self.needs), len(batch))

    def score_trials(self, seed: int, numbers: Ints, stream: Stream) -> Floats | None:
        if self._samplers is None:
            return None
        mean_count = sum(sampler.mean_count for sampler in self._samplers.values())
        if mean_count > len(self.needs):
            return None
        step, scores = max(1, int(_BATCH_EVENTS / (1 + mean_count))), []
        for part in np.split(numbers, range(step, len(numbers), step)):
            lists = [
                sampler.draw(derive_subkeys(derive_key(seed, stream, sample), part))
                for sample, sampler in self._samplers.items()
            ]
            events = EventList(*map(np.concatenate, zip(*lists, strict=True)))
            scores.append(self._score_events(events, len(part)))
        return np.concatenate(scores)

    def examine(self, batch: EventBatch) -> Findings:
        return list_findings(self, EventList.from_batch(batch, self.needs))

    def find_pairs(self, events: EventList) -> Pairs:
        """In order of trial, then of event for a stack and otherwise of transient."""
        rows, transients = fitting.find_pairs(self._regions, self.max_variances, *events[1:])
        keys = rows if self.is_stack else transients
        order = np.lexsort((keys, events.trial_index[rows]))
        rows, transients, near = rows[order], transients[order], events.take(rows[order])
        weights, variances = self.point_spread.get_components(near.event_index, 0, self.spectrum)
        return Pairs(
            near.trial_index,
            near.event_index,
            transients,
            rows,
            (near.mjd - self.bursts.mjd[transients]) * SECONDS_PER_DAY,
            to_unit_vectors(near.ra_rad, near.dec_rad),
            weights * self.exposure.compute_event_weights(near)[:, None],
            variances,
        )

    def select_pairs(self, pairs: Pairs, window: int) -> Ints:
        start_s, stop_s = self.windows_s[window]
        is_observed = self.is_observed[window, pairs.transient_index]
        return np.flatnonzero((pairs.delay_s >= start_s) & (pairs.delay_s <= stop_s) & is_observed)

    def compute_stack_ratios(self, pairs: Pairs, window: int) -> tuple[Ints, Floats, Ints]:
        """The window's pairs, their ratios for one signal event, and where each event's begin."""
        indices = self.select_pairs(pairs, window)
        ratios = fitting.evaluate_pairs(pairs, self.nodes, pairs.transient_index)[indices]
        ratios *= self.scales[window, pairs.transient_index[indices]]
        return indices, ratios, np.flatnonzero(np.diff(pairs.row[indices], prepend=-1))

    def _score_events(self, events: EventList, trial_count: int) -> Floats:
        pairs, scores = self.find_pairs(events), np.zeros((len(self.channels), trial_count))
        for window, row in enumerate(scores):
            if self.is_stack:
                indices, ratios, firsts = self.compute_stack_ratios(pairs, window)
                starts = pairs.trial_index[indices[firsts]].searchsorted(range(trial_count + 1))
                row[:] = fitting.score_stack(np.add.reduceat(ratios, firsts), starts)
            else:
                indices = self.select_pairs(pairs, window)
                fitting.score_singly(pairs, indices, self.nodes, self.scales[window], row)
        return scores.T

    def _compute_windows_mjd(self, transients: Transients) -> Floats:
        """As (window, transient, 2)."""
        return transients.bursts.mjd[:, None] + self.windows_s[:, None] / SECONDS_PER_DAY

    def _check_time_resolution(self, step_days: float, transients: Transients) -> None:
        steps = {"events'": step_days, "catalogue's": find_time_step(transients.bursts.mjd)}
        for owner, step in steps.items():
            # A short list of round times may be exact, but whole days are surely dates.
            if step > self.durations_days.min() * 1.001 and (owner == "events'" or step == 1):
                raise ConfigurationError(
                    f"the {owner} times are rounded to {step * SECONDS_PER_DAY:g} s: give no "
                    f"shorter {format_option('time_window')}"
                )

    def _select_live_transients(self, transients: Transients) -> Transients:
        """Those with live time in a window, in order of time."""
        windows_mjd = self._compute_windows_mjd(transients)
        first, last = self.exposure.span_mjd
        is_live = np.diff(self.exposure.compute_live_days(windows_mjd)).any(axis=(0, 2))
        is_dated = ((windows_mjd[..., 1] > first) & (windows_mjd[..., 0] < last)).any(axis=0)
        self._list_unobserved(
            transients, ~is_dated, f"outside the data's dates (MJD {first:.2f} to {last:.2f})", 10
        )
        self._list_unobserved(transients, is_dated & ~is_live, "outside the live time")
        self._require_any(is_live)
        indices = np.flatnonzero(is_live)
        return transients.take(indices[np.argsort(transients.bursts.mjd[indices], kind="stable")])

    def _compute_signal_counts(self, transients: Transients) -> None:
        nodes = transients.make_nodes(STACK_NODE_COUNT if self.is_stack else FIT_NODE_COUNT)
        error_rad = np.sqrt(np.median(self.point_spread.variances))
        self.bursts, self.windows_mjd = transients.bursts, self._compute_windows_mjd(transients)
        self.has_map = transients.map_nodes is not None
        counts = self.exposure.compute_signal_counts(nodes, self.windows_mjd, error_rad)
        #: As (window, transient): the prior probability that it was in view.
        self.observed_probabilities = nodes.sum_by_transient(nodes.probabilities * (counts > 0))
        self.is_observed = self.observed_probabilities >= _MIN_OBSERVED_PROBABILITY
        is_observed = self.is_observed.any(axis=0)
        self._list_unobserved(transients, ~is_observed, "at zero acceptance")
        self._require_any(is_observed)
        counts *= self.is_observed[:, nodes.owners]
        weights = np.ones(1)
        if self.is_stack:
            if not (mean_weight := self.bursts.weights[is_observed].mean()):
                raise DataError("every observed transient of the stack has a weight of zero")
            weights = self.bursts.weights / mean_weight
            counts = (nodes.sum_by_transient(nodes.probabilities * counts) * weights).sum(axis=1)
            counts, nodes = counts[:, None], transients.make_nodes(1)
        #: Events per unit fluence, as (window, node), or for a stack as (window, 1).
        self.signal_counts, self.nodes = counts, nodes
        #: As (window, node): the factor from a pair's ratio to that of one signal event.
        exposures = counts * self.durations_days[:, None]
        self.scales = weights / np.where(exposures > 0, exposures, np.inf)

    def _make_regions(self) -> Regions:
        nodes = self.nodes
        centres = to_unit_vectors(*np.radians([self.bursts.ra_deg, self.bursts.dec_deg]))
        cosines = np.sum(nodes.vectors * centres[nodes.owners], axis=1).clip(-1, 1)
        return Regions(
            # The margin leaves the test of a window's edge to `select_pairs` alone.
            self.windows_mjd[..., 0].min(axis=0) - 1e-9,
            self.windows_mjd[..., 1].max(axis=0) + 1e-9,
            centres,
            to_angles(centres)[1],
            np.arccos(np.minimum.reduceat(cosines, nodes.starts[:-1])),
            nodes.variances[nodes.starts[:-1]],
        )

    def _list_unobserved(
        self, transients: Transients, is_unobserved: Bools, reason: str, max_names: int = 1000
    ) -> None:
        if names := [transients.bursts.names[index] for index in np.flatnonzero(is_unobserved)]:
            self.notes.append(
                f"{len(names):,} not observed, {reason}: {format_names(names, max_names)}"
            )

    def _require_any(self, is_observed: Bools) -> None:
        if not is_observed.any():
            reasons = (note.partition(":")[0] for note in self.notes if "not observed," in note)
            raise DataError(
                f"no transient was observed, so there is no p-value: {'; '.join(reasons)}"
            )
