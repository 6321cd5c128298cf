"""Stated limits on the size of a job. Each is checked before memory is allocated."""

from skysift.errors import LimitError

MAX_EVENTS = 50_000_000
MAX_TRIALS = 100_000_000
MAX_NSIDE = 2048


def check_limit(quantity_name: str, size: float, limit: float) -> None:
    if size > limit:
        raise LimitError(f"{size:,.0f} {quantity_name} is above the limit of {limit:,.0f}")
