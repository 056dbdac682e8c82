"""The coupon's arithmetic. Nothing else in the product turns a basket into a discount or a profit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uplift_core.campaign.spec import Campaign, Objective

Floats = NDArray[np.float64]

# Undoing a discount can land a hair under a minimum basket that the purchase did reach.
_HALF_CENT = 0.005


@dataclass(frozen=True)
class Coupons:
    """The terms of every arm. Methods take arm indices, which broadcast against the amounts."""

    rate: Floats
    amount: Floats
    min_basket: Floats
    contact_cost: Floats
    margin: float
    objective: Objective

    @classmethod
    def of(cls, campaign: Campaign) -> Self:
        arms = campaign.arms.values()
        return cls(
            rate=np.array([arm.percent / 100 for arm in arms]),
            amount=np.array([arm.amount for arm in arms]),
            min_basket=np.array([arm.min_basket for arm in arms]),
            contact_cost=np.array([arm.contact_cost for arm in arms]),
            margin=campaign.margin or 1.0,
            objective=campaign.objective,
        )

    def discount(self, arm: ArrayLike, basket: ArrayLike, redeemed: ArrayLike = True) -> Floats:
        """What the coupon takes off a gross basket: on every qualifying purchase, unless `redeemed` denies it."""
        arm, basket = np.asarray(arm), np.asarray(basket, dtype=np.float64)
        qualifies = (basket > 0) & (basket > self.min_basket[arm] - _HALF_CENT) & np.asarray(redeemed)
        return np.where(qualifies, basket * self.rate[arm] + np.minimum(self.amount[arm], basket), 0.0)

    def gross(self, arm: ArrayLike, paid: ArrayLike, redeemed: ArrayLike | None = None) -> Floats:
        """The basket before the discount, from what the customer paid.

        A payment counts as redeeming if the basket that it implies qualifies. Paying nothing is no
        purchase, unless `redeemed` says that a fixed coupon covered it all.
        """
        arm, paid = np.asarray(arm), np.asarray(paid, dtype=np.float64)
        used = paid > 0 if redeemed is None else np.asarray(redeemed) & (paid >= 0)
        implied = paid / (1 - self.rate[arm]) + self.amount[arm]
        return np.where(self.discount(arm, implied, used) > 0, implied, paid)

    def cost(self, arm: ArrayLike, discount: ArrayLike) -> Floats:
        """What counts against a budget. Linear, so it also holds for an expected discount."""
        return np.asarray(np.asarray(discount) + self.contact_cost[np.asarray(arm)], dtype=np.float64)

    def value(self, arm: ArrayLike, revenue: ArrayLike, discount: ArrayLike, bought: ArrayLike) -> Floats:
        """The campaign's objective. Linear, so it also holds for expected revenue, discount and buying."""
        if self.objective == "conversion":
            return np.asarray(bought, dtype=np.float64)
        gross = np.asarray(revenue, dtype=np.float64)
        return gross if self.objective == "revenue" else self.margin * gross - self.cost(arm, discount)
