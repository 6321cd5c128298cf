"""The top-hat scan, bound to a background."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from skysift.arrays import Floats
from skysift.background.batch import EventBatch
from skysift.errors import ConfigurationError
from skysift.limits import check_limit
from skysift.methods.base import BoundMethod, Findings
from skysift.methods.counting.candidates import LOG10_E, Windows
from skysift.methods.counting.expectation import RingCaps, Rings, is_in_view
from skysift.methods.counting.sizes import to_squared_chord
from skysift.methods.counting.thresholds import Thresholds
from skysift.methods.tophat import TopHat
from skysift.methods.tophat.scan import Plan, scan
from skysift.option_names import format_option
from skysift.sky.healpix import compute_pixel_centres
from skysift.stats.counts import compute_li_ma_sigma

MAX_CAPS = 100_000_000
MAX_WINDOWS = 5_000_000_000
MAX_SIZES = 20_000
MAX_RADII = 500
_MIN_DEFAULT_NSIDE, _MAX_DEFAULT_CAPS = 64, 10_000_000
#: The pixel spacing at nside 1.
_SPACING_DEG = float(np.degrees(np.sqrt(np.pi / 3)))


class TopHatSearch(BoundMethod):
    """One channel, whose test statistic is the best window's, as is customary for cosmic rays."""

    channels = ("scan",)

    def __init__(self, tophat: TopHat, thresholds: Thresholds) -> None:
        nside = tophat.nside or _choose_nside(tophat.radius)
        cap_count = 12 * nside**2 * len(tophat.radius)
        check_limit("radii", len(tophat.radius), MAX_RADII)
        check_limit("sizes (radii x thresholds)", len(tophat.radius) * len(thresholds), MAX_SIZES)
        check_limit(f"caps (pixels of {format_option('nside')} x radii)", cap_count, MAX_CAPS)
        check_limit("windows (caps x thresholds)", cap_count * len(thresholds), MAX_WINDOWS)
        self._name, self._thresholds, self.needs = tophat.name, thresholds, thresholds.order
        self._radii = np.radians(tophat.radius)
        self._centres = ra, dec = compute_pixel_centres(nside)
        first = np.flatnonzero(np.diff(dec, prepend=np.inf))
        rings = Rings(dec[first], ra[first], np.append(first, len(ra)))

        density = thresholds.get_density(0)
        scanned = is_in_view(density, thresholds.background.events.allowed, ra, dec)
        if not scanned.any():
            raise ConfigurationError(
                f"no pixel centre of {format_option('nside', nside)} is in view: increase it"
            )
        caps = RingCaps(rings, self._radii, density.total)
        densities = chain([density], map(thresholds.get_density, range(1, len(thresholds))))
        means = np.stack(list(map(caps.compute_ring_means, densities)), axis=1)
        modulation = caps.compute_modulation(density)
        if modulation is None:
            modulation = np.ones((1, len(self._radii)), np.float32)
        haversines = to_squared_chord(self._radii) / 4
        scanned_rings = np.flatnonzero(np.logical_or.reduceat(scanned, first))
        self._plan = Plan(
            rings, scanned, scanned_rings, haversines, thresholds.totals, means, modulation
        )
        self._notes = []
        if (spacing := _SPACING_DEG / nside) > tophat.radius[0]:
            self._notes.append(
                f"Centres are {spacing:.2g} deg apart, so a radius of {tophat.radius[0]:g} deg "
                f"can miss a source between them: increase {format_option('nside')}."
            )

    def score(self, batch: EventBatch) -> Floats:
        return scan(batch.ra_rad, batch.dec_rad, self._plan, False)[0] * LOG10_E

    def examine(self, batch: EventBatch) -> Findings:
        plan, energies = self._plan, self._thresholds.energies
        (neg_log_p,), (threshold, radius, count) = scan(batch.ra_rad, batch.dec_rad, plan, True)
        pixels = np.arange(len(neg_log_p))
        ring = plan.rings.start.searchsorted(pixels, side="right") - 1
        modulation = plan.modulation[pixels % len(plan.modulation), radius]
        expected = plan.ring_means[ring, threshold, radius] * modulation
        totals = plan.totals[threshold]
        windows = Windows(neg_log_p, *self._centres, self._radii[radius], count, expected)
        excess = neg_log_p > 0
        candidates = [
            windows.build_candidate(i, self._name, "scan", totals[i], energies[threshold[i]])
            for i in windows.find_peaks()
            if excess[i]
        ]
        maps = {
            "score": neg_log_p * LOG10_E,
            "li_ma_sigma": np.where(excess, compute_li_ma_sigma(count, expected, totals), 0.0),
            "radius_deg": np.where(excess, np.degrees(windows.radius_rad), 0.0),
        }
        if self.needs is not None:
            maps["energy_threshold"] = np.where(excess, np.array(energies)[threshold], 0.0)
        return Findings(candidates, maps, notes=self._notes)


def _choose_nside(radii: Sequence[float]) -> int:
    """Return an nside that resolves the smallest radius, within `_MAX_DEFAULT_CAPS`."""
    nside = _MIN_DEFAULT_NSIDE
    while _SPACING_DEG / nside > radii[0] and 48 * nside**2 * len(radii) <= _MAX_DEFAULT_CAPS:
        nside *= 2
    return nside
