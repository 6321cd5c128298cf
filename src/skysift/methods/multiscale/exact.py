"""Exact ring counts, for the scales of a row at which few events are expected.

Band-limited counts ring at the edge of the field of view, where one spurious event would be highly
significant. The cost here is bounded by the few events in those rings.
"""

from typing import Any

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.jit import inlined, kernel
from skysift.sky.geometry import TURN

_LOOKUPS_PER_RING = 4
# Directions rounded to the ring width lie exactly on edges, and belong to the outer ring.
_EDGE_RAD = 1e-9


def find_true_runs(flags: Bools) -> Ints:
    """Return the (start, stop) of each run of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def build_ring_tables(scales: int) -> tuple[Floats, Ints]:
    """The cosines of the rings' edges, and the ring at each of many even steps of sqrt(1 - cos)."""
    cos_edges = np.cos(np.arange(scales + 1) * np.pi / 2 / scales - _EDGE_RAD)
    steps = np.arange(_LOOKUPS_PER_RING * scales + 1) / (_LOOKUPS_PER_RING * scales)
    lookup = np.searchsorted(-cos_edges[1:], steps**2 - 1, side="right")
    return cos_edges, np.minimum(lookup, scales - 1)


def build_event_table(ra_rad: Floats, dec_rad: Floats) -> Floats:
    """Return rows of declination (sorted), RA, their sines and their cosines."""
    angles = np.array([dec_rad, ra_rad]).take(np.argsort(dec_rad, kind="stable"), axis=1)
    return np.concatenate([angles, np.sin(angles), np.cos(angles)])


@inlined
def _find_dec_range(dec: Floats, row_dec: float, inner: float, outer: float) -> tuple[Any, Any]:
    """Return the index range of `dec` that can lie `inner` to `outer` from a point of the row."""
    low = max(row_dec - outer, inner - np.pi - row_dec) - 1e-8
    high = min(row_dec + outer, np.pi - inner - row_dec) + 1e-8
    return np.searchsorted(dec, low), np.searchsorted(dec, high)


@inlined
def _get_half_arc(cos_radius: float, along: float, across: float) -> float:
    """Return the half-width in RA of the part of the row within a radius of an event."""
    return np.arccos(min(max((cos_radius - along) / across, -1.0), 1.0))


@kernel
def count_row(
    events: Floats, row_dec: float, runs: Ints, cos_edges: Floats, lookup: Ints, counts: Ints
) -> None:
    """Fill the (point, scale) counts of a row, for the runs of scales."""
    length, scales = counts.shape
    step, width = TURN / length, np.pi / 2 / scales
    cos_ra, sin_ra = np.empty(length), np.empty(length)
    phase, advance = 1 + 0j, np.exp(1j * step)
    for j in range(length):
        cos_ra[j], sin_ra[j] = phase.real, phase.imag
        phase *= advance
    sin_row, cos_row = np.sin(row_dec), np.cos(row_dec)
    for run in range(len(runs)):
        first, last = runs[run, 0], runs[run, 1]
        for j in range(length):
            for ring in range(first, last):
                counts[j, np.uint64(ring)] = 0
        begin, end = _find_dec_range(events[0], row_dec, first * width, last * width)
        for e in range(begin, end):
            ra, along, across = events[1, e], events[2, e] * sin_row, events[4, e] * cos_row
            x, y = across * events[5, e], across * events[3, e]
            near = _get_half_arc(cos_edges[first], along, across) - 1e-6 if first else 0.0
            far = _get_half_arc(cos_edges[last], along, across) + 1e-6
            # The arcs on either side of the event, cut so that no point is in both.
            east_first, east_end = int(np.ceil((ra + near) / step)), int((ra + far) / step) + 1
            west_first = max(int(np.ceil((ra - far) / step)), east_end - length)
            west_end = min(int(np.floor((ra - near) / step)) + 1, east_first)
            for low, high in (west_first, west_end), (east_first, east_end):
                j = low % length
                for _ in range(high - low):
                    cosine = along + x * cos_ra[j] + y * sin_ra[j]
                    chord = np.sqrt(min(max(1.0 - cosine, 0.0), 1.0))
                    ring = lookup[int(chord * (len(lookup) - 1))]
                    ring += cosine <= cos_edges[ring + 1]
                    if first <= ring < last:
                        counts[j, ring] += 1
                    j = j + 1 if j + 1 < length else 0


@kernel
def compute_row_means(
    dec: Floats, weights: Floats, row_dec: float, runs: Ints, cos_edges: Floats
) -> Floats:
    """Each scale's mean count, in the runs, for weights at sorted declinations and at any RA."""
    scales = len(cos_edges) - 1
    width = np.pi / 2 / scales
    means = np.zeros(scales)
    for run in range(len(runs)):
        first, last = runs[run, 0], runs[run, 1]
        begin, end = _find_dec_range(dec, row_dec, first * width, last * width)
        for e in range(begin, end):
            along, across = np.sin(dec[e]) * np.sin(row_dec), np.cos(dec[e]) * np.cos(row_dec)
            nearest = max(first, int(abs(dec[e] - row_dec) / width) - 1)
            inside = _get_half_arc(cos_edges[nearest], along, across) if nearest else 0.0
            for ring in range(nearest, last):
                within = _get_half_arc(cos_edges[ring + 1], along, across)
                means[ring] += weights[e] * (within - inside) / np.pi
                inside = within
                if inside == np.pi:
                    break
    return means
