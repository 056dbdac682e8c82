"""Grown trees as flat arrays, and the walk from a row to its leaf."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.binning import Bins
from uplift_core.forest.jit import blocks, inlined, kernel, run_all
from uplift_core.forest.sampling import Rows

# The right child follows the left one. A leaf sends no bin right and is its own left child.
NODE = np.dtype([("right_bins", "<u8"), ("feature", "<u4"), ("left", "<u4")])
Nodes = NDArray[Any]

# A block of rows stays in the cache while every tree passes over it.
ROW_BLOCK = 2048


def is_leaf(nodes: Nodes) -> NDArray[np.bool_]:
    return np.asarray(nodes["right_bins"] == 0)


@inlined
def goes_right(right_bins: np.uint64, bin_: np.uint8) -> np.uint64:
    return (right_bins >> np.uint64(bin_)) & np.uint64(1)


@kernel
def find_leaves(nodes: Nodes, bins: Bins, rows: Rows, leaves: Rows) -> None:
    """Write the leaf that each of `rows` reaches in one tree.

    A block of rows descends a level at a time. Their steps do not depend on each other, so the processor
    overlaps them, and no branch depends on the data.
    """
    walking = np.empty(ROW_BLOCK, dtype=np.uint32)
    for start in range(0, len(rows), ROW_BLOCK):
        n_walking = min(ROW_BLOCK, len(rows) - start)
        for slot in range(n_walking):
            walking[slot] = start + slot
            leaves[np.uint64(start + slot)] = 0
        while n_walking:
            n_moved = np.uint64(0)
            for slot in range(n_walking):
                place = walking[slot]
                at = leaves[place]
                node = nodes[at]
                child = node["left"] + goes_right(node["right_bins"], bins[rows[place], node["feature"]])
                leaves[place] = child
                walking[n_moved] = place
                n_moved += np.uint64(child != at)
            n_walking = int(np.int64(n_moved))


@kernel
def add_leaf_values(
    nodes: Nodes, values: NDArray[np.float32], bins: Bins, rows: Rows, sums: NDArray[np.float64]
) -> None:
    """Add to `sums[row]` the values of the leaf that each of `rows` reaches in one tree."""
    leaves = np.empty(len(rows), dtype=np.uint32)
    find_leaves(nodes, bins, rows, leaves)
    for output in range(values.shape[1]):
        for place in range(len(rows)):
            sums[rows[place], output] += values[leaves[place], output]


@kernel
def _sum_trees(
    nodes: Nodes, values: NDArray[np.float32], starts: NDArray[np.int64], bins: Bins, sums: NDArray[np.float64]
) -> None:
    rows = np.empty(len(bins), dtype=np.uint32)
    for row in range(len(bins)):
        rows[row] = row
    for tree in range(len(starts) - 1):
        first, last = starts[tree], starts[tree + 1]
        add_leaf_values(nodes[first:last], values[first:last], bins, rows, sums)


@dataclass(frozen=True)
class Trees:
    """Tree t is `nodes[starts[t] : starts[t + 1]]`, with a row of `values` per node (zero but in leaves)."""

    nodes: Nodes
    values: NDArray[np.float32]
    starts: NDArray[np.int64]

    def __post_init__(self) -> None:
        # The kernels check no index, and these arrays may come from a file.
        sizes = np.diff(self.starts)
        if self.nodes.dtype != NODE or self.values.dtype != np.float32 or self.starts.dtype != np.int64:
            raise ValueError("the trees' arrays have the wrong types")
        if (self.nodes.ndim, self.values.ndim, self.starts.ndim) != (1, 2, 1) or self.starts[0] or (sizes < 1).any():
            raise ValueError("the trees' arrays have the wrong shapes")
        if not len(self.nodes) == len(self.values) == self.starts[-1] or not np.isfinite(self.values).all():
            raise ValueError("the trees' values are incomplete")
        own, left = np.arange(len(self.nodes)) - np.repeat(self.starts[:-1], sizes), self.nodes["left"]
        if not np.where(is_leaf(self.nodes), left == own, (left > own) & (left < np.repeat(sizes, sizes) - 1)).all():
            raise ValueError("a node points outside its tree")

    @classmethod
    def join(cls, trees: Sequence[tuple[Nodes, NDArray[Any]]]) -> Self:
        nodes, values = zip(*trees, strict=True)
        starts = np.cumsum([0, *map(len, nodes)], dtype=np.int64)
        joined = cls(np.concatenate(nodes), np.concatenate(values, dtype=np.float32), starts)
        joined.values[~is_leaf(joined.nodes)] = 0  # never read, and zeros compress
        return joined

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def n_leaves(self) -> int:
        return int(is_leaf(self.nodes).sum())

    def tree(self, index: int) -> tuple[Nodes, NDArray[np.float32]]:
        span = slice(self.starts[index], self.starts[index + 1])
        return self.nodes[span], self.values[span]

    def sum(self, bins: Bins, threads: int = 1) -> NDArray[np.float64]:
        """Per row, its leaves' values summed over the trees, in their order whatever the threads."""
        if self.nodes["feature"].max() >= bins.shape[1]:
            raise ValueError("the trees split on a feature that the rows lack")
        bins, sums = np.ascontiguousarray(bins), np.zeros((len(bins), self.values.shape[1]))
        run_all(
            lambda rows: _sum_trees(self.nodes, self.values, self.starts, bins[rows], sums[rows]),
            blocks(len(bins), ROW_BLOCK),
            threads,
        )
        return sums
