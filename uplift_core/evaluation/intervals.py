"""The interval of a mean that a few large purchases dominate.

A sample that missed the large purchases is both too low and too sure of itself. So each limit is computed as if
one more buyer had come on its side, and is moved out by the Cornish-Fisher term for a studentised mean. Skewness
never moves a limit in: it is estimated from the same few purchases, and would turn one lucky basket into a proof.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from uplift_core.evaluation.estimate import Estimate

TAIL = 0.025


class Spread(NamedTuple):
    """A mean and what is known of its error."""

    value: float
    variance: float
    third_moment: float
    degrees_of_freedom: float
    # How far one more buyer, whom these rows happen to lack, would move the mean.
    step_down: float
    step_up: float

    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low(), self.high(), float(np.sqrt(self.variance)))

    def low(self, tail: float = TAIL) -> float:
        return self.value - self._reach(-self.third_moment, self.step_down, tail)

    def high(self, tail: float = TAIL) -> float:
        return self.value + self._reach(self.third_moment, self.step_up, tail)

    def _reach(self, third_moment: float, step: float, tail: float) -> float:
        variance = self.variance + step**2
        if variance == 0:
            return 0.0
        quantile = -stdtrit(self.degrees_of_freedom, tail)
        skew = max(third_moment + step**3, 0) / variance**1.5
        return float(np.sqrt(variance) * (quantile + skew * (2 * quantile**2 + 1) / 6))
