"""The rules of a usable randomized test, shared by the experiment table and the validation suites."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrik, xlogy

MIN_ARM_ROWS = 10
# A fair test is refused about once in this many runs.
_FALSE_ALARM = 1e-5


def plausible_counts(n_draws: int, probabilities: list[float]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The lowest and highest count of each arm that `n_draws` fair draws would give."""
    tail, shares = _FALSE_ALARM / (2 * len(probabilities)), np.array(probabilities)

    def lowest(share: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.asarray(np.floor(np.nan_to_num(bdtrik(tail, n_draws, share))), dtype=np.int64)

    return lowest(shares), n_draws - lowest(1 - shares)


def count_draws_by_arm(arm: NDArray[np.intp], unit: NDArray[np.intp], n_arms: int) -> NDArray[np.intp]:
    """How often each arm was drawn: once per unit if every unit has one arm, and otherwise once per row."""
    _, first, own = np.unique(unit, return_index=True, return_inverse=True)
    return np.bincount(arm[first] if (arm[first][own] == arm).all() else arm, minlength=n_arms)


def one_row_per_unit(unit: NDArray[Any]) -> NDArray[np.intp]:
    """Rows in a random order, whose arms are independent draws however a unit's rows hang together."""
    shuffled = np.random.default_rng(0).permutation(len(unit))
    return shuffled[np.sort(np.unique(unit[shuffled], return_index=True)[1])]


def log_likelihood_ratio(one: NDArray[Any], other: NDArray[Any]) -> NDArray[np.float64]:
    """The evidence that two sets of counts, along the last axis, come from different shares: half of G."""

    def fit(counts: NDArray[Any]) -> Any:
        total = counts.sum(axis=-1)
        return xlogy(counts, counts).sum(axis=-1) - xlogy(total, total)

    return np.asarray(fit(one) + fit(other) - fit(one + other))
