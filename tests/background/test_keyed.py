import numpy as np
import pytest
from scipy.stats import chisquare, kstest

from skysift.background.keyed import derive_subkeys, draw_uniforms, permute_in_blocks


def make_keys(count):
    return derive_subkeys(np.uint64(7), np.arange(count))


def permute(trial_keys, indices, *block_sizes):
    edges = np.cumsum([0, *block_sizes])
    return permute_in_blocks(trial_keys, indices, edges.searchsorted(indices, "right") - 1, edges)


@pytest.mark.parametrize("size", [1, 2, 17, 256, 257, 13_283])
def test_a_permutation_is_whole_and_any_part_of_it_agrees(size):
    full = permute(make_keys(3), np.arange(size), size)
    assert (np.sort(full) == np.arange(size)).all()
    subset = np.arange(size)[::-3].copy()
    assert (permute(make_keys(3)[1:], subset, size) == full[1:, subset]).all()


def test_every_order_of_a_few_events_is_equally_likely():
    orders = permute(make_keys(24_000), np.arange(5), 5) @ 5 ** np.arange(5)
    counts = np.unique(orders, return_counts=True)[1]
    assert len(counts) == 120
    assert chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("size", [100, 256])
@pytest.mark.parametrize("other", [1, 10, 16, 17])
def test_pairs_land_independently(size, other):
    first, second = permute(make_keys(1_000_000), np.array([0, other]), size).T
    counts = np.bincount(first * size + second, minlength=size**2).reshape(size, size)
    assert chisquare(counts[~np.eye(size, dtype=bool)]).pvalue > 1e-3


def test_blocks_are_permuted_separately_and_independently():
    images = permute(make_keys(100_000), np.arange(203), 100, 100, 3)
    for start, stop in (0, 100), (100, 200), (200, 203):
        assert (np.sort(images[:, start:stop]) == np.arange(start, stop)).all()
    assert chisquare(np.bincount(images[:, 0] * 100 + images[:, 100] - 100)).pvalue > 1e-3


def test_uniforms_are_uniform_and_uncorrelated():
    values = draw_uniforms(make_keys(300), np.arange(300)[None])
    assert kstest(values.ravel(), "uniform").pvalue > 1e-3
    for shifted in np.roll(values, 1, 0), np.roll(values, 1, 1), np.roll(values, (1, -1), (0, 1)):
        assert abs(np.corrcoef(values.ravel(), shifted.ravel())[0, 1]) < 0.015
