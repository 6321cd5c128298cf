"""What the FITS files of a result share: header cards, and reading."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from skysift.arrays import Floats
from skysift.files import translate_read_errors
from skysift.methods.multiscale.origin import build_origin_cards
from skysift.output.formatting import BLIND_CAVEAT, MODEL_CAVEAT
from skysift.results.search import Result
from skysift.version import __version__


def build_result_cards(result: Result) -> dict[str, Any]:
    cards: dict[str, Any] = {
        "CREATOR": f"skysift {result.provenance.get('version', __version__)}",
        "NEVENTS": len(result.events),
        "NTRIALS": result.trials,
        "SEED": str(result.seed),
        "P_POST": result.p_post,
        "P_BOUND": result.exceeding == 0,
        "BLIND": result.blind,
    }
    if result.blind:
        cards["CAVEAT"] = BLIND_CAVEAT
    if result.model:
        cards["BKGMODEL"] = escape_to_ascii(MODEL_CAVEAT.format(result.model))
    return cards | build_origin_cards(result.events)


def escape_to_ascii(text: str) -> str:
    """FITS allows only printable ASCII."""
    return text.encode("unicode_escape").decode("ascii")


@contextmanager
def open_fits(path: Path) -> Iterator[fits.HDUList]:
    with translate_read_errors(path, "FITS", is_input=False), fits.open(path, memmap=False) as hdus:
        yield hdus


def to_native(values: Floats) -> Floats:
    """Convert from FITS's big-endian to the native byte order, which Numba needs."""
    return np.array(values, values.dtype.newbyteorder("="))
