"""From gains and costs to each customer's arm: the budget, the model's choice, then the draw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uplift_core.campaign import Campaign
from uplift_core.policy.allocation import allocate
from uplift_core.policy.budget import reserve_exploration
from uplift_core.policy.draws import Digests, Draws
from uplift_core.store.batches import COHORTS, ArmTotal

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
    """`gain` and `cost` are in the lineup's order. `limit` binds on the expected cost before the draw."""
    control, n_targeted = campaign.control_index, lineup.n_targeted
    shares = np.full(len(campaign.arms), 1 / len(campaign.arms))
    arm_costs = cost[:n_targeted].sum(axis=0, dtype=np.float64)
    random_cost, control_cost = float(arm_costs @ shares), float(arm_costs[control])
    holdout_cost = float(cost[n_targeted:, control].sum(dtype=np.float64))

    chosen = np.full(len(customers), control, dtype=np.int8)
    rate, model_budget = campaign.explore, None
    if limit is not None and limit <= control_cost + holdout_cost:
        rate = 0.0
    elif n_targeted:
        if limit is not None:
            split = reserve_exploration(limit - holdout_cost, rate, random_cost, control_cost)
            rate, model_budget = split.explore_rate, split.model_budget
        chosen[:n_targeted] = allocate(gain[:n_targeted], cost[:n_targeted], control, model_budget).arm
    model_cost = float(cost[np.arange(n_targeted), chosen[:n_targeted]].sum(dtype=np.float64))

    held_out = lineup.place >= n_targeted
    explores = draws.explores(customers, rate) & ~held_out
    model_arm = chosen[lineup.place]
    arm = model_arm.copy()
    arm[explores] = draws.random_arm(customers[explores], shares)
    cohort = np.full(len(customers), COHORTS.index("model"), dtype=np.int8)
    cohort[explores], cohort[held_out] = COHORTS.index("explore"), COHORTS.index("holdout")
    return Decisions(
        cohort=cohort,
        arm=arm,
        model_arm=model_arm,
        expected_gain=gain[lineup.place, arm],
        expected_cost=cost[lineup.place, arm],
        explore_rate=rate,
        explore_shares=shares.tolist(),
        planned_cost=holdout_cost + rate * random_cost + (1 - rate) * model_cost,
    )
