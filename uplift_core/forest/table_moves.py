"""Gibbs moves on decision tables: redraw one question given all the others, and then the table's values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.binning import MISSING, N_BINS, Bins
from uplift_core.forest.criteria import Floats
from uplift_core.forest.jit import kernel
from uplift_core.forest.splitting import Ints
from uplift_core.forest.table_evidence import (
    PRECISION,
    PULL,
    curve_evidence,
    draw_scale,
    gumbel,
    split_evidence,
    sum_by_bin,
)
from uplift_core.forest.table_prior import N_CURVES, Questions
from uplift_core.forest.tables import N_CELLS, N_SPLITS, UNUSED, Singles, locate
from uplift_core.forest.trees import goes_right

CURVE_SLOT = N_SPLITS
_SPLIT_ODDS = 0.5  # against a curve
# The Gaussian likelihood holds only near the current scores, so values grow by at most this much a move.
_LARGEST_STEP = 0.5


class Rows(NamedTuple):
    columns: Bins  # (features, rows)
    arm: Bins
    regressors: Singles  # (regressors, rows), under the arm received; the first is one
    precision: Singles
    residual: Singles


class State(NamedTuple):
    """One entry per table. Its `kind` is the regressor that it multiplies, or past those: a value for each arm."""

    kind: Ints
    features: NDArray[np.int32]
    right_bins: NDArray[np.uint64]
    curve: NDArray[np.int32]
    values: Singles  # (tables, arms, cells) as drawn; a table with a regressor uses the first arm's
    means: Singles  # of the distributions that they were drawn from
    scale: Floats
    evidence: Floats


class Scratch(NamedTuple):
    cells: Bins
    factor: Singles
    group: NDArray[np.int32]
    stats: Singles
    histograms: Floats


@kernel
def shift_residuals(rows: Rows, curves: Singles, state: State, table: int, sign: float, scratch: Scratch) -> None:
    """Add the table's contribution times `sign`, leaving each row's cell and factor in `scratch`."""
    cells, factor, residual, arm = scratch.cells, scratch.factor, rows.residual, rows.arm
    per_arm, feature = state.kind[table] == len(rows.regressors), state.features[table, CURVE_SLOT]
    locate(rows.columns, state.features[table], state.right_bins[table], cells)
    regressor, values, step = (
        rows.regressors[0 if per_arm else state.kind[table]],
        state.values[table],
        np.float32(sign),
    )
    if feature == UNUSED:
        for row in range(len(cells)):
            factor[row] = regressor[row]
    else:
        curve, column = curves[state.curve[table]], rows.columns[feature]
        for row in range(len(cells)):
            factor[row] = regressor[row] * curve[column[row]]
    for row in range(len(cells)):
        residual[row] += step * factor[row] * values[arm[row] * np.uint8(per_arm), cells[row]]


@kernel
def _histograms(
    rows: Rows, factor: Singles, group_of_cell: Ints, per_arm: bool, n_groups: int, tried: Ints, scratch: Scratch
) -> Floats:
    cells, group, stats, arm = scratch.cells, scratch.group, scratch.stats, rows.arm
    precision, residual = rows.precision, rows.residual
    for row in range(len(cells)):
        group[row] = group_of_cell[cells[row]] + arm[row] * per_arm
    for row in range(len(cells)):
        weight = precision[row] * factor[row]
        stats[PRECISION, row], stats[PULL, row] = weight * factor[row], weight * residual[row]
    return sum_by_bin(rows.columns, tried, group, stats, n_groups, scratch.histograms)


@kernel
def _draw_curve(
    histograms: Floats, questions: Questions, tried: Ints, log_odds: Floats, prior: float, rng: np.random.Generator
) -> tuple[float, int, int]:
    """The winning draw, its place in `tried` and its curve."""
    best, place, chosen = -np.inf, 0, 0
    for candidate in range(len(tried)):
        for shape in range(N_CURVES):
            chance = questions.curve_chance[tried[candidate], shape]
            if chance > 0:
                curve = tried[candidate] * N_CURVES + shape
                evidence = curve_evidence(histograms[candidate], questions.curves[curve], prior)
                drawn = evidence + log_odds[candidate] + np.log(chance) + gumbel(rng)
                if drawn > best:
                    best, place, chosen = drawn, candidate, curve
    return best, place, chosen


@kernel
def _draw_split(
    histograms: Floats, questions: Questions, tried: Ints, log_odds: Floats, prior: float, rng: np.random.Generator
) -> tuple[float, int, np.uint64]:
    """The winning draw, its place in `tried` and the bins that go right."""
    best, place = -np.inf, 0
    right_bins, work, gap = np.uint64(0), np.empty((4, N_BINS)), np.uint64(1) << np.uint64(MISSING)
    for candidate in range(len(tried)):
        feature = tried[candidate]
        is_category, has_gaps = questions.is_category[feature], questions.has_gaps[feature]
        for gaps_left in range(1 + (has_gaps and not is_category)):
            split_evidence(histograms[candidate], is_category, gaps_left == 1, prior, work)
            for bin_ in range(N_BINS):
                chance = questions.split_chance[feature, gaps_left, bin_]
                if chance == 0:
                    continue
                drawn = work[0, bin_] + log_odds[candidate] + np.log(_SPLIT_ODDS * chance) + gumbel(rng)
                if drawn > best:
                    best, place, right_bins = drawn, candidate, np.uint64(1) << np.uint64(bin_)
                    if not is_category:
                        gaps_right = gaps_left == 0 if has_gaps else 2 * bin_ < questions.n_bins[feature]
                        above = ~(right_bins + (right_bins - np.uint64(1)))
                        right_bins = above if gaps_right else above & ~gap
    return best, place, right_bins


@kernel
def _draw_values(cells: Floats, scale: float, values: Singles, means: Singles, rng: np.random.Generator) -> None:
    limit = 0.0
    for cell in range(len(cells)):
        limit = max(limit, abs(values[cell]) + _LARGEST_STEP)
    for cell in range(len(cells)):
        precision = cells[cell, PRECISION] + 1 / scale**2
        means[cell] = min(max(cells[cell, PULL] / precision, -limit), limit)
        values[cell] = means[cell] + (cells[cell, PRECISION] > 0) * rng.standard_normal() / np.sqrt(precision)


@kernel
def move_table(
    rows: Rows,
    questions: Questions,
    state: State,
    table: int,
    slot: int,
    tried: Ints,
    log_odds: Floats,
    rng: np.random.Generator,
    scratch: Scratch,
) -> None:
    """Redraw the question in `slot` among the features `tried`, whose prior log odds are given.

    A curve and a split compete wherever the table has room for either, so that a step can replace a slope.
    """
    shift_residuals(rows, questions.curves, state, table, 1.0, scratch)
    per_arm, features = state.kind[table] == len(rows.regressors), state.features[table]
    features[slot] = UNUSED
    n_arms, others, free, has_curve = state.values.shape[1] if per_arm else 1, 0, UNUSED, features[CURVE_SLOT] != UNUSED
    for split in range(N_SPLITS):
        if features[split] == UNUSED:
            free, state.right_bins[table, split] = split, 0
        else:
            others |= 1 << split
    # Rows are grouped by their answers to the other splits, and by arm.
    group_of_cell, n_groups = np.empty(N_CELLS, dtype=np.int64), 0
    for cell in range(N_CELLS):
        group_of_cell[cell] = n_groups if cell & others == cell else group_of_cell[cell & others]
        n_groups += n_arms * (cell & others == cell)
    factor = rows.regressors[0 if per_arm else state.kind[table]] if slot == CURVE_SLOT else scratch.factor
    histograms = _histograms(rows, factor, group_of_cell, per_arm, n_groups, tried, scratch)

    # A table that asks nothing is switched off, so there the evidence to beat is that of no table.
    is_on, prior, heights = others != 0 or has_curve, 1 / state.scale[table] ** 2, np.ones(N_BINS, np.float32)
    best, place, right_bins = gumbel(rng) + is_on * curve_evidence(histograms[0], heights, prior), 0, np.uint64(0)
    asked = UNUSED
    if free != UNUSED:
        drawn, at, drawn_bins = _draw_split(histograms, questions, tried, log_odds, prior, rng)
        if drawn > best:
            best, place, asked, right_bins = drawn, at, free, drawn_bins
    if not has_curve:
        drawn, at, curve = _draw_curve(histograms, questions, tried, log_odds, prior, rng)
        if drawn > best:
            place, asked, right_bins, heights = at, CURVE_SLOT, np.uint64(0), questions.curves[curve]
            state.curve[table] = curve
    if asked != UNUSED:
        features[asked] = tried[place]
    if free != UNUSED:
        state.right_bins[table, free] = right_bins

    cells, histogram = np.zeros((n_arms * N_CELLS, 2)), histograms[place]
    for cell in range(N_CELLS if is_on or asked != UNUSED else 0):
        for arm in range(n_arms * (cell & others == cell)):
            for bin_ in range(N_BINS):
                into = arm * N_CELLS + (cell | np.int64(goes_right(right_bins, np.uint8(bin_))) << max(free, 0))
                cells[into, PRECISION] += histogram[group_of_cell[cell] + arm, bin_, PRECISION] * heights[bin_] ** 2
                cells[into, PULL] += histogram[group_of_cell[cell] + arm, bin_, PULL] * heights[bin_]
    state.scale[table], state.evidence[table], _ = draw_scale(cells, rng)
    _draw_values(cells, state.scale[table], state.values[table].reshape(-1), state.means[table].reshape(-1), rng)
    shift_residuals(rows, questions.curves, state, table, -1.0, scratch)


@kernel
def move_levels(
    rows: Rows, feature: int, kind: int, odds: float, values: Singles, means: Singles, rng: np.random.Generator
) -> None:
    """Redraw an effect for every category of one feature; `odds` are those of there being any. Flat (arms, bins)."""
    per_arm = kind == len(rows.regressors)
    column, regressor, arm = rows.columns[feature], rows.regressors[0 if per_arm else kind], rows.arm
    cells, precision, residual = np.zeros((len(values), 2)), rows.precision, rows.residual
    for row in range(len(column)):
        cell = np.uint64(arm[row] * per_arm * N_BINS + column[row])
        residual[row] += regressor[row] * values[cell]
        cells[cell, PRECISION] += precision[row] * regressor[row] * regressor[row]
        cells[cell, PULL] += precision[row] * regressor[row] * residual[row]
    scale, _, evidence = draw_scale(cells, rng)
    _draw_values(cells, scale if evidence + np.log(odds) + gumbel(rng) > gumbel(rng) else 1e-9, values, means, rng)
    for row in range(len(column)):
        residual[row] -= regressor[row] * values[np.uint64(arm[row] * per_arm * N_BINS + column[row])]


@kernel
def normal_equations(rows: Rows, n_arms: int) -> Floats:
    """X'HX with X'Hr as its last column, where X is the regressors and then an indicator for each arm."""
    n_regressors, regressors = len(rows.regressors), rows.regressors
    sums = np.zeros((n_arms, n_regressors, n_regressors + 1))
    for row in range(len(rows.arm)):
        own = rows.arm[row]
        for one in range(n_regressors):
            weighted = np.float64(rows.precision[row]) * regressors[one, row]
            for other in range(one, n_regressors):
                sums[own, one, other] += weighted * regressors[other, row]
            sums[own, one, n_regressors] += weighted * rows.residual[row]
    system = np.zeros((n_regressors + n_arms, n_regressors + n_arms + 1))
    for arm in range(n_arms):
        # The first regressor is one, so its sums within an arm are those of the arm's indicator.
        place = n_regressors + arm
        system[place, place], system[place, -1] = sums[arm, 0, 0], sums[arm, 0, n_regressors]
        for one in range(n_regressors):
            system[place, one] = system[one, place] = sums[arm, 0, one]
            system[one, -1] += sums[arm, one, n_regressors]
            for other in range(n_regressors):
                system[one, other] += sums[arm, min(one, other), max(one, other)]
    return system
