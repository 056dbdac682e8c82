"""What a tree's leaves store, from its nodes' sums (nodes, arms, 3) and each arm's `overall` mean."""

from collections.abc import Callable

import numpy as np

from uplift_core.forest.criteria import OUTCOME, ROWS, WEIGHT, Floats, Rule
from uplift_core.forest.growing import estimate_nodes
from uplift_core.forest.trees import Nodes

LeafValues = Callable[[Nodes, Floats, Floats, Rule], Floats]

# Every leaf holds this much of a row of every arm, at the nearest estimate above it, so no ratio is 0 / 0.
_INHERITED_WEIGHT = 0.01


def estimates(nodes: Nodes, totals: Floats, overall: Floats, rule: Rule) -> Floats:
    """Each arm's estimate, to be averaged over the trees."""
    return estimate_nodes(nodes, totals, overall, rule)


def estimates_as_ratios(nodes: Nodes, totals: Floats, overall: Floats, rule: Rule) -> Floats:
    """The numerators and then the denominators of `estimates`, for rows whose weights differ within an arm.

    A weighted mean of a few rows keeps part of the selection that the weights should undo. Divided after
    the sum over trees, it rests on many.
    """
    return np.hstack(
        [
            estimate_nodes(nodes, np.take(totals, [ROWS, ROWS, OUTCOME], axis=2), overall, rule),
            estimate_nodes(nodes, np.take(totals, [ROWS, ROWS, WEIGHT], axis=2), np.ones_like(overall), rule),
        ]
    )


def moments(nodes: Nodes, totals: Floats, overall: Floats, rule: Rule) -> Floats:
    """Each arm's weighted outcome and then its weight, per row of the leaf: the forest as a set of neighbours."""
    weight = totals[:, :, WEIGHT] + _INHERITED_WEIGHT
    outcome = weight * estimate_nodes(nodes, totals, overall, rule)
    return np.asarray(np.hstack([outcome, weight]) / weight.sum(axis=1, keepdims=True))
