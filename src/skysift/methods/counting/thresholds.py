"""Energy thresholds, as nested prefixes of one list of events sorted by energy."""

from collections.abc import Sequence

import numpy as np

from skysift.arrays import Ints
from skysift.background.background import Background
from skysift.background.density import Density
from skysift.errors import ConfigurationError
from skysift.events.observables import require_energies
from skysift.option_names import format_option


class Thresholds:
    """Increasing thresholds. Without `energies` there is one, which every event passes."""

    def __init__(self, background: Background, energies: Sequence[float] | None) -> None:
        self.background = background
        events = background.events
        self.energies: Sequence[float | None] = energies or [None]
        #: Events above the lowest threshold, by decreasing energy; None for all, in input order.
        self.order: Ints | None = None
        #: How many events pass each threshold.
        self.totals = np.array([len(events)])
        if not energies:
            return
        energy = require_energies(events, "energy_threshold")
        order = np.argsort(-energy, kind="stable")
        self.totals = np.searchsorted(-energy[order], np.negative(energies), side="right")
        if not self.totals[0]:
            raise ConfigurationError(
                f"no event reaches {format_option('energy_threshold', energies[0])}: "
                f"the highest energy is {energy.max():g}"
            )
        self.order = order[: self.totals[0]]

    def __len__(self) -> int:
        return len(self.totals)

    def select_events(self, threshold: int) -> Ints:
        """The indices of the events at or above a threshold."""
        total = self.totals[threshold]
        return np.arange(total) if self.order is None else self.order[:total]

    def get_density(self, threshold: int) -> Density:
        indices = None if self.order is None else self.select_events(threshold)
        return self.background.density(indices)

    def format_channel(self, threshold: int, radius_deg: float | None = None) -> str:
        """Return the channel name of a threshold, with the radius if the user specified one."""
        parts = [] if radius_deg is None else [f"{radius_deg:.12g} deg"]
        if (energy := self.energies[threshold]) is not None:
            parts.append(f"E >= {energy:.12g}")
        return ", ".join(parts) or "all events"
