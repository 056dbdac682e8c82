"""Which customers a model was fitted on, kept as four bytes of a keyed hash each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uplift_core.campaign import Campaign
from uplift_core.policy.draws import Digests, digest_ids, marks
from uplift_core.store.registry import Seen

# More would handicap the challenger, which is fitted without them.
_MOST_SET_ASIDE = 0.2


@dataclass(frozen=True)
class Roster:
    """Who is behind each row of a history."""

    marks: dict[str, NDArray[np.uint32]]  # of the id and the cluster, by column
    lots: NDArray[np.uint64]  # alike within a cluster, and from run to run

    @classmethod
    def of(cls, history: pd.DataFrame, campaign: Campaign, key: bytes) -> Self:
        names = [name for name in (campaign.columns.id, campaign.columns.cluster) if name and name in history]
        digests = {name: _digests(history[name]) for name in names}
        lots = digests[names[-1]][:, 0] if names else np.arange(len(history), dtype=np.uint64)
        return cls({name: marks(key, found, campaign.name, name) for name, found in digests.items()}, lots)

    def seen(self) -> Seen:
        return Seen(list(self.marks), np.unique(np.concatenate([np.zeros(0, np.uint32), *self.marks.values()])))

    def set_aside(self, seen: Seen) -> NDArray[np.bool_] | None:
        """Whole clusters in which nobody was seen, or None if the two histories name their customers differently."""
        known = [np.isin(found, seen.marks) for name, found in self.marks.items() if name in seen.columns]
        if not known:
            return None
        unseen = ~np.isin(self.lots, self.lots[np.any(known, axis=0)])
        most = int(_MOST_SET_ASIDE * len(unseen))
        if unseen.sum() > most:
            unseen &= self.lots < np.partition(self.lots[unseen], most)[most]
        return unseen


def _digests(labels: "pd.Series[str]") -> Digests:
    return digest_ids(label.encode() for label in labels.tolist())
