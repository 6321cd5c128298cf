"""FITS header cards as a plain dictionary."""

from typing import Any


def get_header_cards(header: Any) -> dict[str, Any]:
    """The cards of a FITS header that hold a value."""
    return {
        key: value
        for key, value in header.items()
        if key not in ("", "COMMENT", "HISTORY") and isinstance(value, str | int | float)
    }
