"""Lets the data say whether an offer multiplies the odds of buying, or the chance.

Where many buy the two differ, and assuming the wrong one invents differences between customers.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logit

from uplift_core.forest.binning import Bins
from uplift_core.forest.criteria import Floats
from uplift_core.forest.table_chain import Design
from uplift_core.forest.table_models import Chance, TableLearner
from uplift_core.forest.trial import Trial
from uplift_core.models.archive import stored
from uplift_core.models.importance import sample_rows

_CHANCES = 1e-4, 0.97
_SAMPLE_ROWS = 5000


@stored
@dataclass(frozen=True)
class Proportion:
    chance: Chance  # a first guess, with the same effects on everyone's odds
    shares: Floats
    ratios: Floats  # each arm's buying rate over that of all
    centre: Floats

    @classmethod
    def learn(cls, buying: Trial, design: Design, learner: TableLearner) -> Self:
        chance = learner.chance(buying, np.ones((1, len(buying)), np.float32), design)[0]
        ratios = buying.arm_means / (buying.arm_means * buying.shares).sum()
        uncentred = cls(chance, buying.shares, ratios, np.zeros(buying.n_arms))
        return replace(uncentred, centre=uncentred.departure(sample_rows(buying, _SAMPLE_ROWS).bins).mean(axis=0))

    def departure(self, bins: Bins) -> Floats:
        """Per row and arm, what to add to even effects on the log odds for them to be even on the chance."""
        ones = np.ones((1, len(bins), len(self.shares)), dtype=np.float32)
        usual = (self.chance.expect(bins, ones) * self.shares).sum(axis=1, keepdims=True)
        log_odds = logit(np.clip(usual * self.ratios, *_CHANCES))
        return np.asarray(log_odds - (log_odds * self.shares).sum(axis=1, keepdims=True) - self.centre)
