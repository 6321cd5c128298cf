"""A catalogue's sources in a run: their channels, and their p-values in every trial."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.errors import ConfigurationError
from skysift.methods.base import Method
from skysift.methods.catalog_settings import CATALOG_SETTINGS, CatalogMethod
from skysift.methods.targets import Targets, has_targets, read_targets
from skysift.option_names import format_option
from skysift.stats.survival import rank_scores
from skysift.trials.store import Run

#: Sources times trials. `rank_sources` stores a float32 for each.
MAX_SOURCE_TRIALS = 250_000_000


def read_common_targets(methods: Sequence[Method], option: str) -> Targets:
    """The fixed points that every method tests one by one. `option` is what needs them."""
    catalog, at = format_option("catalog"), format_option("at")
    for method in methods:
        settings = method.get_settings()
        if not has_targets(settings):
            raise ConfigurationError(
                f"{option} needs sources, and the method {method.name} has none: "
                f"give {catalog} or {at}, with methods that take them"
            )
        if settings.get("stack"):
            raise ConfigurationError(
                f"{option} tests each source separately: omit {format_option('stack', True)}"
            )
    names = "at", "catalog", *CATALOG_SETTINGS
    if len({tuple(map(method.get_settings().get, names)) for method in methods}) > 1:
        raise ConfigurationError(f"{option} needs the same {catalog} and {at} in every method")
    options = method.get_catalog_options() if isinstance(method, CatalogMethod) else {}
    targets = read_targets(settings.get("at"), settings.get("catalog"), **options)
    assert targets is not None
    return targets


def assign_channels(run: Run, names: Sequence[str]) -> Ints:
    """Each channel's source index. A method's channels must cycle through the sources in order."""
    for label, channels in run.channels.items():
        if len(channels) % len(names) or not all(map(str.startswith, channels, cycle(names))):
            raise ConfigurationError(
                f"the method {label} does not test each source separately: omit "
                f"{format_option('population', True)} and {format_option('upper_limits', True)}"
            )
    return np.arange(len(run.observed)) % len(names)


@dataclass(frozen=True)
class SourceRanks:
    """Each source's -ln p in each trial and, last, in the data: as (sources, trials + 1)."""

    neg_log_p: Floats
    #: The number of trials at least as extreme as the data, for each source.
    exceeding: Ints


def rank_sources(run: Run, names: Sequence[str], columns: Iterable[Floats]) -> SourceRanks:
    """Rank the data as one more trial, so that any function of a dataset's ranks is exchangeable.

    A source's p-value is corrected for its own channels, and for no other source.
    """
    source_indices = assign_channels(run, names)
    neg_log_p = np.zeros((0, 0), np.float32)
    for source_index, observed, scores in zip(source_indices, run.observed, columns, strict=True):
        if not neg_log_p.size:
            neg_log_p = np.zeros((len(names), len(scores) + 1), np.float32)
        channel_neg_log_p = rank_scores(np.append(scores, observed), exclude_maximum=True)[1]
        neg_log_p[source_index] = np.maximum(neg_log_p[source_index], channel_neg_log_p)
    exceeding = np.array([np.count_nonzero(row[:-1] >= row[-1]) for row in neg_log_p])
    for row, channel_count in zip(neg_log_p, np.bincount(source_indices).tolist(), strict=True):
        if channel_count > 1:
            row[:] = rank_scores(row, channel_count, exclude_maximum=True)[1]
    return SourceRanks(neg_log_p, exceeding)
