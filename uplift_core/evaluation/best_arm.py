"""A policy's gain over the best single arm, when only noisy rows can say which arm that is."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from uplift_core.evaluation.estimate import Estimate
from uplift_core.evaluation.intervals import TAIL
from uplift_core.evaluation.scores import Policy, Scores


class BestArm(NamedTuple):
    arm: int | None
    gain: Estimate


def gain_over_best_arm(scores: Scores, policy: Policy, reference: int) -> BestArm:
    """`reference` is the arm that was thought best before these rows' outcomes were seen.

    The true gain is the least of the gains over each arm, so its lower limit is the least of theirs: a gain is
    proven only against every arm, thin ones too. The arm that looks best was partly lucky, so the upper limit
    allows for the choice, and the value is taken against `reference` unless luck cannot explain another's lead.
    """
    chances, arms = scores.probabilities(policy), range(scores.n_arms)
    gains = [scores.spread(chances - scores.probabilities(arm)) for arm in arms]
    obstacles = [scores.obstacle(scores.probabilities(arm)) for arm in arms]
    measured = [arm for arm in arms if not obstacles[arm]]
    if reason := scores.obstacle(chances) or (None if measured else obstacles[reference]):
        return BestArm(None, Estimate.unknown(reason))

    leader = min(measured, key=lambda arm: gains[arm].value)
    leads = {arm: scores.spread(scores.probabilities(leader) - scores.probabilities(arm)) for arm in measured}
    contenders = [arm for arm in measured if leads[arm].low() <= 0]
    luck = -ndtri(1 / (2 * len(measured)))  # about the largest of so many standard normal errors
    holds = reference in contenders and leads[reference].value <= luck * np.sqrt(leads[reference].variance)
    best = reference if holds else leader
    low = min(gain.low() for gain in gains)
    high = min(gains[arm].high(TAIL / len(contenders)) for arm in measured)
    return BestArm(best, Estimate(min(gains[best].value, high), low, high, float(np.sqrt(gains[best].variance))))
