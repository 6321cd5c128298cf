"""Transients with the prior on each one's position, as a mixture of Gaussian nodes."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from ducc0.healpix import Healpix_Base

from skysift.arrays import Floats, Ints
from skysift.errors import ConfigurationError
from skysift.events.bursts import Bursts, read_bursts
from skysift.events.maps.read import read_map
from skysift.events.tables import split_part
from skysift.files import compute_sha256
from skysift.methods.transient import parse_time
from skysift.option_names import format_option
from skysift.sky.geometry import TURN, apply_offset, to_angles, to_equatorial, to_unit_vectors
from skysift.sky.healpix import check_density

if TYPE_CHECKING:
    from skysift.methods.transient import Transient

#: The nodes of a position error in a single fit, and in the mean acceptance of a stack.
FIT_NODE_COUNT, STACK_NODE_COUNT = 256, 32
# A node's width relative to the position error's: about the nodes' spacing near the centre.
_NODE_WIDTH = 0.12
# A smaller position error than this is one node.
_MIN_RESOLVED_ERROR_DEG = 0.15
_MAX_ERROR_DEG = 60.0
_MAX_MAP_NODES, _MAP_PROBABILITY, _MAX_MAP_NSIDE = 16_384, 0.999, 512


class Nodes(NamedTuple):
    """Gaussians on the sphere. Transient k has ``range(starts[k], starts[k + 1])``."""

    starts: Ints
    vectors: Floats
    variances: Floats
    #: They sum to 1 for each transient.
    probabilities: Floats

    @classmethod
    def from_gaussians(cls, bursts: Bursts, node_count: int) -> Self:
        """A spiral of ``node_count`` nodes for each large error, and one for a small one."""
        is_spiral = (node_count > 1) & (bursts.error_deg > _MIN_RESOLVED_ERROR_DEG)
        counts = np.where(is_spiral, node_count, 1)
        starts, owners = np.append(0, counts.cumsum()), np.arange(len(counts)).repeat(counts)
        ranks = np.arange(len(owners)) - starts[owners]
        sigma_rad = np.radians(np.minimum(bursts.error_deg, _MAX_ERROR_DEG))[owners]
        node_widths = np.where(is_spiral, _NODE_WIDTH, 1)[owners]
        radii = np.sqrt(-2 * np.log1p(-(ranks + 0.5) / counts[owners]) * (1 - node_widths**2))
        offsets = sigma_rad * radii * np.exp(1j * TURN * ranks * (np.sqrt(5) - 1) / 2)
        centres = np.radians(bursts.ra_deg[owners]), np.radians(bursts.dec_deg[owners])
        vectors = to_unit_vectors(*apply_offset(*centres, offsets.real, offsets.imag))
        return cls(starts, vectors, (sigma_rad * node_widths) ** 2, 1 / counts[owners])

    @property
    def owners(self) -> Ints:
        """Each node's transient."""
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    def sum_by_transient(self, values: Floats) -> Floats:
        """Along the last axis."""
        return np.add.reduceat(values, self.starts[:-1], axis=-1)


@dataclass(frozen=True, eq=False)
class Transients:
    bursts: Bursts
    #: For a localisation map. Otherwise each prior is a Gaussian.
    map_nodes: Nodes | None = None

    def make_nodes(self, node_count: int) -> Nodes:
        return self.map_nodes or Nodes.from_gaussians(self.bursts, node_count)

    def take(self, indices: Ints) -> Self:
        bursts = self.bursts
        arrays: dict[str, Any] = {
            name: v[indices] for name, v in vars(bursts).items() if isinstance(v, np.ndarray)
        }
        names = tuple(bursts.names[index] for index in indices)
        return replace(self, bursts=replace(bursts, names=names, **arrays))


def read_transients(method: Transient, map_frame: str | None) -> Transients:
    if method.catalog:
        options = method.get_catalog_options()
        return Transients(read_bursts(method.catalog, method.stack_weight, **options))
    mjd, nodes = method.trigger_time, None
    if method.sky_map:
        path = split_part(method.sky_map)[0]
        nodes, header_time = _read_map_nodes(method.sky_map, map_frame, compute_sha256(path))
        if mjd is None and header_time is None:
            raise ConfigurationError(
                f"{path} has no MJD-OBS or DATE-OBS: give {format_option('trigger_time')}"
            )
        mjd = parse_time(header_time, f"the time in {path}") if mjd is None else mjd
        names: tuple[str, ...] = (path.name,)
        ra_deg, dec_deg = np.degrees(to_angles(nodes.vectors[[nodes.probabilities.argmax()]]))
    else:
        names = tuple(f"{ra:g},{dec:g}" for ra, dec in method.at or ())
        ra_deg, dec_deg = np.array(method.at).T
    ones = np.ones(len(names))
    return Transients(
        Bursts(names, ra_deg, dec_deg, np.full(len(names), mjd), 0 * ones, ones), nodes
    )


# A study binds its method to every pseudo-experiment.
@lru_cache(maxsize=2)
def _read_map_nodes(source: str, frame: str | None, sha256: str) -> tuple[Nodes, object]:
    """The finest cells of which few enough hold the probability, and the header's time."""
    sky_map = read_map(source, frame)
    check_density(sky_map.values, source)
    nside, values = sky_map.nside, sky_map.values
    pixels = np.flatnonzero(values > values.sum() * (1 - _MAP_PROBABILITY) / 10 / len(values))
    vectors, values = Healpix_Base(nside, "RING").pix2vec(pixels), values[pixels]
    nside = min(nside, _MAX_MAP_NSIDE)
    while True:
        base = Healpix_Base(nside, "RING")
        pixels, inverse = np.unique(base.vec2pix(vectors), return_inverse=True)
        vectors, values = base.pix2vec(pixels), np.bincount(inverse, values)
        order = np.argsort(-values, kind="stable")
        order = order[: 1 + np.cumsum(values[order]).searchsorted(_MAP_PROBABILITY * values.sum())]
        if len(order) <= _MAX_MAP_NODES:
            break
        nside //= 2
    vectors, values = vectors[order], values[order]
    if sky_map.frame == "galactic":
        vectors = to_unit_vectors(*to_equatorial(*to_angles(vectors)))
    # Twice a square cell's variance, so that neighbouring nodes sum to a smooth density.
    variances = np.full(len(order), 4 * np.pi / (12 * nside**2) / 6)
    nodes = Nodes(np.array([0, len(order)]), vectors, variances, values / values.sum())
    return nodes, sky_map.header.get("MJD-OBS", sky_map.header.get("DATE-OBS"))
