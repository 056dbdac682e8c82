"""Expected gain against budget, and what the next 1,000 would earn."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from uplift_core.policy.frontier import Caps, Frontier, Problem, Segment
from uplift_core.policy.transport import Matrix

STEP = 1000.0
_PARTS = 10
_GAIN_ERROR = 0.001
_STEP_ERROR = 0.03
# A curve takes about a hundred passes, so beyond these numbers a sample stands for the customers.
_MOST_CUSTOMERS = 1_000_000
_MOST_WITH_CAPS = 100_000


@dataclass(frozen=True)
class CurvePoint:
    budget: float
    expected_gain: float
    next_1000: float


class BudgetCurve:
    """The optimum in which one customer's offer may be divided, which whole offers come within the gap of."""

    def __init__(self, gain: Matrix, cost: Matrix, control: int, caps: Caps | None = None) -> None:
        problem = Problem.of(gain, cost, control, caps)
        self._frontier = Frontier(problem.sampled(_MOST_WITH_CAPS if problem.is_capped else _MOST_CUSTOMERS))
        self.least, self.most = self._frontier.corners[0].cost, self._frontier.corners[-1].cost

    def gains(self, budgets: Iterable[float]) -> list[float]:
        budgets = [max(budget, self.least) for budget in budgets]
        for budget in budgets:
            if budget < self.most:
                self._frontier.narrow(budget, self._is_close)
        return [self._frontier.gain_at(budget) for budget in budgets]

    def points(self, also: float | None = None) -> list[CurvePoint]:
        budgets = even_budgets(self.least, self.most, also)
        return as_points(budgets, self.gains(with_next(budgets)))

    def _is_close(self, segment: Segment) -> bool:
        cheapest, *_, dearest = self._frontier.corners
        # Where the curve has all but levelled off, a share of the slope would be a needless precision.
        slope = max(segment.slope, (dearest.gain - cheapest.gain) / (dearest.cost - cheapest.cost) / 4)
        step_doubt = min(segment.doubt, STEP * (segment.frugal.price - segment.lavish.price))
        return segment.doubt <= _GAIN_ERROR * abs(segment.frugal.gain) and step_doubt <= _STEP_ERROR * STEP * slope


def even_budgets(least: float, most: float, also: float | None) -> list[float]:
    """In tenths from the unavoidable cost to that beyond which nothing is gained, and a budget of interest."""
    return sorted({*np.linspace(least, most, _PARTS + 1).tolist(), *([] if also is None else [float(also)])})


def with_next(budgets: list[float]) -> list[float]:
    return [*budgets, *(budget + STEP for budget in budgets)]


def as_points(budgets: list[float], gains: list[float]) -> list[CurvePoint]:
    """`gains` are those at `with_next(budgets)`."""
    now, then = gains[: len(budgets)], gains[len(budgets) :]
    return [CurvePoint(budget, gain, more - gain) for budget, gain, more in zip(budgets, now, then, strict=True)]
