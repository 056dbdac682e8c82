"""The forest's definitions, spelled out slowly. Nothing here is shared with the kernels."""

from itertools import combinations

import numpy as np

from uplift_core.forest.criteria import ARM_SPREAD, BEST_ARM, INTERACTION

MISSING = 63


def estimates(arm, weight, y, parent, rule):
    found = list(parent)
    for k in range(len(parent)):
        own = arm == k
        if own.sum() >= rule.min_arm:
            mean = np.average(y[own], weights=weight[own])
            found[k] = (own.sum() * mean + rule.shrinkage * parent[k]) / (own.sum() + rule.shrinkage)
    return np.array(found)


def gain(arm, weight, y, right, node, rule):
    if min(right.sum(), (~right).sum()) < max(rule.min_leaf, rule.min_child_share * len(y)):
        return -np.inf
    sides = (right, ~right)
    if rule.criterion in (BEST_ARM, ARM_SPREAD):

        def score(means):
            return max(means) if rule.criterion == BEST_ARM else sum((a - b) ** 2 for a, b in combinations(means, 2))

        children = sum(s.mean() * score(estimates(arm[s], weight[s], y[s], node, rule)) for s in sides)
        return children - score(node)
    if rule.criterion == INTERACTION:
        arms = np.unique(arm)
        weights = np.array([weight[arm == k].sum() for k in arms])
        residual = y - np.array([np.average(y[arm == k], weights=weight[arm == k]) for k in arm])
        total = 0.0
        for side in sides:
            shifts = np.array([(weight * residual)[side & (arm == k)].sum() for k in arms]) / weights / side.mean()
            total += side.mean() * np.average((shifts - np.average(shifts, weights=weights)) ** 2, weights=weights)
        return total

    def squared_error(rows):
        return (weight[rows] * (y[rows] - np.average(y[rows], weights=weight[rows])) ** 2).sum()

    return (squared_error(right | ~right) - sum(map(squared_error, sides))) / weight.sum()


def threshold_splits(column):
    """Every way to cut at a threshold, with the missing values on either side."""
    missing = column == MISSING
    for threshold in np.unique(column[~missing]):
        yield column > threshold
        yield (column > threshold) & ~missing


def goes_right(node, column):
    return np.array([int(node["right_bins"]) >> int(bin_) & 1 for bin_ in column], dtype=bool)


def leaf_of(nodes, row):
    at = 0
    while nodes[at]["left"] != at:
        at = nodes[at]["left"] + goes_right(nodes[at], [row[nodes[at]["feature"]]])[0]
    return at
