"""Finds the waves of a test: runs of days within which the arms were drawn in the same shares."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtri

from uplift_core.data.design import log_likelihood_ratio, one_row_per_unit
from uplift_core.data.propensity import Indices

# A needless border costs next to nothing, unless it leaves a period without an arm, which is refused.
_FALSE_BORDER = 1e-3
_FALSE_REFUSAL = 1e-6


def find_periods(days: NDArray[np.float64], arm: Indices, unit: Indices, n_arms: int) -> "pd.Series[str]":
    """Each row's period, as a category named by its first and last day."""
    distinct, day = np.unique(np.floor(days).astype(np.int64), return_inverse=True)
    counts, rows = np.zeros((len(distinct), n_arms)), one_row_per_unit(unit)
    np.add.at(counts, (day[rows], arm[rows]), 1)
    starts, dates = _pool(counts), distinct.astype("datetime64[D]")
    spans = zip(dates[starts], dates[np.append(starts[1:], len(dates)) - 1], strict=True)
    names = [str(first) if first == last else f"{first} to {last}" for first, last in spans]
    return pd.Series(pd.Categorical.from_codes(np.searchsorted(starts, day, side="right") - 1, pd.Index(names)))


def _pool(counts: NDArray[np.float64]) -> Indices:
    """Joins the most alike neighbours until all differ beyond chance. Returns where each period starts."""
    n_days, n_arms = counts.shape
    # Any run of days could have stood out.
    usual, strict = chdtri(n_arms - 1, np.array([_FALSE_BORDER, _FALSE_REFUSAL]) / n_days**2) / 2

    def contrast(periods: Indices) -> NDArray[np.float64]:
        earlier, later = counts[periods[:-1]], counts[periods[1:]]
        complete = (np.minimum(earlier, later) > 0).all(axis=1)
        return np.asarray(log_likelihood_ratio(earlier, later) / np.where(complete, usual, strict))

    starts = np.arange(n_days)
    borders = contrast(starts)
    while len(borders) and borders.min() < 1:
        weakest = int(borders.argmin())
        counts[starts[weakest]] += counts[starts[weakest + 1]]
        starts, borders, before = np.delete(starts, weakest + 1), np.delete(borders, weakest), max(weakest - 1, 0)
        borders[before : weakest + 1] = contrast(starts[before : weakest + 2])
    return starts
