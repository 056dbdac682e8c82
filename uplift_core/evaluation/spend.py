"""The multi-arm Qini curve: what the best assignment within each budget gains over no offer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uplift_core.evaluation.estimate import Estimate
from uplift_core.evaluation.scores import Scores
from uplift_core.forest.criteria import Floats
from uplift_core.policy.allocation import allocate

# Prices this close to the budget's own tell who is tied at it.
_NEAR = 1e-9


class SpendPoint(NamedTuple):
    """Per customer, over no offer."""

    spend: float  # as expected
    realised_spend: float | None
    gain: Estimate
    untargeted_gain: float | None  # of the same spend, with offers drawn at random


def spend_curve(
    scores: Scores, predicted: Floats, expected_cost: Floats, realised_cost: Floats | None = None, steps: int = 10
) -> list[SpendPoint]:
    """Equal steps up to what the policy spends without a budget. Empty if that is nothing."""
    control = scores.control
    gain, cost = predicted - predicted[:, [control]], expected_cost - expected_cost[:, [control]]
    most = allocate(gain, cost, control).cost / len(scores)
    nothing, points = scores.probabilities(control), []
    for spend in np.linspace(0, most, steps + 1)[1:] if most > 0 else ():
        chances = scores.probabilities(_within_budget(gain, cost, control, spend))
        mix = _within_budget(gain.mean(axis=0, keepdims=True), cost.mean(axis=0, keepdims=True), control, spend)
        untargeted = scores.difference(np.tile(mix, (len(scores), 1)), nothing).value
        realised = None
        if realised_cost is not None:
            realised = float(np.mean(scores.weight(chances - nothing) * realised_cost))
        points.append(SpendPoint(float(spend), realised, scores.difference(chances, nothing), untargeted))
    return points


def _within_budget(gain: Floats, cost: Floats, control: int, spend: float) -> Floats:
    """Probabilities that spend `spend` per row, with the rows that tie for the last of it sharing it equally."""
    price = allocate(gain, cost, control, spend * len(gain)).price

    def at(price: float) -> tuple[NDArray[np.float64], float]:
        chances = np.eye(gain.shape[1])[allocate(gain - price * cost, cost, control).arm]
        return chances, float((chances * cost).sum() / len(gain))

    (frugal, least), (lavish, most) = at(price * (1 + _NEAR)), at(price * (1 - _NEAR))
    part = float(np.clip((spend - least) / (most - least), 0, 1)) if most > least else 0.0
    return (1 - part) * frugal + part * lavish
