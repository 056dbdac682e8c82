"""What a day may spend, and how that and the caps are divided between the random slice and the model's offers."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from uplift_core.campaign import Budget
from uplift_core.policy.frontier import Caps


def daily_limit(budget: Budget, day: date, released_cost: float) -> float | None:
    """The most that the day's batch may be expected to cost, or None where nothing limits it."""
    if budget.ends is not None and day > budget.ends:
        return 0.0
    limits = [] if budget.daily is None else [budget.daily]
    if budget.total is not None and budget.ends is not None:
        limits.append(max(budget.total - released_cost, 0.0) / ((budget.ends - day).days + 1))
    return min(limits, default=None)


@dataclass(frozen=True)
class Split:
    explore_rate: float
    model_budget: float
    """For the model's choices over all customers, of whom only a share 1 - `explore_rate` will get them."""


def reserve_exploration(limit: float, explore: float, random_cost: float, control_cost: float) -> Split:
    """Fund the random slice first, at a lower rate if need be, and leave the rest to the model.

    The costs are those of giving every customer a random arm, and of giving every customer the control.
    The limit is at least the latter.
    """
    spare, extra = limit - control_cost, random_cost - control_cost
    if explore * extra > spare:
        return Split(spare / extra, control_cost)
    if explore == 1:
        return Split(explore, control_cost)
    return Split(explore, control_cost + (spare - explore * extra) / (1 - explore))


def explore_shares(caps: Caps, control: int, explorers: float) -> NDArray[np.float64]:
    """Equal shares of the random slice, except that what would pass an arm's cap goes to the control."""
    equal = 1 / len(caps)
    shares = np.array([equal if cap is None or cap >= equal * explorers else cap / explorers for cap in caps])
    shares[control] += (equal - shares).sum()
    return shares


def model_caps(caps: Caps, shares: NDArray[np.float64], rate: float, customers: int) -> Caps:
    """What the random slice leaves of each cap, for choices of which only a share 1 - `rate` will be given."""
    return [
        None if cap is None or rate == 1 else max(int((cap - rate * customers * share) / (1 - rate)), 0)
        for cap, share in zip(caps, shares, strict=True)
    ]
