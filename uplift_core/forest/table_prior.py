"""What a decision table may ask of each feature, and how likely each question is before any outcome is seen."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from uplift_core.forest.binning import MISSING, N_BINS, Bins, Layout
from uplift_core.forest.criteria import Floats
from uplift_core.forest.tables import Singles

# The standard deviations that a table's values may have, on the log or logit scale; all equally likely.
SCALES = 0.0125 * 2.0 ** np.arange(8)
# Straight in the feature's normal score, straight in its rank, U-shaped, and the two hinges.
_CURVE_ODDS = np.array([4.0, 2.0, 1.0, 1.0, 1.0])
N_CURVES = len(_CURVE_ODDS)
_MISSING_OR_NOT = 0.3  # the odds of that split against all thresholds together
_SAMPLE_ROWS = 50_000


class Questions(NamedTuple):
    n_bins: NDArray[np.int64]
    is_category: NDArray[np.bool_]
    has_gaps: NDArray[np.bool_]
    curves: Singles  # (features * N_CURVES, bins): mean zero and variance one, and zero where missing
    curve_chance: Floats  # (features, N_CURVES)
    # (features, 2, bins): of a split after the bin, with gaps right or left; or of that one category against the rest
    split_chance: Floats

    @classmethod
    def of(cls, bins: Bins, layout: Layout) -> Self:
        sample = bins[np.linspace(0, len(bins) - 1, min(len(bins), _SAMPLE_ROWS)).astype(np.intp)]
        counts = np.stack([np.bincount(column, minlength=N_BINS) for column in sample.T]).astype(np.float64)
        has_gaps, known = counts[:, MISSING] > 0, np.arange(N_BINS) < MISSING
        share = _normalized(counts * known, axis=1)
        up_to = share.cumsum(axis=1)

        rank = np.clip(up_to - share / 2, 1e-3, 1 - 1e-3)
        normal = ndtri(rank)
        curves = np.stack([normal, rank, normal**2, np.maximum(normal, 0), np.minimum(normal, 0)], axis=1)
        curves -= (curves * share[:, None]).sum(axis=2, keepdims=True)
        curves /= np.sqrt((curves**2 * share[:, None]).sum(axis=2, keepdims=True)) + 1e-9
        n_values = np.where(layout.is_category, 0, (share > 0).sum(axis=1))
        curve_odds = _CURVE_ODDS * (n_values[:, None] > np.where(np.arange(N_CURVES) == 0, 1, 2))

        # Even splits are likelier than those that set a few rows apart.
        threshold = np.sqrt(up_to * np.maximum(1 - up_to, 0)) * (share > 0) * (up_to < 1 - 1e-9)
        split_odds = np.stack([threshold, threshold * has_gaps[:, None]], axis=1)
        last = np.arange(len(counts)), 0, layout.n_bins - 1
        split_odds[last] = has_gaps * (n_values > 0) * (_MISSING_OR_NOT * split_odds.sum(axis=(1, 2)) + 1e-3)
        split_odds[layout.is_category] = 0
        split_odds[layout.is_category, 0] = np.sqrt(counts * (counts < len(sample)))[layout.is_category]
        return cls(
            layout.n_bins,
            layout.is_category,
            has_gaps,
            (np.clip(curves, -4, 4) * known).reshape(-1, N_BINS).astype(np.float32),
            _normalized(curve_odds, axis=1),
            _normalized(split_odds, axis=(1, 2)),
        )


def _normalized(odds: Floats, axis: int | tuple[int, int]) -> Floats:
    return np.asarray(odds / np.maximum(odds.sum(axis=axis, keepdims=True), 1e-12))
