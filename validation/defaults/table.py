"""One row of the table of default behaviour, and how a row's rates are counted."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from skysift import UserError

ALPHA = 0.05


@dataclass(frozen=True)
class Row:
    situation: str
    #: What the default does on source-free data: false alarms or refusals.
    without_source: str
    #: What it does with a true source: the power, or the ratio of a measurement to the truth.
    with_source: str


def count_outcomes(compute_p_value, dataset_count, seed=0):
    """Describe how often ``compute_p_value(rng)`` is at most ALPHA, or raises a UserError."""
    outcomes = Counter()
    for dataset_index in range(dataset_count):
        try:
            p_value = compute_p_value(np.random.default_rng([seed, dataset_index]))
        except UserError:
            outcomes["refused"] += 1
        else:
            outcomes["detected"] += p_value <= ALPHA
    refusals = f", {outcomes['refused']} refused" if outcomes["refused"] else ""
    return f"{outcomes['detected']} of {dataset_count} detected{refusals}"
