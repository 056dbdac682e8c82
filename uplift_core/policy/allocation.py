"""One arm per customer: the best for each, or the best set within a budget and caps (a multiple-choice knapsack).

At a price per unit of cost, each customer takes the arm with the most gain less price times cost. The
budget's price is found by bisection. A customer who chooses alike at both ends of the bracket is settled,
so each round is smaller than the last and the whole search is about linear. Where caps bind, customers
compete for places and none is settled early, so each price takes a pass over all of them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uplift_core.errors import UpliftError
from uplift_core.forest.jit import kernel
from uplift_core.policy.frontier import HIGHEST_PRICE, Caps, Frontier, Problem, choose, choose_all, total
from uplift_core.policy.polish import polish
from uplift_core.policy.transport import Arms, Ints, Matrix, exchanges

_LOWEST_PRICE = 1e-18
_LEFTOVER_ROUNDS = 3
_PRECISION = 1e-7
_GAP_WORTH_CLOSING = 2e-4
# A search sums costs in another order, which can end a rounding error above the limit.
_MARGINS = (0.0, 1e-9)


class Allocation(NamedTuple):
    arm: NDArray[np.intp]
    gain: float
    cost: float
    price: float  # what one more unit of budget would gain
    upper_bound: float  # no assignment within the budget and the caps gains more


def allocate(
    gain: Matrix, cost: Matrix, control: int, budget: float | None = None, caps: Caps | None = None
) -> Allocation:
    """`gain` and `cost` are (customers, arms). Ties go to the control, then to the cheaper arm."""
    problem = Problem.of(gain, cost, control, caps)
    if budget is not None and not budget >= 0:
        raise UpliftError(f"A budget must be zero or more, not {budget}.")
    limit = np.inf if budget is None else float(budget)

    arm, price = _within_budget(problem, limit)
    tolls = np.zeros(len(problem.caps))
    if is_capped := not problem.keeps_caps(arm):
        arm, price, tolls = _within_caps(problem, limit)
    earned, spent = problem.totals(arm)
    if spent > limit:
        raise UpliftError(f"The cheapest arms for these customers cost {spent:,.2f}, above the budget of {limit:,.2f}.")
    bound = problem.upper_bound(limit, price, tolls) if price or is_capped else earned
    if price and bound - earned > _GAP_WORTH_CLOSING * abs(bound):
        arm = polish(problem, arm, limit, price, tolls)
        earned, spent = problem.totals(arm)
    return Allocation(arm.astype(np.intp), earned, spent, price, max(bound, earned))


def _within_budget(problem: Problem, limit: float) -> tuple[Arms, float]:
    gain, cost, control = problem.gain, problem.cost, problem.control
    arm, price = choose_all(gain, cost, control, 0.0), 0.0
    for margin in _MARGINS:
        if total(cost, arm) > limit:
            lavish, arm = choose_all(gain, cost, control, 0.0), choose_all(gain, cost, control, HIGHEST_PRICE)
            price, left = _bisect(gain, cost, control, limit * (1 - margin) - total(cost, arm), lavish, arm)
            _spend_leftover(gain, cost, left, np.full(len(problem.caps), len(gain) + 1), arm)
    return arm, price


def _within_caps(problem: Problem, limit: float) -> tuple[Arms, float, NDArray[np.float64]]:
    """The arms, the budget's price and the caps' tolls."""
    arm, tolls = problem.solve(0.0)
    if total(problem.cost, arm) <= limit:
        return arm, 0.0, tolls
    frontier = Frontier(problem)
    if frontier.corners[0].cost > limit:
        return problem.solve(np.inf)[0], 0.0, tolls
    segment = frontier.narrow(limit, lambda segment: segment.doubt <= _PRECISION * abs(segment.frugal.gain))
    frugal, lavish = (problem.solve(corner.price)[0] for corner in segment)
    for margin in _MARGINS:
        left = limit * (1 - margin) - segment.frugal.cost
        arm, left = _blend(problem, frugal, lavish, left)
        _spend_leftover(problem.gain, problem.cost, left, problem.caps, arm)
        if total(problem.cost, arm) <= limit:
            break
    else:
        arm = frugal
    price = max(segment.slope, 0.0)
    return arm, price, problem.solve(price)[1]


def _blend(problem: Problem, frugal: Arms, lavish: Arms, left: float) -> tuple[Arms, float]:
    """Go from the frugal assignment toward the lavish one by whole chains of moves, the best value first."""
    moved = np.flatnonzero(frugal != lavish)
    chain = exchanges(frugal[moved], lavish[moved], len(problem.caps))
    more, extra = (
        np.bincount(chain, values[moved, lavish[moved]].astype(np.float64) - values[moved, frugal[moved]])
        for values in (problem.gain, problem.cost)
    )
    order = np.argsort(-np.divide(more, extra, out=np.full(len(more), np.inf), where=extra > 0), kind="stable")
    taken = np.zeros(len(order), dtype=bool)
    taken[order], left = _take_what_fits(extra[order], left)
    arm, takers = frugal.copy(), moved[taken[chain]]
    arm[takers] = lavish[takers]
    return arm, left


@kernel
def _take_what_fits(extra: NDArray[Any], left: float) -> tuple[NDArray[np.bool_], float]:
    taken = np.zeros(len(extra), dtype=np.bool_)
    for place in range(len(extra)):
        if extra[place] <= left:
            taken[place], left = True, left - extra[place]
    return taken, left


@kernel
def _bisect(gain: Matrix, cost: Matrix, control: int, left: float, lavish: Arms, frugal: Arms) -> tuple[float, float]:
    """Close in on the price from both sides. `frugal` ends as the assignment; returns the price and what is left."""
    low, high = _LOWEST_PRICE, HIGHEST_PRICE
    undecided, n_undecided = np.empty(len(gain), dtype=np.uint32), len(gain)
    for customer in range(len(gain)):
        undecided[customer] = customer
    middle = np.empty(len(gain), dtype=np.int8)
    while high > low * (1 + 1e-12):
        price, extra = np.sqrt(low * high), 0.0
        for place in range(n_undecided):
            customer = undecided[place]
            middle[place] = choose(gain, cost, customer, control, price)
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
def _spend_leftover(gain: Matrix, cost: Matrix, left: float, caps: Ints, arms: Arms) -> None:
    """A few times over, make the one change that gains most and still fits."""
    room = caps.copy()
    for held in arms:
        room[held] -= 1
    for _ in range(_LEFTOVER_ROUNDS):
        best_gain, best_extra, best_customer, best_arm = 0.0, 0.0, -1, 0
        for customer in range(len(gain)):
            for arm in range(gain.shape[1]):
                extra = np.float64(cost[customer, arm]) - np.float64(cost[customer, arms[customer]])
                more = np.float64(gain[customer, arm]) - np.float64(gain[customer, arms[customer]])
                if extra <= left and more > best_gain and room[arm] > 0:
                    best_gain, best_extra, best_customer, best_arm = more, extra, customer, arm
        if best_customer < 0:
            return
        room[arms[best_customer]] += 1
        room[best_arm] -= 1
        arms[best_customer], left = best_arm, left - best_extra
