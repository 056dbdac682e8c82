"""Repeated splits into a training and a test part, and what figures from overlapping splits add up to."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from uplift_core.evaluation import Estimate
from uplift_core.forest.criteria import Floats
from uplift_core.forest.trial import Trial

PARTS = 3
# One split's test rows train the next one's model, so their errors go together. A policy that follows noise
# alone doubles the variance that way.
_FEEDBACK = 2


def held_out_parts(trial: Trial, splits: int, seed: int) -> Iterator[NDArray[np.bool_]]:
    """Each split's test rows. Every `PARTS` splits in a row test each unit once, with a like part of every arm.

    Buying plays no part. Were each arm's buyers dealt out evenly, an arm that was lucky in training would be
    as lucky in the test, and choosing it would pass for a gain.
    """
    _, first_row, unit = np.unique(trial.unit, return_index=True, return_inverse=True)
    rng, part = np.random.default_rng(seed), np.empty(len(first_row), dtype=np.intp)
    for split in range(splits):
        if split % PARTS == 0:
            part[np.lexsort((rng.random(len(part)), trial.arm[first_row]))] = np.arange(len(part)) % PARTS
        yield part[unit] == split % PARTS


def over_splits(estimates: Sequence[Estimate], learned: bool = True) -> Estimate:
    """The mean of the splits' figures. Its error stops falling once every customer has been tested."""
    for estimate in estimates:
        if not estimate.known:
            return estimate
    value, low, high, error = np.array([(each.value, each.low, each.high, each.se) for each in estimates]).T
    kept = min(1.0, (_FEEDBACK if learned else 1) / min(len(estimates), PARTS))
    mean = float(value.mean())
    down, up, se = (float(np.sqrt(kept * np.mean(reach**2))) for reach in (value - low, high - value, error))
    return Estimate(mean, mean - down, mean + up, se)


def p_over_splits(p_values: Floats) -> Floats:
    """About twice the median along the first axis, which is a p-value however the splits depend (Rüger, 1978)."""
    middle = len(p_values) // 2 + 1
    return np.asarray(np.minimum(np.sort(p_values, axis=0)[middle - 1] * len(p_values) / middle, 1))
