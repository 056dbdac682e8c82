"""Grows one tree, depth first, and estimates every arm in every node."""

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.binning import N_BINS, Bins, Layout
from uplift_core.forest.criteria import OUTCOME, ROWS, WEIGHT, Floats, Rule, arm_estimate
from uplift_core.forest.jit import inlined, kernel
from uplift_core.forest.machine import LANES, prefetch
from uplift_core.forest.sampling import Rows, scramble
from uplift_core.forest.splitting import RECORD, Ints, Records, best_split, fill_histograms
from uplift_core.forest.trees import NODE, Nodes, find_leaves, goes_right

_LOOKAHEAD = 32
_PERSISTENT_LEAVES = 4


@inlined
def _add_record(totals: Floats, node: int, record: Records) -> None:
    arm, weight = record["arm"], np.float64(record["weight"])
    totals[node, arm, ROWS] += 1
    totals[node, arm, WEIGHT] += weight
    totals[node, arm, OUTCOME] += weight * record["outcome"]


@inlined
def _estimate_arms(totals: Floats, parent: Floats, rule: Rule, estimates: Floats) -> None:
    for arm in range(len(totals)):
        estimates[arm] = arm_estimate(totals[arm, ROWS], totals[arm, WEIGHT], totals[arm, OUTCOME], parent[arm], rule)


@inlined
def _estimate_root(totals: Floats, overall: Floats, estimates: Floats) -> None:
    for arm in range(len(totals)):
        estimates[arm] = totals[arm, OUTCOME] / totals[arm, WEIGHT] if totals[arm, ROWS] else overall[arm]


@inlined
def _draw_features(pool: Ints, start: int, stop: int, seed: np.uint64) -> Ints:
    """Shuffle features from `pool[start:]` into `pool[start:stop]`."""
    for slot in range(start, stop):
        pick = slot + np.int64(scramble(seed, np.uint64(slot)) % np.uint64(len(pool) - slot))
        pool[slot], pool[pick] = pool[pick], pool[slot]
    return pool[start:stop]


@kernel
def _is_constant(records: Records) -> bool:
    position = 1
    while position < len(records) and records[position]["outcome"] == records[0]["outcome"]:
        position += 1
    return position >= len(records)


@kernel
def _partition(bins: Bins, records: Records, feature: int, right_bins: np.uint64, n_left: int, out: Records) -> None:
    """Copy the records to `out`, the left child's first. Rows stay ascending, which the cache likes."""
    next_left, next_right, column = np.uint64(0), np.uint64(n_left), np.uint64(feature)
    for position in range(len(records)):
        ahead = records[np.uint64(min(position + _LOOKAHEAD, len(records) - 1))]["row"]
        prefetch(bins, np.int64(ahead) * bins.shape[1] + feature)
        right = goes_right(right_bins, bins[records[position]["row"], column])
        out[next_left + (next_right - next_left) * right] = records[position]
        next_right += right
        next_left += np.uint64(1) - right


