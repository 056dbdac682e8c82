"""What makes a split good. Each criterion reads three sums per arm: rows, weight and weighted outcome."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.jit import inlined, kernel

Floats = NDArray[np.float64]

ROWS, WEIGHT, OUTCOME = 0, 1, 2

BEST_ARM = 0  # CTS: the value of the best arm
ARM_SPREAD = 1  # MTRUF: the squared differences between all pairs of arms
INTERACTION = 2  # causal forest: how differently the arms' means move across the split
VARIANCE = 3  # regression forest: the fall in squared error

# Outcomes have unit variance while a tree grows, so a gain this small is rounding error.
TOLERANCE = 1e-9


class Rule(NamedTuple):
    """How one tree grows."""

    criterion: int
    max_features: int
    min_leaf: int
    max_depth: int
    min_child_share: float = 0.0
    min_arm: int = 1  # with fewer rows of an arm, a node keeps its parent's estimate
    shrinkage: float = 0.0  # the parent's estimate counts as so many rows
    min_gain: float = TOLERANCE


@inlined
def arm_estimate(rows: float, weight: float, outcome: float, parent: float, rule: Rule) -> float:
    shrunk = (rows * outcome + rule.shrinkage * parent * weight) / ((rows + rule.shrinkage) * weight)
    return shrunk if rows >= rule.min_arm else parent


@kernel
def score_splits(left: Floats, n_splits: int, totals: Floats, estimates: Floats, rule: Rule, work: Floats) -> None:
    """Write the gain of each candidate split to `work[0]`, or minus infinity where a child is too small.

    `left` is (arms, 3, candidates); `totals` (arms, 3) and `estimates` (arms) describe the node. Candidates are
    the inner loop throughout, which lets the compiler score several at once.
    """
    n_arms = len(totals)
    gain, left_rows, left_a, left_b, right_a, right_b = 0, 1, 2, 3, 4, 5  # rows of `work`
    start = -np.inf if rule.criterion == BEST_ARM else 0.0
    for split in range(n_splits):
        work[left_rows, split] = work[left_b, split] = work[right_b, split] = 0.0
        work[left_a, split] = work[right_a, split] = start
    n_rows, node_weight, best, summed, squared = 0.0, 0.0, -np.inf, 0.0, 0.0

    for arm in range(n_arms):
        rows, weight, outcome = totals[arm, ROWS], totals[arm, WEIGHT], totals[arm, OUTCOME]
        parent = estimates[arm]
        n_rows, node_weight = n_rows + rows, node_weight + weight
        best, summed, squared = max(best, parent), summed + parent, squared + parent * parent
        for split in range(n_splits):
            work[left_rows, split] += left[arm, ROWS, split]
        if rule.criterion in (BEST_ARM, ARM_SPREAD):
            for split in range(n_splits):
                n, w, s = left[arm, ROWS, split], left[arm, WEIGHT, split], left[arm, OUTCOME, split]
                on_left = arm_estimate(n, w, s, parent, rule)
                on_right = arm_estimate(rows - n, weight - w, outcome - s, parent, rule)
                if rule.criterion == BEST_ARM:
                    work[left_a, split] = max(work[left_a, split], on_left)
                    work[right_a, split] = max(work[right_a, split], on_right)
                else:
                    work[left_a, split] += on_left
                    work[left_b, split] += on_left * on_left
                    work[right_a, split] += on_right
                    work[right_b, split] += on_right * on_right
        elif rows > 0:
            mean, per_weight = outcome / weight, 1 / weight
            for split in range(n_splits):
                residual = left[arm, OUTCOME, split] - mean * left[arm, WEIGHT, split]
                work[left_a, split] += residual
                work[left_b, split] += residual * residual * per_weight
                work[right_b, split] += left[arm, WEIGHT, split]

    smallest = max(float(rule.min_leaf), rule.min_child_share * n_rows)
    for split in range(n_splits):
        share = work[left_rows, split] / n_rows
        a, b = work[left_a, split], work[left_b, split]
        if rule.criterion == BEST_ARM:
            found = share * a + (1 - share) * work[right_a, split] - best
        elif rule.criterion == ARM_SPREAD:
            # The sum over pairs of (m_j - m_k)^2 is K * sum(m^2) - sum(m)^2.
            on_right = n_arms * work[right_b, split] - work[right_a, split] ** 2
            found = share * (n_arms * b - a * a) + (1 - share) * on_right - (n_arms * squared - summed * summed)
        elif rule.criterion == INTERACTION:
            found = (b - a * a / node_weight) / (node_weight * share * (1 - share))
        else:
            found = a * a / (work[right_b, split] * (node_weight - work[right_b, split]))
        allowed = (work[left_rows, split] >= smallest) & (n_rows - work[left_rows, split] >= smallest)
        # Among equal gains, the most even split wins.
        work[gain, split] = found + TOLERANCE * share * (1 - share) if allowed else -np.inf
