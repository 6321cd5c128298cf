"""Turn independent fits into a source list: merge duplicates and split blends, by BIC."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from skysift.methods.em.components import Component, Mixture
from skysift.methods.em.ellipse import get_inverse_shape
from skysift.methods.em.fitting import FINE_TOLERANCE, Fit, move_tangent_point
from skysift.methods.em.mixture import Model
from skysift.sky.geometry import to_unit_vectors

# Beyond `_MIN_SOURCES`, a source needs an objective that background seldom reaches.
_MIN_SOURCES, _MIN_EXTRA_OBJECTIVE = 10, 12.0
_MAX_SOURCES = 2000
_MAX_SPLITS, _MAX_FINAL_ITERATIONS = 4, 80
_WING_WIDTH, _WING_FRACTION = 2.5, 0.2


def deblend_sources(mixture: Mixture, fits: Sequence[Fit]) -> list[Component]:
    """Return the sources among `fits`, given best first. The first has the best fit's LLR."""
    for fit in _drop_duplicates(fits):
        source_count = len(mixture.components)
        min_objective = _MIN_EXTRA_OBJECTIVE if source_count >= _MIN_SOURCES else -math.inf
        if fit.objective < min_objective or source_count >= _MAX_SOURCES:
            break
        if _try_add(mixture, new := Component.from_fit(fit), min_objective):
            _try_split(mixture, new)
    mixture.refit_group(mixture.components, FINE_TOLERANCE, _MAX_FINAL_ITERATIONS)
    sources = _attach_wings(mixture)
    best = max(sources, key=lambda source: source.objective)
    for source in sources:
        group = [source, *source.wings]
        llr, objective = mixture.remove_group(group)
        for component in group:
            mixture.add_density(component)
        # Components added later may account for most of its events.
        if llr < source.llr / 2:
            source.llr, source.objective = llr, objective
    first = fits[0]
    if best.llr < first.llr / 2:
        best = max(sources, key=lambda source: (_is_within(source, first), source.objective))
    best.llr, best.objective = first.llr, first.objective
    others = [s for s in sources if s is not best and s.fit.gaussian.n_signal >= 1]
    return [best, *sorted(others, key=lambda source: -source.objective)]


def _drop_duplicates(fits: Sequence[Fit]) -> Iterator[Fit]:
    """Yield the fits, except those with the position and width of a better one."""
    vectors = to_unit_vectors([f.ra_rad for f in fits], [f.dec_rad for f in fits])
    variances = np.array([fit.gaussian.variance for fit in fits])
    for k, fit in enumerate(fits):
        near = np.sum((vectors[:k] - vectors[k]) ** 2, axis=1) < variances[k] / 4
        if not np.any(near & (np.abs(np.log(variances[:k] / variances[k])) < 0.7)):
            yield fit


def _try_add(mixture: Mixture, new: Component, min_objective: float) -> bool:
    """Add `new` to the mixture, unless existing components account for its events."""
    isolated = new.fit
    mixture.refit(new)
    if neighbours := mixture.find_neighbours(new, mixture.components):
        is_plausible = new.fit.llr > mixture.plan.bic_penalty / 8
        return is_plausible and mixture.try_add(new, neighbours, None)
    if new.fit.objective < isolated.objective:
        new.llr, new.objective = new.fit.llr, new.fit.objective
    min_llr = min(isolated.llr / 2, _MIN_EXTRA_OBJECTIVE)
    if mixture.components and (new.objective < min_objective or new.llr < min_llr):
        return False
    mixture.components.append(new)
    mixture.add_density(new)
    return True


def _try_split(mixture: Mixture, source: Component) -> None:
    """Split a bright source into a pair, or into a core and wings, while the BIC increases."""
    pending = [source]
    for _ in range(_MAX_SPLITS):
        if not pending:
            return
        parent = pending.pop()
        if 2 * parent.fit.llr < mixture.plan.bic_penalty:
            continue
        neighbours = [parent, *mixture.find_neighbours(parent, mixture.components)]
        for kept, added in _split_pair(parent.fit), _split_wings(parent.fit, mixture.plan.free):
            if mixture.try_add(new := Component.from_fit(added), neighbours, kept):
                pending += [new, parent]
                break


def _split_pair(fit: Fit) -> list[Fit]:
    """Return two circular halves, at +-1 standard deviation along the major axis."""
    gaussian = fit.gaussian
    inverse_variances, axes = np.linalg.eigh(get_inverse_shape(gaussian))
    east, north = axes[:, 0] * math.sqrt(gaussian.variance / inverse_variances[0])
    half = gaussian._replace(n_signal=gaussian.n_signal / 2, xx=1.0, xy=0.0, yy=1.0)
    half = half._replace(variance=gaussian.variance / float(inverse_variances[1]))
    halves = (half._replace(east=float(s * east), north=float(s * north)) for s in (1, -1))
    moved = (move_tangent_point(fit.ra_rad, fit.dec_rad, gaussian) for gaussian in halves)
    return [Fit(ra, dec, gaussian, fit.model) for ra, dec, gaussian in moved]


def _split_wings(fit: Fit, wing_model: Model) -> list[Fit]:
    gaussian = fit.gaussian
    core = gaussian._replace(n_signal=gaussian.n_signal * (1 - _WING_FRACTION))
    wings = gaussian._replace(
        n_signal=gaussian.n_signal * _WING_FRACTION, variance=gaussian.variance * _WING_WIDTH**2
    )
    return [fit._replace(gaussian=core), Fit(fit.ra_rad, fit.dec_rad, wings, wing_model)]


def _attach_wings(mixture: Mixture) -> list[Component]:
    """Return the core components, each with the wider concentric ones attached as wings."""
    roots: dict[Component, Component] = {}
    for wide in sorted(mixture.components, key=lambda component: component.width_rad):
        # The standard error of its mean is width / sqrt(n_signal).
        n_signal = wide.fit.gaussian.n_signal
        tolerance = wide.width_rad * min(1.0, 3.5 / math.sqrt(n_signal + 1))
        cores = [
            roots[other]
            for other in mixture.find_neighbours(wide, list(roots))
            if np.linalg.norm(other.vector - wide.vector) < tolerance
            and (
                n_signal < 2 * roots[other].fit.gaussian.n_signal
                or wide.width_rad < _WING_WIDTH * other.width_rad
            )
        ]
        root = roots[wide] = max(cores, key=lambda core: core.fit.llr, default=wide)
        if root is not wide:
            root.wings.append(wide)
            root.objective, root.llr = max((root.objective, root.llr), (wide.objective, wide.llr))
    return list(dict.fromkeys(roots.values()))


def _is_within(source: Component, fit: Fit) -> bool:
    chord = np.linalg.norm(source.vector - to_unit_vectors(fit.ra_rad, fit.dec_rad))
    return bool(chord < 3 * math.sqrt(fit.gaussian.variance))