@kernel
def grow_tree(
    bins: Bins, layout: Layout, records: Records, rows: Rows, pool: Ints, overall: Floats, rule: Rule, seed: np.uint64
) -> tuple[Nodes, Floats]:
    """Split `rows` on features drawn from `pool`; return the nodes and their sums, shaped (nodes, arms, 3).

    `overall` holds each arm's mean over all rows, for an arm that this tree did not draw.
    """
    n_arms, n_tried = len(overall), min(rule.max_features, len(pool))
    capacity = 2 * min(len(rows) // rule.min_leaf, 1 << min(rule.max_depth, 40)) + 3
    nodes = np.empty(capacity, dtype=NODE)
    totals, estimates = np.zeros((capacity, n_arms, 3)), np.zeros((capacity, n_arms))
    histograms = np.empty((n_tried, n_arms, N_BINS, LANES))
    scratch = np.empty((n_arms, 3, N_BINS)), np.empty((6, N_BINS)), np.empty(N_BINS, dtype=np.int64)
    pool = pool.copy()

    # A level's records are in one buffer and its children's in the other.
    buffers = np.empty((2, len(rows)), dtype=RECORD)
    for position in range(len(rows)):
        buffers[0, position] = records[rows[position]]
        _add_record(totals, 0, buffers[0, position])
    _estimate_root(totals[0], overall, estimates[0])

    pending = [(0, 0, len(rows), 0)]
    n_nodes = 1
    while pending:
        node, start, stop, depth = pending.pop()
        nodes[node]["right_bins"], nodes[node]["feature"], nodes[node]["left"] = 0, 0, node
        own = buffers[depth & 1, start:stop]
        if len(own) < 2 * rule.min_leaf or depth >= rule.max_depth or _is_constant(own):
            continue

        left, right, feature, right_bins = n_nodes, n_nodes + 1, -1, np.uint64(0)
        favoured = int(np.int64(scramble(seed, np.uint64(node)) % np.uint64(n_arms)))
        # A large node does not become a leaf just because the features that it drew first are useless there.
        for first in range(
            0, len(pool) if len(own) >= _PERSISTENT_LEAVES * rule.min_leaf else n_tried, max(n_tried, 1)
        ):
            tried = _draw_features(pool, first, min(first + n_tried, len(pool)), scramble(~seed, np.uint64(node)))
            fill_histograms(bins, own, tried, histograms)
            feature, right_bins = best_split(
                histograms, tried, layout, totals[node], estimates[node], rule, favoured, scratch, totals[left]
            )
            if feature >= 0:
                break
        if feature < 0:
            continue

        nodes[node]["right_bins"], nodes[node]["feature"], nodes[node]["left"] = right_bins, feature, left
        n_nodes += 2
        n_left = 0
        for arm in range(n_arms):
            n_left += int(totals[left, arm, ROWS])
            for statistic in range(3):
                rest = totals[node, arm, statistic] - totals[left, arm, statistic]
                totals[right, arm, statistic] = rest if totals[node, arm, ROWS] > totals[left, arm, ROWS] else 0.0
        for child in (left, right):
            _estimate_arms(totals[child], estimates[node], rule, estimates[child])
        if max(n_left, len(own) - n_left) >= 2 * rule.min_leaf and depth + 1 < rule.max_depth:
            _partition(bins, own, feature, right_bins, n_left, buffers[(depth + 1) & 1, start:stop])
        pending.append((right, start + n_left, stop, depth + 1))
        pending.append((left, start, start + n_left, depth + 1))
    return nodes[:n_nodes].copy(), totals[:n_nodes]


@kernel
def refill(nodes: Nodes, bins: Bins, records: Records, rows: Rows, n_arms: int) -> Floats:
    """Every node's sums over `rows`, which had no say in the splits."""
    totals = np.zeros((len(nodes), n_arms, 3))
    leaves = np.empty(len(rows), dtype=np.uint32)
    find_leaves(nodes, bins, rows, leaves)
    for place in range(len(rows)):
        _add_record(totals, leaves[place], records[rows[place]])
    for node in range(len(nodes) - 1, -1, -1):
        left = np.int64(nodes[node]["left"])
        if left != node:
            for arm in range(n_arms):
                for statistic in range(3):
                    totals[node, arm, statistic] = totals[left, arm, statistic] + totals[left + 1, arm, statistic]
    return totals


@kernel
def estimate_nodes(nodes: Nodes, totals: Floats, overall: Floats, rule: Rule) -> NDArray[np.float64]:
    """Every node's estimate of every arm, top down, so that a thin arm can lean on the parent."""
    estimates = np.zeros((len(nodes), len(overall)))
    _estimate_root(totals[0], overall, estimates[0])
    for node in range(len(nodes)):
        left = np.int64(nodes[node]["left"])
        if left != node:
            for child in (left, left + 1):
                _estimate_arms(totals[child], estimates[node], rule, estimates[child])
    return estimates
