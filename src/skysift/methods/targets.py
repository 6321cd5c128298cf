"""The fixed points of a search, from `at` and `catalog`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skysift.arrays import Floats
from skysift.limits import check_limit

MAX_TARGETS = 20_000


@dataclass(frozen=True)
class Targets:
    """Fixed points. The names are distinct, so they can name channels."""

    names: tuple[str, ...]
    ra_rad: Floats
    dec_rad: Floats


def has_targets(settings: Mapping[str, Any]) -> bool:
    """Whether a method's settings, which may be those of a stored run, give fixed points."""
    return "at" in settings or "catalog" in settings


def read_targets(
    at: Sequence[tuple[float, float]] | None, catalog: str | None, **catalog_options: Any
) -> Targets | None:
    """The points of ``at``, then those of the catalogue; None for a search of the whole sky."""
    points = [(f"{ra:g},{dec:g}", ra, dec) for ra, dec in at or ()]
    if catalog is not None:
        from skysift.events.catalog import read_catalog

        sources = read_catalog(catalog, **catalog_options)
        points += zip(sources.names, sources.ra_deg, sources.dec_deg, strict=True)
    if not points:
        return None
    check_limit("fixed points", len(points), MAX_TARGETS)
    names, ra_deg, dec_deg = zip(*points, strict=True)
    name_counts = Counter(names)
    distinct_names = (
        name if name_counts[name] == 1 else f"{name} #{i}" for i, name in enumerate(names, 1)
    )
    return Targets(tuple(distinct_names), np.radians(ra_deg), np.radians(dec_deg))
