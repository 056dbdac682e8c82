"""One arm per customer: the best for each, or the best set within a budget (a multiple-choice knapsack).

At a price per unit of cost, each customer takes the arm with the most gain less price times cost. The
budget's price is found by bisection. A customer who chooses alike at both ends of the bracket is settled,
so each round is smaller than the last and the whole search is about linear.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uplift_core.errors import UpliftError
from uplift_core.forest.jit import inlined, kernel

Matrix = NDArray[np.floating[Any]]
Arms = NDArray[np.int8]

_HIGHEST_PRICE = 1e18
_LOWEST_PRICE = 1e-18
_LEFTOVER_ROUNDS = 3


class Allocation(NamedTuple):
    arm: NDArray[np.intp]
    gain: float
    cost: float
    price: float  # what one more unit of budget would gain
    upper_bound: float  # no assignment within the budget gains more


def allocate(gain: Matrix, cost: Matrix, control: int, budget: float | None = None) -> Allocation:
    """`gain` and `cost` are (customers, arms). Ties go to the control, then to the cheaper arm."""
    gain, cost = np.ascontiguousarray(gain), np.ascontiguousarray(cost, dtype=gain.dtype)
    if gain.shape != cost.shape or not (np.isfinite(gain).all() and np.isfinite(cost).all()):
        raise UpliftError("Gains and costs must be finite, with one of each per customer and arm.")
    if budget is not None and not budget >= 0:
        raise UpliftError(f"A budget must be zero or more, not {budget}.")

    arm, price, limit = _choose_all(gain, cost, control, 0.0), 0.0, np.inf if budget is None else float(budget)
    # The search sums costs in another order, which can end a rounding error above the limit.
    for margin in (0.0, 1e-9):
        if _total(cost, arm) > limit:
            arm, price = _fit_budget(gain, cost, control, limit * (1 - margin))
    if (spent := _total(cost, arm)) > limit:
        raise UpliftError(f"The cheapest arms for these customers cost {spent:,.2f}, above the budget of {limit:,.2f}.")

    bound = earned = _total(gain, arm)
    if price:
        at_price = _choose_all(gain, cost, control, price)
        bound = max(earned, _total(gain, at_price) + price * (limit - _total(cost, at_price)))
    return Allocation(arm.astype(np.intp), earned, spent, price, bound)


def _total(values: Matrix, arm: Arms) -> float:
    return float(np.take_along_axis(values, arm[:, None], axis=1).sum(dtype=np.float64))


@inlined
def _choose(gain: Matrix, cost: Matrix, customer: int, control: int, price: float) -> int:
    best = control
    for arm in range(gain.shape[1]):
        # Differences first: at a high price, a shared cost would drown the gains.
        dearer = np.float64(cost[customer, arm]) - np.float64(cost[customer, best])
        lead = np.float64(gain[customer, arm]) - np.float64(gain[customer, best]) - price * dearer
        if lead > 0 or (lead == 0 and dearer < 0 and (best != control or price > 0)):
            best = arm
    return best


@kernel
def _choose_all(gain: Matrix, cost: Matrix, control: int, price: float) -> Arms:
    arms = np.empty(len(gain), dtype=np.int8)
    for customer in range(len(gain)):
        arms[customer] = _choose(gain, cost, customer, control, price)
    return arms


def _fit_budget(gain: Matrix, cost: Matrix, control: int, budget: float) -> tuple[Arms, float]:
    lavish, frugal = _choose_all(gain, cost, control, 0.0), _choose_all(gain, cost, control, _HIGHEST_PRICE)
    price, left = _bisect(gain, cost, control, budget - _total(cost, frugal), lavish, frugal)
    for _ in range(_LEFTOVER_ROUNDS):
        left = _spend_leftover(gain, cost, left, frugal)
    return frugal, price


@kernel
def _bisect(gain: Matrix, cost: Matrix, control: int, left: float, lavish: Arms, frugal: Arms) -> tuple[float, float]:
    """Close in on the price from both sides. `frugal` ends as the assignment; returns the price and what is left."""
    low, high = _LOWEST_PRICE, _HIGHEST_PRICE
    undecided, n_undecided = np.empty(len(gain), dtype=np.uint32), len(gain)
    for customer in range(len(gain)):
        undecided[customer] = customer
    middle = np.empty(len(gain), dtype=np.int8)
    while high > low * (1 + 1e-12):
        price, extra = np.sqrt(low * high), 0.0
        for place in range(n_undecided):
            customer = undecided[place]
            middle[place] = _choose(gain, cost, customer, control, price)
            extra += np.float64(cost[customer, middle[place]]) - np.float64(cost[customer, frugal[customer]])
        moved = frugal if extra <= left else lavish
        low, high, left = (low, price, left - extra) if extra <= left else (price, high, left)
        n_kept = 0
        for place in range(n_undecided):
            customer = undecided[place]
            moved[customer] = middle[place]
            undecided[n_kept] = customer
            n_kept += frugal[customer] != lavish[customer]
        n_undecided = n_kept
    # Those still undecided all gain the price per unit of cost, so any of them that fit will do.
    for place in range(n_undecided):
        customer = undecided[place]
        extra = np.float64(cost[customer, lavish[customer]]) - np.float64(cost[customer, frugal[customer]])
        if extra <= left:
            frugal[customer], left = lavish[customer], left - extra
    return high, left


@kernel
def _spend_leftover(gain: Matrix, cost: Matrix, left: float, arms: Arms) -> float:
    """Make the one change that gains most and still fits; return what is left."""
    best_gain, best_extra, best_customer, best_arm = 0.0, 0.0, -1, 0
    for customer in range(len(gain)):
        for arm in range(gain.shape[1]):
            extra = np.float64(cost[customer, arm]) - np.float64(cost[customer, arms[customer]])
            more = np.float64(gain[customer, arm]) - np.float64(gain[customer, arms[customer]])
            if extra <= left and more > best_gain:
                best_gain, best_extra, best_customer, best_arm = more, extra, customer, arm
    if best_customer >= 0:
        arms[best_customer] = best_arm
    return left - best_extra
