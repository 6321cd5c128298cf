"""A batch of trials: the same events, at other directions and times."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skysift.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class EventBatch:
    """C-ordered arrays of shape (trials, events), with RA in [0, 2 pi).

    An event keeps its energy, angular error and sample in every trial.
    """

    ra_rad: Floats
    dec_rad: Floats
    #: Where times are permuted: the event whose time each event has, as an index into its sample.
    time_index: Ints | None = None
    #: The times, if a method requires them.
    mjd: Floats | None = None

    def __len__(self) -> int:
        return len(self.ra_rad)

    def get_arrays(self) -> dict[str, Floats]:
        return {name: values for name, values in vars(self).items() if values is not None}

    def take(self, indices: Ints, axis: int) -> Self:
        """Some of the trials (axis 0), or some events of each (axis 1)."""
        return type(self)(**{name: v.take(indices, axis) for name, v in self.get_arrays().items()})

    def replace_events(self, is_replaced: Bools, other: Self) -> Self:
        """The directions and times of ``other`` for some events, such as injected ones."""
        pairs = other.get_arrays().items()
        return type(self)(**{n: np.where(is_replaced, v, getattr(self, n)) for n, v in pairs})
