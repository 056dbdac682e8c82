"""How well predictions rank customers: curves by decile, AUTOC and calibration. Ties share their place equally."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uplift_core.errors import DataError
from uplift_core.evaluation.estimate import Estimate
from uplift_core.evaluation.scores import Method, Policy, Scores
from uplift_core.forest.criteria import Floats
from uplift_core.policy.allocation import allocate


@dataclass(frozen=True)
class DecileCurves:
    """The top `share` of customers follow the policy and the rest get no offer. All is per customer of the whole."""

    share: list[float]
    response: list[Estimate]  # the mean outcome
    gain: list[Estimate]  # over no offer: the Qini curve
    random_gain: list[float | None]  # the same, had the customers been picked at random


class CalibrationGroup(NamedTuple):
    predicted: float
    observed: Estimate


class Ranking:
    """Each row's place from the top. Tied rows all span the places of their group."""

    def __init__(self, priority: Floats) -> None:
        if priority.ndim != 1 or not np.isfinite(priority).all():
            raise DataError("A ranking needs one finite number per row.")
        _, self._group, self._size = np.unique(-priority, return_inverse=True, return_counts=True)
        self._start = np.cumsum(self._size) - self._size

    def top(self, share: float) -> Floats:
        """Each row's chance to be among the top `share`."""
        return np.asarray(np.clip((share * len(self._group) - self._start) / self._size, 0, 1)[self._group])

    def centred(self, by_place: Floats) -> Floats:
        """Each row's mean of `by_place` over the places that it spans, less the mean over all places."""
        means = np.add.reduceat(by_place, self._start) / self._size
        return np.asarray((means[self._group] - by_place.mean()) * (len(means) > 1))


def choose_arms(predicted: Floats, control: int, cost: Floats | None = None) -> NDArray[np.intp]:
    """The arm with the highest prediction. Ties go as they do in an assignment."""
    return allocate(predicted, np.zeros_like(predicted) if cost is None else cost, control).arm


def best_offer(predicted: Floats, control: int) -> tuple[NDArray[np.intp], Floats]:
    """Each row's best arm other than control, and its predicted effect."""
    effects = predicted - predicted[:, [control]]
    effects[:, control] = -np.inf
    return effects.argmax(axis=1), effects.max(axis=1)


def decile_curves(
    scores: Scores,
    predicted: Floats | None = None,
    *,
    policy: Policy | None = None,
    ranking: Floats | None = None,
    method: Method = "dr",
    steps: int = 10,
) -> DecileCurves:
    """`predicted` (rows, arms) gives the policy (its best arm) and the ranking (its best offer's effect).

    Either can be given instead; `policy` may hold probabilities, for a coupon that is drawn.
    """
    if predicted is not None:
        policy = choose_arms(predicted, scores.control) if policy is None else policy
        ranking = best_offer(predicted, scores.control)[1] if ranking is None else ranking
    if policy is None or ranking is None or len(ranking) != len(scores):
        raise DataError("Decile curves need predictions, or both a policy and a ranking, for every row.")
    nothing, places = scores.probabilities(scores.control), Ranking(np.asarray(ranking))
    change, shares = scores.probabilities(policy) - nothing, [step / steps for step in range(1, steps + 1)]
    no_control, response, gain = scores.obstacle(nothing), [], []
    for share in shares:
        contrast = change * places.top(share)[:, None]
        reason = scores.untried(contrast) or scores.obstacle(nothing + contrast)
        response.append(_estimate(scores, nothing + contrast, reason, method))
        gain.append(_estimate(scores, contrast, reason or no_control, method))
    whole = gain[-1].value
    return DecileCurves(shares, response, gain, [None if whole is None else share * whole for share in shares])


def autoc(scores: Scores, predicted: Floats) -> Estimate:
    """The mean, over all cut-offs, of how far the best offer's effect above the cut-off exceeds its mean effect."""
    offer, effect = best_offer(predicted, scores.control)
    offered, nothing = scores.probabilities(offer), scores.probabilities(scores.control)
    # The row in place j is in the mean of every cut-off from j on.
    by_place = np.cumsum(1 / np.arange(len(scores), 0, -1))[::-1]
    contrast = (offered - nothing) * Ranking(effect).centred(by_place)[:, None]
    return _estimate(scores, contrast, scores.obstacle(offered) or scores.obstacle(nothing))


def calibration(scores: Scores, predicted: Floats, groups: int = 10) -> list[CalibrationGroup]:
    """The best offer's predicted and observed effect in equal groups, from the highest prediction down."""
    offer, effect = best_offer(predicted, scores.control)
    offered, nothing, places = scores.probabilities(offer), scores.probabilities(scores.control), Ranking(effect)
    obstacle, found = scores.obstacle(offered) or scores.obstacle(nothing), []
    for above, through in pairwise(places.top(step / groups) for step in range(groups + 1)):
        member = through - above
        contrast = (offered - nothing) * member[:, None]
        observed = _estimate(scores, contrast * groups, obstacle or scores.untried(contrast))
        found.append(CalibrationGroup(float(np.average(effect, weights=member)), observed))
    return found


def _estimate(scores: Scores, contrast: Floats, obstacle: str | None, method: Method = "dr") -> Estimate:
    return Estimate.unknown(obstacle) if obstacle else scores.spread(contrast, method).estimate()
