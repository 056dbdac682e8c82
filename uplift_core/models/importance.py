"""Which features a model's effects depend on. It asks for predictions only, so it suits every learner."""

from collections.abc import Callable

import numpy as np

from uplift_core.forest.binning import Bins
from uplift_core.forest.criteria import Floats
from uplift_core.forest.jit import blocks
from uplift_core.forest.trial import Trial

IMPORTANCE_ROWS = 500
_FEATURES_AT_ONCE = 16


def sample_rows(trial: Trial, count: int) -> Trial:
    """Up to `count` rows in random order, the same ones each time."""
    return trial.take(np.random.default_rng(0).choice(len(trial), min(count, len(trial)), replace=False))


def effect_importance(predict: Callable[[Bins], Floats], sample: Bins) -> Floats:
    """The squared change in the differences between arms when a row takes another row's value; sums to one."""
    original, change = predict(sample), np.zeros(sample.shape[1])
    for group in blocks(sample.shape[1], _FEATURES_AT_ONCE):
        variants = np.tile(sample, (group.stop - group.start, 1, 1))
        for feature, variant in enumerate(variants, group.start):
            variant[:, feature] = np.roll(sample[:, feature], 1)
        shifts = predict(variants.reshape(-1, sample.shape[1])).reshape(-1, *original.shape) - original
        change[group] = shifts.var(axis=2).mean(axis=1)
    # Rounding alone moves a model without heterogeneity a little.
    return change / change.sum() if change.sum() > 1e-12 * np.square(original).mean() else np.zeros_like(change)
