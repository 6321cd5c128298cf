"""Convolution with every ring at once, in harmonic space.

Each pair of rows mirrored in the equator is done on its own, in cache: small matrix products over
the degree l give all the scales, and one complex FFT carries the northern row as its real part
and the southern as its imaginary part.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  Numba's matrix products use SciPy's BLAS.
from scipy.special import legendre_p_all, sph_legendre_p_all

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel, inlined
from skysift.methods.multiscale import fourier
from skysift.methods.multiscale.simd import LANES, load, store
from skysift.sky.geometry import TURN
from skysift.sky.grid import RowGrid
from skysift.sky.harmonics import get_coefficient_index

#: Orders m in one matrix product. Degrees below a block's first order are left out of it.
_BLOCK = 32
_NEGLIGIBLE_HARMONIC = 3e-3


class RingTransform:
    """Tables for one grid. Coefficients are held by block of m, parity of l, m, then l."""

    def __init__(self, grid: RowGrid) -> None:
        self.grid = grid
        self.equator = self.scales = len(grid.lengths) // 2
        lmax = self.lmax = _choose_lmax(np.degrees(grid.spacing_rad))
        cos_edges = np.cos(np.arange(self.scales + 1) * grid.spacing_rad)
        legendre = legendre_p_all(lmax + 1, cos_edges)[0]
        degrees = np.arange(lmax + 1)
        # The integral of P_l from x to 1 is (P_{l-1} - P_{l+1}) / (2l + 1), with P_{-1} = 1.
        caps = (legendre[np.maximum(degrees - 1, 0)] - legendre[1:]) / (2 * degrees[:, None] + 1)
        # Each ring's Legendre transform, as (l, scale). At l = 0 it is the ring's area.
        kernels = TURN * np.diff(caps, axis=1)
        widest = kernels[:, -1]
        #: The fraction of a ring count's variance that lies within the band limit.
        self.kept_variance = float((2 * degrees + 1) @ widest**2 / (4 * np.pi * widest[0]))
        self._counting = _split_by_parity(kernels)
        self._averaging = _transpose_blocks(_split_by_parity(kernels / kernels[0]))

        blocks = [
            np.meshgrid(np.arange(first, first + _BLOCK), degrees[first + odd :: 2], indexing="ij")
            for first in range(0, lmax + 1, _BLOCK)
            for odd in (0, 1)
        ]
        m, ell = (np.concatenate([block[axis].ravel() for block in blocks]) for axis in (0, 1))
        self._exists = m <= ell
        m = np.minimum(m, ell)
        self._index = get_coefficient_index(ell, m, lmax)
        self._harmonics = np.zeros((self.equator + 1, len(m)), np.float32)
        self._orders = np.zeros(self.equator + 1, np.int64)
        for pair, dec_rad in enumerate(grid.row_dec_rad[self.equator :]):
            values = sph_legendre_p_all(lmax, lmax, np.pi / 2 - dec_rad)[0][ell, m] * self._exists
            self._orders[pair] = m[np.abs(values) > _NEGLIGIBLE_HARMONIC].max() + 1
            # Denormal numbers would slow the products down.
            self._harmonics[pair] = np.where(np.abs(values) > 1e-10, values, 0.0)

    def iter_counts(self, coefficients: Floats) -> Iterator[tuple[int, Floats, Ints]]:
        """Each row, its ring counts as (index, scale), and the index of each of its points.

        The counts have padding scales at the end, and are overwritten by the next pair of rows.
        """
        arranged = coefficients[self._index]
        parts = np.array([arranged.real, arranged.imag], np.float32)
        for pair, rows, work in self._iter_pairs():
            _to_spectrum(
                parts, self._harmonics[pair], self._counting, self._orders[pair], work, rows
            )
            indices, counts = 2 * fourier.transform(rows, 1), rows.reshape(-1, rows.shape[2])
            yield self.equator + pair, counts, indices
            if pair:
                yield self.equator - pair, counts, indices + 1

    def remap(self, fill: Callable[[int, int, Floats], None]) -> Floats:
        """The coefficients of the sum over scales of each scale's map, averaged over its rings.

        ``fill(north, south, array)`` writes two rows' values into a (point, 2, scale) array.
        """
        parts = np.zeros((2, len(self._index)), np.float32)
        for pair, rows, work in self._iter_pairs():
            fill(self.equator + pair, self.equator - pair, rows)
            indices = fourier.transform(rows, -1)
            # The equator is its own mirror image, and so comes twice.
            area = self.grid.point_area_sr[self.equator + pair] * (1.0 if pair else 0.5)
            harmonics, orders = self._harmonics[pair], self._orders[pair]
            _from_spectrum(rows, indices, harmonics, self._averaging, orders, area, work, parts)
        coefficients = np.zeros(self._index.max() + 1, complex)
        coefficients[self._index[self._exists]] = (parts[0] + 1j * parts[1])[self._exists]
        return coefficients

    def _iter_pairs(self) -> Iterator[tuple[int, Floats, Floats]]:
        """For each pair of rows: its number, a buffer for it, and scratch space."""
        width = self._counting.shape[2]
        buffer = _make_aligned(self.grid.lengths.max(), 2, width)
        work = _make_aligned(3, 2 * _BLOCK * max(width, self.lmax + 1))
        for pair, length in enumerate(self.grid.lengths[self.equator :]):
            yield pair, buffer[:length], work


def _choose_lmax(spacing_deg: float) -> int:
    """An odd lmax. A coarse grid has fewer scales to average its errors over, so it gets more."""
    degrees = np.clip(256, 128 / spacing_deg, 208 / spacing_deg)
    return 2 * round(degrees / 2) - 1


def _split_by_parity(kernels: Floats) -> Floats:
    """As (parity of l, l // 2, scale), with zeros to fill the last vector of scales."""
    degrees, scales = kernels.shape
    padded = _make_aligned(2, degrees // 2, scales + -scales % LANES)
    padded[:, :, :scales] = kernels[0::2], kernels[1::2]
    return padded


def _transpose_blocks(kernels: Floats) -> Floats:
    """Each block's degrees as a flat (scale, l // 2): BLAS is twice as fast with no transposing."""
    _, degrees, width = kernels.shape
    firsts = range(0, degrees, _BLOCK // 2)
    blocks = _make_aligned(len(firsts), 2, width * degrees)
    for block, first in zip(blocks, firsts, strict=True):
        block[:, : width * (degrees - first)] = kernels[:, first:].swapaxes(1, 2).reshape(2, -1)
    return blocks


def _make_aligned(*shape: int) -> Floats:
    size = int(np.prod(shape))
    memory = np.zeros(size + LANES, np.float32)
    return memory[-memory.ctypes.data // 4 % LANES :][:size].reshape(shape)


@fast_kernel
def _to_spectrum(
    parts: Floats, harmonics: Floats, kernels: Floats, orders: int, work: Floats, rows: Floats
) -> None:
    length, _, width = rows.shape
    # In a short row, several orders share a frequency and add up.
    overlaps = 2 * orders > length
    flat = rows.reshape(-1)
    (flat if overlaps else flat[2 * width * orders : 2 * width * (length - orders + 1)]).fill(0)
    pos = 0
    for first in range(0, orders, _BLOCK):
        used, degrees = min(_BLOCK, orders - first), kernels.shape[1] - first // 2
        size = used * degrees
        terms = work[2, :size]
        for odd in range(2):
            for part in range(2):
                values, factors = (parts[part, pos : pos + size], harmonics[pos : pos + size])
                for i in range(size):
                    terms[i] = values[i] * factors[i]
                sums = work[odd, part * used * width : (part + 1) * used * width].reshape(
                    used, width
                )
                np.dot(terms.reshape(used, degrees), kernels[odd, first // 2 :], sums)
            pos += _BLOCK * degrees
        for m in range(first, first + used):
            # Terms with l + m even are the same in both rows, and the others change sign.
            same = m % 2 * work.shape[1] + (m - first) * width
            flips = (1 - m % 2) * work.shape[1] + (m - first) * width
            plus, minus = m % length * 2 * width, -m % length * 2 * width
            for s in range(0, width, LANES):
                same_re, same_im = load(work, same + s), load(work, same + s + used * width)
                flip_re, flip_im = load(work, flips + s), load(work, flips + s + used * width)
                north_re, north_im = same_re + flip_re, same_im + flip_im
                south_re, south_im = same_re - flip_re, same_im - flip_im
                _write(rows, plus + s, north_re - south_im, overlaps)
                _write(rows, plus + s + width, south_re + north_im, overlaps)
                if m:
                    _write(rows, minus + s, north_re + south_im, overlaps)
                    _write(rows, minus + s + width, south_re - north_im, overlaps)


@inlined
def _write(rows: Floats, pos: int, values: Any, adds: bool) -> None:
    store(rows, pos, values + load(rows, pos) if adds else values)


@fast_kernel
def _from_spectrum(
    rows: Floats,
    indices: Ints,
    harmonics: Floats,
    kernels: Floats,
    orders: int,
    area: float,
    work: Floats,
    parts: Floats,
) -> None:
    length, _, width = rows.shape
    half = np.float32(area / 2)
    pos = 0
    for first in range(0, orders, _BLOCK):
        used, degrees = min(_BLOCK, orders - first), kernels.shape[2] // width - first // 2
        size = used * degrees
        terms = work[2, :size]
        for m in range(first, first + used):
            same = m % 2 * work.shape[1] + (m - first) * width
            flips = (1 - m % 2) * work.shape[1] + (m - first) * width
            plus, minus = indices[m % length] * 2 * width, indices[-m % length] * 2 * width
            for s in range(0, width, LANES):
                plus_re, plus_im = load(rows, plus + s), load(rows, plus + s + width)
                minus_re, minus_im = load(rows, minus + s), load(rows, minus + s + width)
                north_re, north_im = plus_re + minus_re, plus_im - minus_im
                south_re, south_im = plus_im + minus_im, minus_re - plus_re
                store(work, same + s, north_re + south_re)
                store(work, same + s + used * width, north_im + south_im)
                store(work, flips + s, north_re - south_re)
                store(work, flips + s + used * width, north_im - south_im)
        for odd in range(2):
            kernel = kernels[first // _BLOCK, odd, : width * degrees].reshape(width, degrees)
            for part in range(2):
                spectra = work[odd, part * used * width : (part + 1) * used * width]
                np.dot(spectra.reshape(used, width), kernel, terms.reshape(used, degrees))
                values, factors = (parts[part, pos : pos + size], harmonics[pos : pos + size])
                for i in range(size):
                    values[i] += half * terms[i] * factors[i]
            pos += _BLOCK * degrees
