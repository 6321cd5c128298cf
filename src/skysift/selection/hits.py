"""The hits of many events, and which of them are likely to be light from a particle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.jit import kernel

LIGHT_M_PER_NS = 0.299792458
GROUP_INDEX = 1.38
COS_CHERENKOV = 1 / 1.35
SIN_CHERENKOV = (1 - COS_CHERENKOV**2) ** 0.5
NS_PER_M_IN_WATER = GROUP_INDEX / LIGHT_M_PER_NS
#: The delay of the light after the muon's closest approach, per metre from the track.
DELAY_NS_PER_M = (GROUP_INDEX - COS_CHERENKOV) / SIN_CHERENKOV / LIGHT_M_PER_NS

X, Y, Z, TIME, CHARGE, MODULE = range(6)
NOISE, NEARBY, CORE = range(3)

COINCIDENCE_NS = 20.0
LARGE_CHARGE = 3.0
NEARBY_M = 100.0


@dataclass(frozen=True)
class Hits:
    """Rows of x, y, z (m), time (ns), charge (photoelectrons) and module number.

    Event ``i`` has the rows ``starts[i]:starts[i + 1]``, with the hits of a module together.
    Positions are NaN where they are not known.
    """

    rows: Floats
    starts: Ints

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def event(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def grade(self) -> Ints:
        """CORE, NEARBY or NOISE for each hit.

        The core is a set of local coincidences or large hits, the first of each module, of which
        every two could come from one particle. Nearby hits could come from that particle too.
        """
        grade = np.zeros(len(self.rows), np.int8)
        _classify_hits(self.rows, self.starts, grade)
        return grade

    def select_hits(self, mask: Bools) -> Hits:
        """The same events with only the hits in ``mask``."""
        return Hits(self.rows[mask], np.append(0, np.cumsum(mask))[self.starts])

    def select_events(self, mask: Bools) -> Hits:
        return Hits(self.rows[mask[self.event]], np.append(0, np.cumsum(self.counts[mask])))

    @cached_property
    def core(self) -> Hits:
        return self.select_hits(self.grade == CORE)

    @cached_property
    def cleaned(self) -> Hits:
        return self.select_hits(self.grade != NOISE)

    @cached_property
    def counts(self) -> Ints:
        return np.diff(self.starts)

    def sum_by_event(self, values: Floats) -> Floats:
        """The sum over each event of a value per hit."""
        return np.bincount(self.event, values, len(self))

    def average(self, values: Floats) -> Floats:
        """The mean over each event of a value per hit."""
        return self.sum_by_event(values) / self.counts


@kernel
def _compute_distance_m(rows: Floats, i: int, j: int) -> float:
    dx, dy, dz = rows[i, X] - rows[j, X], rows[i, Y] - rows[j, Y], rows[i, Z] - rows[j, Z]
    return np.sqrt(dx * dx + dy * dy + dz * dz)


@kernel
def _is_causal(rows: Floats, i: int, j: int) -> bool:
    # Negated, so that hits of unknown position pass.
    limit = _compute_distance_m(rows, i, j) * NS_PER_M_IN_WATER + COINCIDENCE_NS
    return not abs(rows[i, TIME] - rows[j, TIME]) > limit


@kernel
def _find_coincidences(rows: Floats, indices: Ints) -> int:
    count = first = 0
    while first < len(rows):
        end = first
        while end < len(rows) and rows[end, MODULE] == rows[first, MODULE]:
            end += 1
        best = -1
        for i in range(first, end):
            passes = rows[i, CHARGE] >= LARGE_CHARGE
            for j in range(first, end):
                passes |= j != i and abs(rows[i, TIME] - rows[j, TIME]) <= COINCIDENCE_NS
            if passes and (best < 0 or rows[i, TIME] < rows[best, TIME]):
                best = i
        if best >= 0:
            indices[count] = best
            count += 1
        first = end
    return count


@kernel
def _prune_to_clique(rows: Floats, members: Ints, count: int) -> int:
    """Drop the hit that conflicts with the most others, until none conflicts."""
    conflicts = np.zeros(count, np.int64)
    for i in range(count):
        for j in range(i):
            if not _is_causal(rows, members[i], members[j]):
                conflicts[i] += 1
                conflicts[j] += 1
    while count:
        worst = 0
        for i in range(count):
            if conflicts[i] > conflicts[worst]:
                worst = i
        if conflicts[worst] == 0:
            break
        dropped = members[worst]
        count -= 1
        members[worst], conflicts[worst] = members[count], conflicts[count]
        for i in range(count):
            conflicts[i] -= not _is_causal(rows, members[i], dropped)
    return count


@kernel
def _classify_hits(all_rows: Floats, starts: Ints, grade: Ints) -> None:
    for event in range(len(starts) - 1):
        first = starts[event]
        rows = all_rows[first : starts[event + 1]]
        core = np.empty(len(rows), np.int64)
        count = _prune_to_clique(rows, core, _find_coincidences(rows, core))
        for i in range(len(rows)):
            near, conflicts = False, 0
            for k in range(count):
                near = near or not _compute_distance_m(rows, i, core[k]) > NEARBY_M
                conflicts += not _is_causal(rows, i, core[k])
                if conflicts > count // 8:
                    near = False
                    break
            grade[first + i] = NEARBY if near else NOISE
        for k in range(count):
            grade[first + core[k]] = CORE
