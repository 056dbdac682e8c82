"""Finds a node's best split from per-arm histograms of its rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.binning import MISSING, N_BINS, Bins, Layout
from uplift_core.forest.criteria import OUTCOME, ROWS, WEIGHT, Floats, Rule, score_splits
from uplift_core.forest.jit import inlined, kernel
from uplift_core.forest.machine import LANES, add_to_cell, prefetch

# A row travels with its outcome, so that a node's records are contiguous and only the bins are gathered.
RECORD = np.dtype([("row", np.uint32), ("arm", np.uint32), ("weight", np.float32), ("outcome", np.float32)])
Records = NDArray[Any]
Ints = NDArray[np.int64]

_LOOKAHEAD = 12
_CACHE_LINE = 64
_CATEGORY_PRIOR_ROWS = 10.0


@kernel
def fill_histograms(bins: Bins, records: Records, features: Ints, histograms: Floats) -> None:
    """Sum the records into `histograms`, shaped (features, arms, N_BINS, LANES)."""
    cells = histograms.reshape(-1)
    for cell in range(len(cells)):
        cells[cell] = 0.0
    per_arm, width = N_BINS * LANES, bins.shape[1]
    per_feature = histograms.shape[1] * per_arm
    for position in range(len(records)):
        ahead = np.int64(records[np.uint64(min(position + _LOOKAHEAD, len(records) - 1))]["row"]) * width
        prefetch(bins, ahead)
        prefetch(bins, ahead + min(width - 1, _CACHE_LINE))
        prefetch(bins, ahead + width - 1)
        record = records[position]
        row, weight = record["row"], np.float64(record["weight"])
        weighted, first = weight * record["outcome"], np.int64(record["arm"]) * per_arm
        for slot in range(len(features)):
            cell = first + slot * per_feature + np.int64(bins[row, np.uint64(features[slot])]) * LANES
            add_to_cell(histograms, cell, (1.0, weight, weighted, 0.0))


@inlined
def _rows_in_bin(histogram: Floats, bin_: int) -> float:
    rows = 0.0
    for arm in range(len(histogram)):
        rows += histogram[arm, bin_, ROWS]
    return rows


@kernel
def _order_categories(histogram: Floats, estimates: Floats, favoured: int, order: Ints, keys: Floats) -> int:
    """Sort the categories present by how far the `favoured` arm outdoes the others there; return their number."""
    n_present = 0
    for bin_ in range(N_BINS):
        if _rows_in_bin(histogram, bin_) == 0:
            continue
        key, other_residual, other_weight = 0.0, 0.0, _CATEGORY_PRIOR_ROWS
        for arm in range(len(histogram)):
            weight = histogram[arm, bin_, WEIGHT]
            residual = histogram[arm, bin_, OUTCOME] - estimates[arm] * weight
            if arm == favoured:
                key = residual / (weight + _CATEGORY_PRIOR_ROWS)
            else:
                other_residual, other_weight = other_residual + residual, other_weight + weight
        key -= other_residual / other_weight
        place = n_present
        while place > 0 and keys[place - 1] > key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, bin_
        n_present += 1
    return n_present


@inlined
def _order_numbers(n_bins: int, missing_first: int, order: Ints) -> int:
    for bin_ in range(n_bins):
        order[bin_ + missing_first] = bin_
    order[0 if missing_first else n_bins] = MISSING
    return n_bins + 1


@inlined
def _accumulate(histogram: Floats, order: Ints, n_splits: int, left: Floats) -> None:
    """Candidate j sends the bins `order[: j + 1]` to the left."""
    for arm in range(len(histogram)):
        rows, weight, outcome = 0.0, 0.0, 0.0
        for split in range(n_splits):
            bin_ = np.uint64(order[split])
            rows += histogram[arm, bin_, ROWS]
            weight += histogram[arm, bin_, WEIGHT]
            outcome += histogram[arm, bin_, OUTCOME]
            left[arm, ROWS, split], left[arm, WEIGHT, split], left[arm, OUTCOME, split] = rows, weight, outcome


@kernel
def _right_bins(histogram: Floats, order: Ints, n_ordered: int, split: int, is_category: bool) -> np.uint64:
    """The set of bins that go right. A category or gap that the node never saw follows the larger child."""
    surplus = 0.0
    for place in range(n_ordered):
        surplus += _rows_in_bin(histogram, order[place]) * (1 if place > split else -1)
    right = ~np.uint64(0) if surplus > 0 else np.uint64(0)
    for place in range(n_ordered):
        bit = np.uint64(1) << np.uint64(order[place])
        if is_category or order[place] != MISSING or _rows_in_bin(histogram, MISSING) > 0:
            right = right | bit if place > split else right & ~bit
    return right


@kernel
def best_split(
    histograms: Floats,
    features: Ints,
    layout: Layout,
    totals: Floats,
    estimates: Floats,
    rule: Rule,
    favoured: int,
    scratch: tuple[Floats, Floats, Ints],
    left_totals: Floats,
) -> tuple[int, np.uint64]:
    """The best feature (-1 if no split qualifies) and its right bins; the left child's sums go to `left_totals`."""
    left, work, order = scratch
    best_gain, best_feature, right_bins = rule.min_gain, -1, np.uint64(0)
    for slot in range(len(features)):
        feature, histogram = features[slot], histograms[slot]
        is_category = layout.is_category[feature]
        has_gaps = not is_category and _rows_in_bin(histogram, MISSING) > 0
        for missing_first in range(1 + has_gaps):
            if is_category:
                n_ordered = _order_categories(histogram, estimates, favoured, order, work[0])
            else:
                n_ordered = _order_numbers(layout.n_bins[feature], missing_first, order)
            _accumulate(histogram, order, n_ordered - 1, left)
            score_splits(left, n_ordered - 1, totals, estimates, rule, work)
            chosen = -1
            for split in range(n_ordered - 1):
                if work[0, split] > best_gain:
                    best_gain, chosen = work[0, split], split
            if chosen >= 0:
                best_feature, right_bins = feature, _right_bins(histogram, order, n_ordered, chosen, is_category)
                for arm in range(len(totals)):
                    for statistic in range(3):
                        left_totals[arm, statistic] = left[arm, statistic, chosen]
    return best_feature, right_bins
