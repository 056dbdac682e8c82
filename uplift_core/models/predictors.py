"""What learning leaves behind: plain data that turns binned rows into one number per arm."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from uplift_core.forest.binning import Bins
from uplift_core.forest.criteria import Floats
from uplift_core.forest.trees import Trees
from uplift_core.models.archive import stored


class Predictor(Protocol):
    def predict(self, bins: Bins, threads: int) -> Floats:
        """Shaped (rows, outputs); the outputs are the arms unless the predictor says otherwise."""


@stored
@dataclass(frozen=True)
class LeafAverage:
    """A forest whose leaves each estimate every output."""

    trees: Trees

    def predict(self, bins: Bins, threads: int) -> Floats:
        return self.trees.sum(bins, threads) / len(self.trees)


@stored
@dataclass(frozen=True)
class ScaledMeans:
    """Each arm's mean, times a factor per customer from boosted trees that see the arm as their last feature."""

    means: Floats
    trees: Trees

    def predict(self, bins: Bins, threads: int) -> Floats:
        expected = np.zeros((len(bins), len(self.means)))
        with_arm = np.column_stack([bins, np.zeros(len(bins), dtype=np.uint8)])
        for arm in np.flatnonzero(self.means):
            with_arm[:, -1] = arm
            expected[:, arm] = self.means[arm] * np.exp(self.trees.sum(with_arm, threads)[:, 0])
        return expected
