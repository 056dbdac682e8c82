"""From gains and costs to each customer's arm: the budget and caps, the model's choice, then the draw."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from uplift_core.campaign import Campaign
from uplift_core.policy.allocation import Allocation, allocate
from uplift_core.policy.budget import Split, explore_shares, model_caps, reserve_exploration
from uplift_core.policy.curve import BudgetCurve, CurvePoint, as_points, even_budgets, with_next
from uplift_core.policy.draws import Digests, Draws
from uplift_core.policy.frontier import Caps
from uplift_core.store.batches import COHORTS, ArmTotal, Optimality

Scores = NDArray[np.float32]
Codes = NDArray[np.int8]


@dataclass(frozen=True)
class Lineup:
    """Where each customer's scores go: in an order that ignores the source's, with the holdout at the end."""

    place: NDArray[np.intp]
    n_targeted: int

    @classmethod
    def of(cls, customers: Digests, draws: Draws, holdout: float) -> "Lineup":
        order = draws.order(customers)
        held_out = draws.held_out(customers, holdout)[order]
        place = np.empty_like(order)
        place[np.concatenate([order[~held_out], order[held_out]])] = np.arange(len(order))
        return cls(place, len(order) - int(held_out.sum()))


@dataclass(frozen=True)
class Decisions:
    """One entry a customer, in the order in which they were read."""

    cohort: Codes
    arm: Codes
    model_arm: Codes
    expected_gain: Scores
    expected_cost: Scores
    explore_rate: float
    explore_shares: list[float]
    planned_cost: float
    allocation: Optimality
    budget_curve: list[CurvePoint]

    def cohort_counts(self) -> dict[str, int]:
        return dict(zip(COHORTS, np.bincount(self.cohort, minlength=len(COHORTS)).tolist(), strict=True))

    def arm_totals(self, names: list[str]) -> list[ArmTotal]:
        def total(values: Scores) -> float:
            # Sorted, so that rounding does not depend on the source's order.
            return float(np.sort(values).sum(dtype=np.float64))

        given = ((name, self.arm == index) for index, name in enumerate(names))
        return [
            ArmTotal(name, int(rows.sum()), total(self.expected_gain[rows]), total(self.expected_cost[rows]))
            for name, rows in given
        ]


def decide(
    campaign: Campaign,
    draws: Draws,
    customers: Digests,
    lineup: Lineup,
    gain: Scores,
    cost: Scores,
    limit: float | None,
) -> Decisions:
    """`gain` and `cost` are in the lineup's order. `limit` and the caps bind on what is expected before the draw."""
    control, n_targeted = campaign.control_index, lineup.n_targeted
    holdout_cost = float(cost[n_targeted:, control].sum(dtype=np.float64))
    day = _Day(campaign, gain[:n_targeted], cost[:n_targeted], holdout_cost)
    rate, choice = day.choose(limit)
    chosen = np.full(len(customers), control, dtype=np.int8)
    chosen[:n_targeted] = choice.arm

    held_out = lineup.place >= n_targeted
    explores = draws.explores(customers, rate) & ~held_out
    model_arm = chosen[lineup.place]
    arm = model_arm.copy()
    arm[explores] = draws.random_arm(customers[explores], day.shares)
    cohort = np.full(len(customers), COHORTS.index("model"), dtype=np.int8)
    cohort[explores], cohort[held_out] = COHORTS.index("explore"), COHORTS.index("holdout")
    planned_gain, bound = day.expected_gain(rate, choice.gain), day.expected_gain(rate, choice.upper_bound)
    return Decisions(
        cohort=cohort,
        arm=arm,
        model_arm=model_arm,
        expected_gain=gain[lineup.place, arm],
        expected_cost=cost[lineup.place, arm],
        explore_rate=rate,
        explore_shares=day.shares.tolist(),
        planned_cost=day.expected_cost(rate, choice.cost),
        allocation=Optimality(planned_gain, bound, bound - planned_gain),
        budget_curve=day.curve(limit),
    )


class _Day:
    """The customers outside the holdout, who share the budget and the caps between the random slice and the model."""

    def __init__(self, campaign: Campaign, gain: Scores, cost: Scores, holdout_cost: float) -> None:
        self._gain, self._cost, self._holdout_cost = gain, cost, holdout_cost
        self._control, self._explore = campaign.control_index, campaign.explore
        self._caps = [arm.cap for arm in campaign.arms.values()]
        self.shares = explore_shares(self._caps, self._control, self._explore * len(gain))
        arm_gains, arm_costs = gain.sum(axis=0, dtype=np.float64), cost.sum(axis=0, dtype=np.float64)
        self._random_gain, self._random_cost = float(arm_gains @ self.shares), float(arm_costs @ self.shares)
        self._control_cost = float(arm_costs[self._control])
        self._least = self._control_cost + holdout_cost

    def choose(self, limit: float | None) -> tuple[float, Allocation]:
        """The rate of the random slice, and the model's choices."""
        if limit is not None and limit <= self._least:
            return 0.0, Allocation(np.full(len(self._gain), self._control), 0.0, self._control_cost, 0.0, 0.0)
        rate, budget = (self._explore, None) if limit is None else astuple(self._split(limit))
        return rate, allocate(self._gain, self._cost, self._control, budget, self._model_caps(rate))

    def expected_gain(self, rate: float, model_gain: float) -> float:
        return rate * self._random_gain + (1 - rate) * model_gain

    def expected_cost(self, rate: float, model_cost: float) -> float:
        return self._holdout_cost + rate * self._random_cost + (1 - rate) * model_cost

    def curve(self, limit: float | None) -> list[CurvePoint]:
        """What other limits would make of the day's expected gain, the random slice included."""
        model = BudgetCurve(self._gain, self._cost, self._control, self._model_caps(self._explore))
        budgets = even_budgets(self._least, max(self.expected_cost(self._explore, model.most), self._least), limit)
        splits = [self._split(budget) for budget in with_next(budgets)]
        model_gains = model.gains(split.model_budget for split in splits)
        gains = [
            self.expected_gain(split.explore_rate, model_gain) if budget > self._least else 0.0
            for budget, split, model_gain in zip(with_next(budgets), splits, model_gains, strict=True)
        ]
        return as_points(budgets, gains)

    def _split(self, limit: float) -> Split:
        spendable = max(limit - self._holdout_cost, self._control_cost)
        return reserve_exploration(spendable, self._explore, self._random_cost, self._control_cost)

    def _model_caps(self, rate: float) -> Caps:
        return model_caps(self._caps, self.shares, rate, len(self._gain))
