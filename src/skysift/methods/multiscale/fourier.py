"""The Fourier transform along a row, for all scales at once.

A row is (point, real or imaginary, scale), so each butterfly works on whole vectors of scales.
That is three times as fast as the libraries' portable builds, which take other row lengths here.
"""

from functools import cache
from typing import Any

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel, inlined
from skysift.methods.multiscale.simd import LANES, broadcast, load, store


def transform(row: Floats, sign: int) -> Ints:
    """Compute the DFT with exp(sign 2 pi i j k / n) in place, and return each output's index."""
    radices, roots, indices = _make_plan(len(row), sign)
    if indices is not None:
        _run_butterflies(row, radices, roots, sign)
        return indices
    values = row[:, 0] + 1j * row[:, 1]
    values = np.fft.fft(values, axis=0) if sign < 0 else np.fft.ifft(values, axis=0, norm="forward")
    row[:, 0], row[:, 1] = values.real, values.imag
    return np.arange(len(row))


@cache
def _make_plan(length: int, sign: int) -> tuple[Ints, Floats, Ints | None]:
    radices, remainder = [], length
    indices, digits = np.zeros(length, np.int64), np.arange(length)
    for radix in 5, 4, 3, 2:
        while remainder % radix == 0:
            radices.append(radix)
            remainder //= radix
            indices += digits % radix * remainder
            digits //= radix
    roots = np.exp(sign * 2j * np.pi * np.arange(length) / length).astype(np.complex64)
    return np.array(radices, np.int64), roots, indices if remainder == 1 else None


@inlined
def _store_rotated(row: Floats, i: int, width: int, real: Any, imag: Any, root: complex) -> None:
    cos, sin = broadcast(root.real), broadcast(root.imag)
    store(row, i, real * cos - imag * sin)
    store(row, i + width, real * sin + imag * cos)


@fast_kernel
def _run_butterflies(row: Floats, radices: Ints, roots: Floats, sign: int) -> None:
    """Decimation in frequency, which leaves the outputs in digit-reversed order."""
    length, _, width = row.shape
    size = length
    for radix in radices:
        part, repeats = size // radix, length // size
        gap = 2 * part * width
        for block in range(0, length, size):
            for k in range(part):
                first, step = 2 * (block + k) * width, k * repeats
                if radix == 5:
                    _run_radix5(row, first, gap, width, roots, step, sign)
                elif radix == 4:
                    _run_radix4(row, first, gap, width, roots, step, sign)
                elif radix == 3:
                    _run_radix3(row, first, gap, width, roots, step, sign)
                else:
                    _run_radix2(row, first, gap, width, roots, step)
        size = part


@inlined
def _add_subtract(row: Floats, first: int, second: int, width: int) -> tuple[Any, Any, Any, Any]:
    a, b = load(row, first), load(row, first + width)
    c, d = load(row, second), load(row, second + width)
    return a + c, b + d, a - c, b - d


@inlined
def _run_radix2(row: Floats, first: int, gap: int, width: int, roots: Floats, step: int) -> None:
    root = roots[step]
    for i in range(first, first + width, LANES):
        sum_re, sum_im, diff_re, diff_im = _add_subtract(row, i, i + gap, width)
        store(row, i, sum_re)
        store(row, i + width, sum_im)
        _store_rotated(row, i + gap, width, diff_re, diff_im, root)


@inlined
def _run_radix3(
    row: Floats, first: int, gap: int, width: int, roots: Floats, step: int, sign: int
) -> None:
    w1, w2 = roots[step], roots[2 * step]
    half, sin = broadcast(0.5), broadcast(sign * np.sin(2 * np.pi / 3))
    for i in range(first, first + width, LANES):
        re, im = load(row, i), load(row, i + width)
        sum_re, sum_im, diff_re, diff_im = _add_subtract(row, i + gap, i + 2 * gap, width)
        store(row, i, re + sum_re)
        store(row, i + width, im + sum_im)
        re, im = re - half * sum_re, im - half * sum_im
        _store_rotated(row, i + gap, width, re - sin * diff_im, im + sin * diff_re, w1)
        _store_rotated(row, i + 2 * gap, width, re + sin * diff_im, im - sin * diff_re, w2)


@inlined
def _run_radix4(
    row: Floats, first: int, gap: int, width: int, roots: Floats, step: int, sign: int
) -> None:
    w1, w2, w3, sin = roots[step], roots[2 * step], roots[3 * step], broadcast(sign)
    for i in range(first, first + width, LANES):
        a_re, a_im, b_re, b_im = _add_subtract(row, i, i + 2 * gap, width)
        c_re, c_im, d_re, d_im = _add_subtract(row, i + gap, i + 3 * gap, width)
        store(row, i, a_re + c_re)
        store(row, i + width, a_im + c_im)
        _store_rotated(row, i + gap, width, b_re - sin * d_im, b_im + sin * d_re, w1)
        _store_rotated(row, i + 2 * gap, width, a_re - c_re, a_im - c_im, w2)
        _store_rotated(row, i + 3 * gap, width, b_re + sin * d_im, b_im - sin * d_re, w3)


@inlined
def _run_radix5(
    row: Floats, first: int, gap: int, width: int, roots: Floats, step: int, sign: int
) -> None:
    w1, w2, w3, w4 = roots[step], roots[2 * step], roots[3 * step], roots[4 * step]
    cos1, sin1 = broadcast(np.cos(2 * np.pi / 5)), broadcast(sign * np.sin(2 * np.pi / 5))
    cos2, sin2 = broadcast(np.cos(4 * np.pi / 5)), broadcast(sign * np.sin(4 * np.pi / 5))
    for i in range(first, first + width, LANES):
        re, im = load(row, i), load(row, i + width)
        a_re, a_im, b_re, b_im = _add_subtract(row, i + gap, i + 4 * gap, width)
        c_re, c_im, d_re, d_im = _add_subtract(row, i + 2 * gap, i + 3 * gap, width)
        store(row, i, re + a_re + c_re)
        store(row, i + width, im + a_im + c_im)
        even_re, even_im = re + cos1 * a_re + cos2 * c_re, im + cos1 * a_im + cos2 * c_im
        odd_re, odd_im = sin1 * b_re + sin2 * d_re, sin1 * b_im + sin2 * d_im
        _store_rotated(row, i + gap, width, even_re - odd_im, even_im + odd_re, w1)
        _store_rotated(row, i + 4 * gap, width, even_re + odd_im, even_im - odd_re, w4)
        even_re, even_im = re + cos2 * a_re + cos1 * c_re, im + cos2 * a_im + cos1 * c_im
        odd_re, odd_im = sin2 * b_re - sin1 * d_re, sin2 * b_im - sin1 * d_im
        _store_rotated(row, i + 2 * gap, width, even_re - odd_im, even_im + odd_re, w2)
        _store_rotated(row, i + 3 * gap, width, even_re + odd_im, even_im - odd_re, w3)
