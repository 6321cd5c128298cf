"""The subset of a run's trials that one job of a batch array computes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from skysift.errors import ConfigurationError
from skysift.limits import check_limit
from skysift.option_names import format_option

MAX_SHARDS = 100_000


@dataclass(frozen=True)
class Shard:
    """Shard 3 of 100 has trials 2, 102, 202 and so on, so it keeps them when a run is extended."""

    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(text))
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise ConfigurationError(
                f"{format_option('shard')} takes I/N, with I from 1 to N, such as 3/100, "
                f"not {text!r}"
            )
        check_limit("shards", int(match[2]), MAX_SHARDS)
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def select_trials(self, trials: int) -> range:
        return range(self.number - 1, trials, self.count)


def format_shards(shards: Iterable[Shard]) -> str:
    """Such as ``2, 7-9 of 100``."""
    by_size = defaultdict(list)
    for shard in shards:
        by_size[shard.count].append(shard.number)
    return "; ".join(f"{_format_ranges(numbers)} of {count}" for count, numbers in by_size.items())


def _format_ranges(numbers: list[int]) -> str:
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = [[number for _, number in run] for _, run in runs]
    return ", ".join(str(span[0]) + f"-{span[-1]}" * (len(span) > 1) for span in spans)
