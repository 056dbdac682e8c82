"""Learns the discount that each arm would give away to each customer."""

import numpy as np

from uplift_core.forest.ensemble import Trial
from uplift_core.models.boosting import boost
from uplift_core.models.predictors import Predictor, ScaledMeans


def learn_discount(trial: Trial, seed: int, threads: int) -> Predictor:
    """One Poisson model over all coupons, as who buys much is mostly the same under each. The outcome is the discount."""
    means = trial.arm_means
    coupons = trial.take(means[trial.arm] > 0)
    with_arm = np.column_stack([coupons.bins, coupons.arm.astype(np.uint8)])
    is_category = np.append(trial.layout.is_category, True)
    relative = coupons.outcome / means[coupons.arm]
    weight = trial.weight[means[trial.arm] > 0]
    start = np.zeros(len(coupons))
    trees = boost(with_arm, is_category, relative, weight, coupons.unit, start, seed, threads, objective="poisson")
    return ScaledMeans(means, trees)
