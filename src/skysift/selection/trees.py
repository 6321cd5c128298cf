"""Decision trees as plain arrays, which is how they are stored and evaluated.

A model made of arrays opens under any version of scikit-learn, and can be checked before use.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.jit import kernel
from skysift.trials.threads import map_in_threads

_BLOCK_SIZE = 16_384


@dataclass(frozen=True)
class Trees:
    """Trees whose leaf values are added up.

    A row goes to ``children[node, 1]`` where its feature is above the threshold, and otherwise,
    NaN included, to ``children[node, 0]``. A leaf has feature -1.
    """

    roots: Ints
    feature: Ints
    threshold: Floats
    children: Ints
    value: Floats
    #: Whether the sum is a log odds, to be turned into a probability.
    logistic: bool = False

    @classmethod
    def join(cls, parts: Sequence[Trees], scale: float, logistic: bool = False) -> Trees:
        offsets = np.cumsum([0] + [len(part.feature) for part in parts[:-1]]).tolist()
        return cls(
            np.concatenate([part.roots + k for part, k in zip(parts, offsets, strict=True)]),
            np.concatenate([part.feature for part in parts]),
            np.concatenate([part.threshold for part in parts]),
            np.vstack([part.children + k for part, k in zip(parts, offsets, strict=True)]),
            np.vstack([part.value for part in parts]) * np.float32(scale),
            logistic,
        )

    def is_valid(self, features: int, outputs: int) -> bool:
        """Whether every traversal stays in bounds and terminates: the kernel checks neither."""
        nodes = len(self.feature)
        layout = (
            (self.roots, np.uint32, (len(self.roots),)),
            (self.feature, np.int32, (nodes,)),
            (self.threshold, np.float32, (nodes,)),
            (self.children, np.uint32, (nodes, 2)),
            (self.value, np.float32, (nodes, outputs)),
        )
        if any(array.dtype != dtype or array.shape != shape for array, dtype, shape in layout):
            return False
        inner = np.flatnonzero(self.feature >= 0)
        return bool(
            (self.roots < nodes).all()
            and (self.feature < features).all()
            and (self.children[inner] < nodes).all()
            and (self.children[inner] > inner[:, None]).all()
            and np.isfinite(self.value).all()
        )

    def predict(self, rows: Floats, workers: int = 1, mask: Bools | None = None) -> Floats:
        """An array of outputs for each row, or for each row in ``mask``."""
        columns = np.ascontiguousarray(rows.T, np.float32)
        index = np.arange(len(rows)) if mask is None else np.flatnonzero(mask)
        sums = np.zeros((len(rows), self.value.shape[1]))
        arrays = self.roots, self.feature, self.threshold, self.children, self.value

        def add(block: Ints) -> None:
            _add_leaves(columns, block, *arrays, sums)

        blocks = np.array_split(index.astype(np.uint32), max(len(index) // _BLOCK_SIZE, workers))
        list(map_in_threads(add, blocks, workers, warm_up=lambda: add(blocks[0][:0])))
        sums = sums if mask is None else sums[index]
        return 0.5 + 0.5 * np.tanh(sums / 2) if self.logistic else sums


@kernel
def _add_leaves(
    columns: Floats,
    block: Ints,
    roots: Ints,
    feature: Ints,
    threshold: Floats,
    children: Ints,
    value: Floats,
    sums: Floats,
) -> None:
    # Each node partitions its rows to the two ends of the other buffer. No branch depends on a row,
    # so the CPU has none to mispredict.
    buffers = np.empty((2, len(block)), np.uint32)
    one = np.uint64(1)
    for root in roots:
        for index in range(len(block)):
            buffers[0, index] = block[index]
        stack = [(root, np.uint64(0), np.uint64(len(block)), 0)]
        while stack:
            node, first, end, side = stack.pop()
            column, cut = feature[node], threshold[node]
            if column < 0:
                for output in range(value.shape[1]):
                    leaf = value[node, output]
                    for k in range(first, end):
                        sums[buffers[side, k], output] += leaf
                continue
            source, target, values = buffers[side], buffers[1 - side], columns[column]
            low, high = first, end - one
            for k in range(first, end):
                row = source[k]
                above = np.uint64(values[row] > cut)
                target[low] = target[high] = row
                low += one - above
                high -= above
            if low < end:
                stack.append((children[node, 1], low, end, 1 - side))
            if low > first:
                stack.append((children[node, 0], first, low, 1 - side))
