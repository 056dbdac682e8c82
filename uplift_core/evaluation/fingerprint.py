"""Notices a model's training rows without keeping them.

Rows are known by short hashes of their features, arm and revenue. Different customers can be alike in all of
these, so a match proves nothing by itself. But a fresh row equals some training row about as often as a training
row equals another, whereas a training row always finds itself.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from uplift_core.data.experiment import Experiment
from uplift_core.data.features import as_numbers, factorize_as_text, learn_features
from uplift_core.errors import DataError

Hashes = NDArray[np.uint32]

_MOST_HASHES = 16_384
_FALSE_ALARM = 1e-6
_LEAST_OVERLAP = 0.02
_MANTISSA_STEPS = 4096


@dataclass(frozen=True, eq=False)
class Fingerprint:
    hashes: Hashes  # the smallest distinct ones, ascending
    counts: NDArray[np.uint32]  # of training rows with each
    limit: int  # every training row's hash up to this is kept

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        hashes, counts = np.unique(_row_hashes(experiment), return_counts=True)
        limit = hashes[_MOST_HASHES - 1] if len(hashes) > _MOST_HASHES else np.iinfo(np.uint32).max
        return cls(hashes[:_MOST_HASHES].copy(), counts[:_MOST_HASHES].astype(np.uint32), int(limit))

    def refuse_overlap(self, experiment: Experiment) -> None:
        hashes = _row_hashes(experiment)
        hashes = hashes[hashes <= self.limit]
        single = self.hashes[self.counts == 1]
        expected = 2 * (self.counts == 2).sum() + 3
        matches, strangers = np.isin(single, hashes).sum(), len(np.setdiff1d(hashes, self.hashes))
        chance = expected / (expected + len(single))
        if matches and bdtrc(matches - 1, matches + strangers, chance) < _FALSE_ALARM:
            raise DataError("The model was trained on these rows, so figures from them would flatter it.")


def _row_hashes(experiment: Experiment) -> Hashes:
    columns = {"arm": experiment.arm, "revenue": _rounded(experiment.revenue)}
    for place, feature in enumerate(learn_features(experiment.features)):
        column = experiment.features[feature.name]
        if feature.kind == "category":
            codes, labels = factorize_as_text(column)
            columns[str(place)] = np.append(pd.util.hash_array(labels.to_numpy(object)), np.uint64(0))[codes]
        else:
            columns[str(place)] = _rounded(feature.numbers(column))
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy().astype(np.uint32)


def _rounded(numbers):
    return np.nan_to_num(numbers.astype(np.float32)) + 0.0
