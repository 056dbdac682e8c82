"""Where a budget buys few offers, one that does not fit leaves a gap, which a few changes at once mostly close."""

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.jit import kernel
from uplift_core.policy.frontier import Problem, total
from uplift_core.policy.transport import Arms, Ints, Matrix

_CANDIDATES = 120
_ROUNDS = 6


def polish(problem: Problem, arms: Arms, limit: float, price: float, tolls: NDArray[np.float64]) -> Arms:
    """Only changes that lose little at the budget's price and the caps' tolls can help, so only those are tried."""
    gain, cost = problem.gain, problem.cost
    for _ in range(_ROUNDS):
        loss, other = _next_best(gain, cost, arms, price, tolls)
        who = np.argpartition(loss, min(_CANDIDATES, len(loss)) - 1)[:_CANDIDATES]
        more, extra = (values[who, other[who]].astype(np.float64) - values[who, arms[who]] for values in (gain, cost))
        room = problem.caps - np.bincount(arms, minlength=len(tolls))
        changed = who[_best_changes(more, extra, arms[who], other[who], room, limit - total(cost, arms))]
        better = arms.copy()
        better[changed] = other[changed]
        if not len(changed) or total(cost, better) > limit:
            break
        arms = better
    return arms


@kernel
def _next_best(
    gain: Matrix, cost: Matrix, arms: Arms, price: float, tolls: NDArray[np.float64]
) -> tuple[NDArray[np.float64], Arms]:
    loss, other = np.full(len(arms), np.inf), arms.copy()
    for customer, held in enumerate(arms):
        now = gain[customer, held] - price * cost[customer, held] - tolls[held]
        for arm in range(len(tolls)):
            lost = now - (gain[customer, arm] - price * cost[customer, arm] - tolls[arm])
            if arm != held and lost < loss[customer]:
                loss[customer], other[customer] = lost, arm
    return loss, other


@kernel
def _best_changes(more: Matrix, extra: Matrix, old: Arms, new: Arms, room: Ints, left: float) -> Ints:
    """The one to three changes that together gain most and fit. A repeated index stands for no further change."""
    best, most = np.empty(0, dtype=np.int64), 0.0
    for i in range(len(more)):
        for j in range(i, len(more)):
            for k in range(j, len(more)):
                gained = more[i] + (j > i) * more[j] + (k > j) * more[k]
                if gained > most and extra[i] + (j > i) * extra[j] + (k > j) * extra[k] <= left:
                    chosen, free = np.array([i, j, k])[np.array([True, j > i, k > j])], room.copy()
                    for change in chosen:
                        free[old[change]] += 1
                        free[new[change]] -= 1
                    if free.min() >= 0:
                        best, most = chosen, gained
    return best
