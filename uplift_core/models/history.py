"""A binned experiment together with the money behind its outcome."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from uplift_core.campaign.coupons import Coupons, Floats
from uplift_core.forest.trial import Trial

# The cap is so many times the amount that this share of them reach, or that of this rank.
_BEYOND_TOP, _TOP_SHARE, _LEAST_RANK = 4.0, 0.005, 3


@dataclass(frozen=True)
class History:
    trial: Trial  # its outcome is the campaign's objective
    revenue: Floats  # before the discount
    discount: Floats
    coupons: Coupons

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, trial=self.trial.take(rows), revenue=self.revenue[rows], discount=self.discount[rows])

    def without_outliers(self) -> Self:
        """Caps purchases and refunds far beyond all others, such as a wholesale order or a typing error."""
        limits = []
        for amounts in (-self.revenue[self.revenue < 0], self.revenue[self.revenue > 0]):
            rank = max(_LEAST_RANK, int(_TOP_SHARE * len(amounts)))
            limits.append(_BEYOND_TOP * np.sort(amounts)[-rank] if len(amounts) >= 4 * _LEAST_RANK else np.inf)
        revenue = np.clip(self.revenue, -limits[0], limits[1])
        discount = np.minimum(self.discount, self.coupons.discount(self.trial.arm, revenue))
        outcome = self.coupons.value(self.trial.arm, revenue, discount, revenue > 0)
        return replace(self, trial=self.trial.with_outcome(outcome), revenue=revenue, discount=discount)
