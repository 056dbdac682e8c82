"""The rules of a usable randomized test, shared by the experiment table and the validation suites."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrik

MIN_ARM_ROWS = 10
# A fair test is refused about once in this many runs.
_FALSE_ALARM = 1e-5


def plausible_counts(n_draws: int, probabilities: list[float]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The lowest and highest count of each arm that `n_draws` fair draws would give."""
    tail, shares = _FALSE_ALARM / (2 * len(probabilities)), np.array(probabilities)

    def lowest(share: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.asarray(np.floor(np.nan_to_num(bdtrik(tail, n_draws, share))), dtype=np.int64)

    return lowest(shares), n_draws - lowest(1 - shares)
