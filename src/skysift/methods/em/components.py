"""A mixture of several components. Each is refitted with the others in its background."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, compress

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.methods.em import fitting
from skysift.methods.em.fitting import TOLERANCE, Fit, IndexedEvents
from skysift.methods.em.mixture import compute_log_prior, run_em_step
from skysift.methods.em.plan import Plan
from skysift.sky.geometry import to_unit_vectors

_MAX_JOINT_ITERATIONS = 20
# Neighbours share events and are fitted jointly. Separation is in units of their summed widths.
# Beyond the width ratio, the wider component acts as background to the narrower.
_MAX_NEIGHBOUR_SEPARATION, _MAX_WIDTH_RATIO = 2.5, 10.0


@dataclass(eq=False)
class Component:
    fit: Fit
    #: The increase of the log likelihood ratio and of the objective when it was added.
    llr: float
    objective: float
    #: Its density at the indexed events in its support, valid while it is active.
    indices: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    densities: Floats = field(default_factory=lambda: np.empty(0))
    vector: Floats = field(default_factory=lambda: np.zeros(3))
    #: Wider components on the same centre: the tails of a bright source.
    wings: list[Component] = field(default_factory=list)

    @classmethod
    def from_fit(cls, fit: Fit) -> Component:
        return cls(fit, fit.llr, fit.objective)

    @property
    def width_rad(self) -> float:
        return math.sqrt(self.fit.gaussian.variance)


class Mixture:
    """Components on one dataset. `events.background` includes the active ones' densities."""

    def __init__(self, events: IndexedEvents, plan: Plan) -> None:
        self.events = events._replace(background=events.background.copy())
        self.plan, self._null_density = plan, events.background
        self.window = fitting.allocate_window(len(events.background))
        self.components: list[Component] = []

    def load_window(self, component: Component) -> int:
        """Fill the window with the component's events, and return their number."""
        fit, model = component.fit, component.fit.model
        radius = fitting.get_support_rad(self.events, model, fit.gaussian)
        return fitting.fill_window(self.events, model, fit.ra_rad, fit.dec_rad, radius, self.window)

    def add_density(self, component: Component) -> None:
        count = self.load_window(component)
        component.indices = self.window.event_index[:count].copy()
        component.densities = fitting.evaluate_densities(self.window, count, component.fit.gaussian)
        component.vector = to_unit_vectors(component.fit.ra_rad, component.fit.dec_rad)
        self.events.background[component.indices] += component.densities

    def remove_density(self, component: Component) -> None:
        indices = component.indices
        # Cancellation error under a very bright source must not go below the null density.
        remainder = self.events.background[indices] - component.densities
        self.events.background[indices] = np.maximum(remainder, self._null_density[indices])

    def refit(self, component: Component, tolerance: float = TOLERANCE) -> None:
        """Fit an inactive component against the background and the active components."""
        component.fit = fitting.fit_gaussian(self.events, component.fit, tolerance, self.window)
        component.vector = to_unit_vectors(component.fit.ra_rad, component.fit.dec_rad)

    def refit_group(self, group: list[Component], tolerance: float, max_iterations: int) -> None:
        """Refit active components in turn, until no objective changes."""
        pending = list(group)
        for _ in range(max_iterations):
            changed = []
            for component in pending:
                previous = component.fit.objective
                self.remove_density(component)
                self.refit(component, tolerance)
                self.add_density(component)
                if abs(component.fit.objective - previous) > 0.01:
                    changed.append(component)
            neighbours = (self.find_neighbours(component, group) for component in changed)
            pending = list(dict.fromkeys(chain.from_iterable(neighbours)))
            if not pending:
                return
        for component in pending:
            component.fit = component.fit._replace(converged=False)

    def find_neighbours(self, component: Component, others: Sequence[Component]) -> list[Component]:
        if not others:
            return []
        widths = np.array([other.width_rad for other in others])
        chords = np.linalg.norm([other.vector for other in others] - component.vector, axis=1)
        is_close = chords < _MAX_NEIGHBOUR_SEPARATION * (widths + component.width_rad)
        is_similar = np.abs(np.log(widths / component.width_rad)) < math.log(_MAX_WIDTH_RATIO)
        return [c for c in compress(others, is_close & is_similar) if c is not component]

    def try_add(self, new: Component, neighbours: list[Component], split: Fit | None) -> bool:
        """Fit `new` jointly with its neighbours, and keep it if the BIC increases.

        `split` replaces the first neighbour's starting point, when `new` is split off from it.
        """
        previous = [neighbour.fit for neighbour in neighbours]
        old_llr, old_objective = self.remove_group(neighbours)
        group = [*neighbours, new]
        neighbours[0].fit = split or previous[0]
        for component in group:
            self.add_density(component)
        self.refit_group(group, TOLERANCE, _MAX_JOINT_ITERATIONS)
        llr, objective = self.remove_group(group)
        new.llr, new.objective = llr - old_llr, objective - old_objective
        if is_accepted := 2 * new.llr > self.plan.bic_penalty:
            self.components.append(new)
            _sort_contributions(group)
        else:
            for neighbour, fit in zip(neighbours, previous, strict=True):
                neighbour.fit = fit
        for component in group if is_accepted else neighbours:
            self.add_density(component)
        return is_accepted

    def remove_group(self, group: Sequence[Component]) -> tuple[float, float]:
        """Deactivate components, and return their contributions to the LLR and the objective."""
        llr = objective = 0.0
        for component in group:
            self.remove_density(component)
            model, theta = component.fit.model, component.fit.gaussian
            count = self.load_window(component)
            increase, _ = run_em_step(self.window, count, self.events.event_count, model, theta)
            llr, objective = llr + increase, objective + increase + compute_log_prior(model, theta)
        return llr, objective


def _sort_contributions(group: Sequence[Component]) -> None:
    """Give the larger contribution to the brighter component: a joint fit may swap labels."""
    contributions = sorted((component.objective, component.llr) for component in group)
    by_brightness = sorted(group, key=lambda component: component.fit.llr)
    for component, contribution in zip(by_brightness, contributions, strict=True):
        component.objective, component.llr = contribution
