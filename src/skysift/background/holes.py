"""Find a strip or disc that has no event, where the background expects many.

Where the background is right, data and draws are exchangeable. With K draws, a region with no
event and n drawn directions then has the probability (K / (K + 1))^n, whatever the density.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.reference import Comparison
from skysift.events.masks import read_region
from skysift.jit import fast_kernel, kernel
from skysift.sky.cells import Cells, allocate_runs, find_runs, index_sky, to_vectors
from skysift.sky.geometry import (
    EQUATORIAL_TO_GALACTIC,
    TURN,
    apply_offset,
    to_angles,
    to_unit_vectors,
)

# A hole is reported where -ln(probability) exceeds ln(number of regions tried) by this.
_MIN_NEG_LOG_P = 10.0
_MIN_EVENTS = 20
_EDGE_TOLERANCE = 1e-7
_MAX_RIM_POINTS = 500
_PLANE_HALF_WIDTHS_DEG = (1, 2, 4, 8, 16)
_MAX_DISC_CENTRES, _REFINED_DISC_CENTRES = 30_000, 12
_MAX_STRIP_EVENTS, _STRIP_AXES = 4000, 20_000

type Directions = tuple[Floats, Floats]


@dataclass(frozen=True)
class Hole:
    #: The region, as `read_region` takes it.
    mask: str
    drawn_count: int
    regions_tried: float
    #: One in this many events was examined.
    stride: int = 1
    #: No source makes a deficit at every RA of a band, so such a hole needs no sharp edge.
    is_declination_band: bool = False


def find_hole(comparison: Comparison) -> Hole | None:
    """The largest empty region that is significant, if any."""
    observed, reference = comparison.observed_directions, comparison.reference_directions
    if len(reference[0]) < _MIN_EVENTS * len(comparison.drawn):
        return None

    def is_significant(hole: Hole, scale: float = 1.0) -> bool:
        neg_log_p = hole.drawn_count * np.log1p(scale / len(comparison.drawn))
        return neg_log_p - np.log(hole.regions_tried) >= _MIN_NEG_LOG_P

    vectors = np.array(to_vectors(*observed)), np.array(to_vectors(*reference))
    holes = [
        *_find_coordinate_gaps(observed, reference, vectors),
        _find_disc(observed, reference),
        _find_great_circle_strip(*vectors),
    ]
    significant = [
        hole
        for hole in filter(is_significant, holes)
        if hole.is_declination_band or is_significant(hole, _measure_rim_ratio(hole, comparison))
    ]
    # The first of the holes of about the largest size has the simplest mask.
    max_size = max((hole.drawn_count * hole.stride for hole in significant), default=0)
    return next((h for h in significant if h.drawn_count * h.stride > 0.75 * max_size), None)


def _measure_rim_ratio(hole: Hole, comparison: Comparison) -> float:
    """The ratio of data to reference next to the hole, plus one standard error, and at most 1.

    It is near 1 at the sharp edge of a removed region, and low beside the tails of a wide source.
    """
    from scipy.spatial import KDTree

    observed, reference = comparison.observed_directions, comparison.reference_directions
    inside = read_region(hole.mask).contains(*reference)
    reference_vectors = to_unit_vectors(*reference)
    hole_points = KDTree(reference_vectors[inside][:_MAX_RIM_POINTS])
    distances = np.sort(hole_points.query(reference_vectors[~inside])[0])[: 2 * inside.sum()]
    if not len(distances):
        return 1.0
    count = np.count_nonzero(hole_points.query(to_unit_vectors(*observed))[0] <= distances[-1])
    return min(1.0, (count + np.sqrt(count + 1)) * len(comparison.drawn) / len(distances))


def _find_coordinate_gaps(
    observed: Directions, reference: Directions, vectors: tuple[Floats, Floats]
) -> Iterator[Hole]:
    """Empty ranges of one coordinate, and empty ranges of l along the Galactic plane."""
    galactic = [EQUATORIAL_TO_GALACTIC @ xyz for xyz in vectors]
    l_deg = [np.degrees(np.arctan2(-y, -x)) + 180 for x, y, _ in galactic]
    b_deg = [np.degrees(np.arcsin(np.clip(z, -1, 1))) for _, _, z in galactic]
    half_width_deg = np.abs(b_deg[0]).min()
    plane_count = np.count_nonzero(np.abs(b_deg[1]) < half_width_deg - _EDGE_TOLERANCE)
    yield Hole(f"abs(b)<{_round_up(half_width_deg):g}", int(plane_count), 1)
    yield _find_gap("ra", np.degrees(observed[0]), np.degrees(reference[0]))
    yield _find_gap("dec", np.degrees(observed[1]), np.degrees(reference[1]))
    yield _find_gap("l", *l_deg)
    yield _find_gap("b", *b_deg)
    for half_width_deg in reversed(_PLANE_HALF_WIDTHS_DEG):
        near_plane = [np.abs(values) < half_width_deg for values in b_deg]
        l_deg, b_deg = (
            [v[near] for v, near in zip(c, near_plane, strict=True)] for c in (l_deg, b_deg)
        )
        if len(l_deg[0]):
            gap = _find_gap("l", *l_deg)
            mask = f"abs(b)<{half_width_deg} and ({gap.mask})"
            yield Hole(mask, gap.drawn_count, gap.regions_tried)


def _find_gap(name: str, observed_deg: Floats, reference_deg: Floats) -> Hole:
    """The interval between consecutive observed values that has the most reference values."""
    edges, reference_deg = np.sort(observed_deg), np.sort(reference_deg)
    if name in ("ra", "l"):
        edges = np.append(edges, edges[0] + 360)
        reference_deg = np.append(reference_deg, reference_deg + 360)
    else:
        edges = np.concatenate([[-90.0], edges, [90.0]])
    counts = np.diff(np.searchsorted(reference_deg, edges + _EDGE_TOLERANCE))
    # Rounded values tie with the upper edge. Only large counts can be significant.
    large = np.flatnonzero(counts >= _MIN_NEG_LOG_P)
    upper_ties = np.searchsorted(
        reference_deg, edges[large + 1] + [[-_EDGE_TOLERANCE], [_EDGE_TOLERANCE]]
    )
    counts[large] -= upper_ties[1] - upper_ties[0]
    index = int(counts.argmax())
    low, high = -_round_up(-edges[index]), _round_up(edges[index + 1])
    mask = f"{low:g}<{name}<{high:g}" if high <= 360 else f"{name}>{low:g} or {name}<{high - 360:g}"
    if name in ("dec", "b") and index in (0, len(counts) - 1):
        mask = f"{name}>{low:g}" if index else f"{name}<{high:g}"
    return Hole(mask, int(counts[index]), len(counts), is_declination_band=name == "dec")


def _round_up(degrees: float) -> float:
    return float(np.ceil(degrees * 100) / 100)


def _find_disc(observed: Directions, reference: Directions) -> Hole:
    """Try discs about reference directions, then move the best centres in decreasing steps."""
    spacing_rad = np.sqrt(4 * np.pi / len(observed[0]))
    indexes = index_sky(*observed, spacing_rad), index_sky(*reference, spacing_rad)
    stride = 1 + len(reference[0]) // min(_MAX_DISC_CENTRES, 2 * len(observed[0]))
    ra_rad, dec_rad = (values[::stride].copy() for values in reference)
    bearings = np.linspace(0, TURN, 8, endpoint=False)
    for step in 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.0:
        radius_rad, counts = _measure_empty_discs(*indexes, ra_rad, dec_rad, spacing_rad)
        best = np.argsort(-counts)[:_REFINED_DISC_CENTRES, None]
        radius_rad, counts = radius_rad[best], counts[best]
        offsets = step * radius_rad * np.append(np.exp(1j * bearings), 0)
        moved = apply_offset(ra_rad[best], dec_rad[best], offsets.real, offsets.imag)
        ra_rad, dec_rad = (values.ravel() for values in moved)
    ra_deg, dec_deg, radius_deg = np.degrees([ra_rad[0], dec_rad[0], radius_rad[0, 0]])
    mask = f"disc:ra={ra_deg:.2f},dec={dec_deg:.2f},radius={_round_up(radius_deg):g}"
    return Hole(mask, int(counts[0, 0]), 10 * len(observed[0]))


@kernel
def _measure_empty_discs(
    observed: Cells, reference: Cells, ra: Floats, dec: Floats, start_radius: float
) -> tuple[Floats, Ints]:
    """For each centre, the distance to the nearest event, and the reference count inside it."""
    radii, counts = np.empty(len(ra)), np.zeros(len(ra), np.int64)
    x, y, z = to_vectors(ra, dec)
    runs, reference_runs = allocate_runs(observed), allocate_runs(reference)
    for k in range(len(ra)):
        search_radius, max_cosine = start_radius / 2, -1.0
        while max_cosine < np.cos(min(search_radius, np.pi)) or search_radius < start_radius:
            search_radius *= 2
            for run in range(find_runs(observed, ra[k], dec[k], search_radius, runs)):
                for i in range(runs[run, 0], runs[run, 1]):
                    cosine = observed.x[i] * x[k] + observed.y[i] * y[k] + observed.z[i] * z[k]
                    max_cosine = max(max_cosine, cosine)
        radii[k] = np.arccos(min(max_cosine, 1.0))
        for run in range(find_runs(reference, ra[k], dec[k], radii[k], reference_runs)):
            for i in range(reference_runs[run, 0], reference_runs[run, 1]):
                cosine = reference.x[i] * x[k] + reference.y[i] * y[k] + reference.z[i] * z[k]
                counts[k] += cosine > max_cosine + 1e-12
    return radii, counts


def _find_great_circle_strip(observed: Floats, reference: Floats) -> Hole:
    """Try strips about great circles whose poles are 1 deg apart. Vectors are (3, count)."""
    stride = 1 + observed.shape[1] // _MAX_STRIP_EVENTS
    observed, reference = (xyz[:, ::stride].astype(np.float32) for xyz in (observed, reference))
    # A Fibonacci lattice on one hemisphere, with fewer poles where only a wide strip could count.
    steps = np.arange(min(_STRIP_AXES, observed.shape[1] ** 2 // 20))
    axes = to_vectors(steps * np.pi * (3 - np.sqrt(5)) % TURN, np.arcsin(steps / len(steps)))
    poles = np.array(axes, np.float32).T.copy()
    sines, counts = _measure_empty_strips(observed, reference, poles, 8 / observed.shape[1])
    best = int(counts.argmax())
    ra_deg, dec_deg = np.degrees(to_angles(poles[best].astype(float)))
    distance = f"sin(dec)*sin({dec_deg:.2f})+cos(dec)*cos({dec_deg:.2f})*cos(ra-{ra_deg:.2f})"
    half_width_deg = _round_up(np.degrees(np.arcsin(sines[best])) + 1)
    return Hole(f"abs({distance})<sin({half_width_deg:g})", int(counts[best]), len(poles), stride)


@fast_kernel
def _measure_empty_strips(
    observed: Floats, reference: Floats, poles: Floats, min_sine: float
) -> tuple[Floats, Ints]:
    """For each pole, the sine of the empty strip's half width, and the reference count in it."""
    sines, counts = np.ones(len(poles)), np.zeros(len(poles), np.int64)
    for k in range(len(poles)):
        x, y, z = poles[k]
        sine = np.float32(1)
        for i in range(observed.shape[1]):
            sine = min(sine, abs(observed[0, i] * x + observed[1, i] * y + observed[2, i] * z))
            if sine < min_sine:
                break
        else:
            count, inner = 0, sine - np.float32(1e-6)
            for i in range(reference.shape[1]):
                count += (
                    abs(reference[0, i] * x + reference[1, i] * y + reference[2, i] * z) < inner
                )
            sines[k], counts[k] = sine, count
    return sines, counts
