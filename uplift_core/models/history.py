"""A binned experiment together with the money behind its outcome."""

from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from uplift_core.campaign.coupons import Coupons, Floats
from uplift_core.forest.trial import Trial


@dataclass(frozen=True)
class History:
    trial: Trial  # its outcome is the campaign's objective
    revenue: Floats  # before the discount
    discount: Floats
    coupons: Coupons

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, trial=self.trial.take(rows), revenue=self.revenue[rows], discount=self.discount[rows])
