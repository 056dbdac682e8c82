"""Everything that one split's test rows say about the policies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from uplift_core.evaluation import Estimate, Scores, decile_curves
from uplift_core.evaluation.curves import Ranking
from uplift_core.forest.criteria import Floats
from uplift_core.forest.sampling import Units, fold_of
from uplift_core.study.lineup import ONE_OFFER, SHARED_LEARNERS
from uplift_core.study.settings import SETTINGS, Targeting

BLOCKS = 10
# With fewer, a block's value is so skewed that its rank tells of the thin arm instead of the policy's worth.
MIN_BUYERS_PER_BLOCK = 5
DECILES = [step / 10 for step in range(1, 11)]
CURVES = ("response", "gain", "ipw_response", "ipw_gain")
METRICS = ("value", "curve")
TRULY_BEST_ARM = "Truly best arm"


class Key(NamedTuple):
    figure: str
    subject: str  # a policy, an arm or a setting
    at: float | int | None = None  # a curve's share of customers, or the arm compared with


@dataclass(frozen=True, eq=False)
class Judgement:
    estimates: dict[Key, Estimate]
    shares: dict[str, Floats]  # per policy, of each arm
    true_values: dict[str, float]  # per policy and for TRULY_BEST_ARM, where the truth is known
    blocks: dict[str, pd.DataFrame]  # per metric, blocks by the policies that can be ranked


def judge(
    scores: Scores, unit: Units, policies: Mapping[str, Targeting], arms: list[str], truth: Floats | None = None
) -> Judgement:
    estimates = {Key("arm", name): scores.value(arm) for arm, name in enumerate(arms)}
    for name, policy in policies.items():
        estimates.update(_figures(scores, name, policy, policies[ONE_OFFER].chances))
    settings = {
        setting: np.mean([policies[f"{setting} {learner}"].chances for learner in SHARED_LEARNERS], axis=0)
        for setting in SETTINGS
    }
    for setting in SETTINGS[1:]:
        estimates[Key("lead", setting)] = scores.difference(settings["MT-Rev"], settings[setting])
    true_values = {}
    if truth is not None:
        true_values = {name: float((policy.chances * truth).sum() / len(truth)) for name, policy in policies.items()}
        true_values[TRULY_BEST_ARM] = float(truth.mean(axis=0).max())
    shares = {name: policy.chances.mean(axis=0) for name, policy in policies.items()}
    return Judgement(estimates, shares, true_values, block_values(scores, unit, policies))


def block_values(scores: Scores, unit: Units, policies: Mapping[str, Targeting]) -> dict[str, pd.DataFrame]:
    """Per metric, what each policy earns in disjoint blocks of units. No model saw any, so they are independent."""
    block, nothing = fold_of(unit, np.uint64(BLOCKS), BLOCKS), scores.per_row(scores.control)
    found: dict[str, dict[str, Floats]] = {metric: {} for metric in METRICS}
    for name, policy in policies.items():
        if not scores.obstacle(policy.chances) and _buyers(scores, policy) >= BLOCKS * MIN_BUYERS_PER_BLOCK:
            gain, places = scores.per_row(policy.chances) - nothing, Ranking(policy.priority)
            targeted = np.mean([places.top(share) for share in DECILES], axis=0)
            for metric, per_row in zip(METRICS, (gain, gain * targeted), strict=True):
                found[metric][name] = np.asarray(
                    np.bincount(block, per_row, BLOCKS) * (BLOCKS / len(block)), dtype=np.float64
                )
    return {metric: pd.DataFrame(columns) for metric, columns in found.items()}


def _buyers(scores: Scores, policy: Targeting) -> float:
    """How many buyers the rows behind a policy count for, given their weights."""
    weight = scores.weight(policy.chances)
    return float(weight.sum() ** 2 / (weight**2).sum() * scores.bought.mean())


def _figures(scores: Scores, name: str, policy: Targeting, one_offer: Floats) -> Iterator[tuple[Key, Estimate]]:
    yield Key("over_one_offer", name), scores.difference(policy.chances, one_offer)
    obstacle = scores.obstacle(policy.chances)
    for arm in range(scores.n_arms):
        # Against thin arms too, whose wide intervals then stand in the way of a proof.
        spread = scores.spread(policy.chances - scores.probabilities(arm))
        yield Key("over_arm", name, arm), Estimate.unknown(obstacle) if obstacle else spread.estimate()
    robust = decile_curves(scores, policy=policy.chances, ranking=policy.priority)
    weighted = decile_curves(scores, policy=policy.chances, ranking=policy.priority, method="ipw")
    for curve, points in zip(CURVES, (robust.response, robust.gain, weighted.response, weighted.gain), strict=True):
        for share, point in zip(DECILES, points, strict=True):
            yield Key(curve, name, share), point
