"""Fingerprint the events in which a region was found, to refuse a follow-up in the same data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skysift.arrays import Floats
from skysift.errors import DataError
from skysift.events.table import Events
from skysift.sky.geometry import to_unit_vectors

_CARD = "FOUNDIN"
_FINGERPRINT_EVENTS = 200
# Two tests: any subset or copy of the events, and a new reconstruction of them. The second needs a
# large fraction to match, because a real source also gives two samples some close pairs.
_TOLERANCES_DEG_AND_FRACTIONS = ((0.002, 0.0), (0.1, 0.4))
_MAX_P = 1e-4


def build_origin_cards(events: Events) -> dict[str, str]:
    """FITS cards with the directions of some of the events, spread through the table."""
    indices = np.unique(np.linspace(0, len(events) - 1, _FINGERPRINT_EVENTS).astype(int))
    pairs = zip(events.ra_deg[indices], events.dec_deg[indices], strict=True)
    return {_CARD: " ".join(f"{ra:.4f} {dec:.4f}" for ra, dec in pairs)}


def check_independent_events(header: Mapping[str, Any], events: Events, name: str) -> None:
    from scipy.spatial import KDTree
    from scipy.stats import poisson

    if _CARD not in header:
        return
    ra_deg, dec_deg = np.array(header[_CARD].split(), float).reshape(-1, 2).T
    tree = KDTree(to_unit_vectors(events.ra_rad, events.dec_rad))
    # Integer shifts keep rounded directions on their lattice, as the accidental rate requires.
    shifted: Floats = ra_deg + np.arange(0, 360, 10)[:, None]
    distances_deg = np.degrees(
        tree.query(to_unit_vectors(np.radians(shifted), np.radians(dec_deg)))[0]
    )
    for tolerance_deg, fraction in _TOLERANCES_DEG_AND_FRACTIONS:
        matches = (distances_deg < tolerance_deg).sum(axis=1)
        expected = (matches[1:].sum() + 1) / len(matches[1:])
        has_excess = matches[0] - expected >= fraction * len(ra_deg)
        if has_excess and poisson.sf(matches[0] - 1, expected) < _MAX_P:
            raise DataError(
                f"the region {name} was found in these events, or in some of them, so a p-value "
                "inside it would be invalid: follow it up in independent events"
            )
