"""Counter-based randomness: each value is a function of a key, a trial and an event.

So any event of any trial can be drawn alone, in any order, on any worker.
"""

import numpy as np
from numpy import uint32, uint64

from skysift.arrays import Floats, Ints
from skysift.jit import inlined, kernel

_GOLDEN = uint64(0x9E3779B97F4A7C15)
_FEISTEL_ROUNDS = 10
# A Feistel network on a tiny domain is visibly not uniform, so small ones are walked in a larger.
_MIN_SIDE = 10


@inlined
def _generate_splitmix64(state: uint64, counter: int) -> uint64:
    """Output number ``counter`` of the SplitMix64 generator that starts at ``state``."""
    x = state + (uint64(counter) + uint64(1)) * _GOLDEN
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@kernel
def derive_subkeys(key: uint64, numbers: Ints) -> Ints:
    keys = np.empty(len(numbers), uint64)
    for i in range(len(numbers)):
        keys[i] = _generate_splitmix64(key, numbers[i])
    return keys


@inlined
def draw_uniform(key: uint64, counter: int) -> float:
    return np.int64(_generate_splitmix64(key, counter) >> uint64(11)) * 2.0**-53


@kernel
def draw_uniforms(keys: Ints, counters: Ints) -> Floats:
    """Numbers in [0, 1): a row for each key, from its row of counters or from the only one."""
    values = np.empty((len(keys), counters.shape[1]))
    for i in range(len(keys)):
        row = counters[i if len(counters) > 1 else 0]
        for j in range(len(row)):
            values[i, j] = draw_uniform(keys[i], row[j])
    return values


@inlined
def _apply_feistel_round(changed: uint32, other: uint32, key: uint32, side: uint32) -> uint32:
    """Add a keyed hash of one half to the other half, modulo the side."""
    x = uint32(uint32(other ^ key) * uint32(0x9E3779B1))
    x = uint32(uint32(x ^ uint32(x >> uint32(15))) * uint32(0x7FEB352D))
    x = uint32(uint32(x ^ uint32(x >> uint32(15))) * uint32(0x846CA68B))
    total = uint32(changed + uint32((uint64(x) * uint64(side)) >> uint64(32)))
    return min(total, uint32(total - side))


@kernel
def permute_in_blocks(keys: Ints, indices: Ints, block_indices: Ints, block_edges: Ints) -> Ints:
    """For each key, the images of ``indices`` under a random permutation of every block.

    Block k is ``range(block_edges[k], block_edges[k + 1])``, and ``block_indices`` has the block
    of each index. A block's permutation is a Feistel network on a square of at least its size. An
    image outside the block is permuted again (cycle walking).
    """
    count = len(indices)
    images = np.empty((len(keys), count), np.int64)
    block_sizes = block_edges[1:] - block_edges[:-1]
    block_sides = np.maximum(_MIN_SIDE, np.ceil(np.sqrt(block_sizes))).astype(uint32)
    block_salts = derive_subkeys(_GOLDEN, np.arange(len(block_sizes))).astype(uint32)
    first_high, first_low = np.empty(count, uint32), np.empty(count, uint32)
    for j in range(count):
        block = block_indices[j]
        offset = uint32(indices[j] - block_edges[block])
        first_high[j], first_low[j] = offset // block_sides[block], offset % block_sides[block]
    first_side, first_salt = block_sides[block_indices], block_salts[block_indices]
    high, low, column = np.empty(count, uint32), np.empty(count, uint32), np.empty(count, np.int64)
    side, salt = np.empty(count, uint32), np.empty(count, uint32)
    for i in range(len(keys)):
        for j in range(count):
            high[j], low[j], column[j] = first_high[j], first_low[j], j
        for j in range(count):
            side[j], salt[j] = first_side[j], first_salt[j]
        pending_count = count
        while pending_count:
            for double_round in range(_FEISTEL_ROUNDS // 2):
                both_keys = _generate_splitmix64(keys[i], double_round)
                high_key, low_key = uint32(both_keys >> uint64(32)), uint32(both_keys)
                for j in range(pending_count):
                    high[j] = _apply_feistel_round(
                        high[j], low[j], uint32(high_key ^ salt[j]), side[j]
                    )
                    low[j] = _apply_feistel_round(
                        low[j], high[j], uint32(low_key ^ salt[j]), side[j]
                    )
            outside_count = 0
            for j in range(pending_count):
                block = block_indices[column[j]]
                offset = np.int64(high[j]) * side[j] + low[j]
                images[i, column[j]] = block_edges[block] + offset
                if offset >= block_sizes[block]:
                    k = outside_count
                    high[k], low[k], column[k] = high[j], low[j], column[j]
                    side[k], salt[k] = side[j], salt[j]
                    outside_count += 1
            pending_count = outside_count
    return images
