"""A simulated shop whose customers' true response to every coupon is known.

Regulars buy anyway, so a coupon only costs. Bargain hunters respond to a small one, lapsed customers only to a
large one, and a minimum basket decides whom a fixed coupon reaches at all.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from uplift_core.campaign import Campaign
from uplift_core.campaign.coupons import Coupons, Floats
from uplift_core.resources import bundled

# A basket is the customer's usual one times one of these, each as likely, so that expectations are exact sums.
_BASKET_FACTORS = np.exp(0.3 * ndtri((np.arange(40) + 0.5) / 40))
_BASKET_BY_CATEGORY = {"fashion": 60.0, "home": 90.0, "sports": 70.0, "beauty": 35.0, "books": 28.0}
_SHARE_BY_ACQUISITION = {"search": 0.35, "direct": 0.25, "social": 0.2, "voucher site": 0.2}


def shop_campaigns() -> list[Campaign]:
    return [Campaign.from_file(path) for path in sorted(bundled("examples").glob("shop_*.yaml"))]


@dataclass(frozen=True)
class Customers:
    """What the shop has on record about some customers, and the traits behind it, which no model sees."""

    records: pd.DataFrame
    usual_basket: Floats
    log_odds: Floats  # of a purchase without a coupon
    sensitivity: Floats  # the most that a coupon adds to the log odds
    threshold: Floats  # the share off at which half of that is reached

    @classmethod
    def draw(cls, count: int, seed: int, first_id: int = 1) -> Self:
        rng = np.random.default_rng([seed, first_id])
        category = rng.choice(list(_BASKET_BY_CATEGORY), count, p=[0.3, 0.2, 0.2, 0.15, 0.15])
        acquired_by = rng.choice(list(_SHARE_BY_ACQUISITION), count, p=list(_SHARE_BY_ACQUISITION.values()))
        usual_basket = pd.Series(category).map(_BASKET_BY_CATEGORY).to_numpy() * rng.lognormal(0, 0.3, count)
        activity = rng.gamma(2.0, 0.5, count)
        hunter = rng.random(count) < np.where(acquired_by == "voucher site", 0.8, 0.12)
        new = rng.random(count) < 0.1
        days = np.ceil(rng.exponential(110 / (0.3 + activity)))
        orders = np.where(new | (days > 365), 0, 1 + rng.poisson(3 * activity))
        lapsed = np.where(new, 0, expit((days - 150) / 15))
        has_cart = rng.random(count) < 0.35

        def blank(values: Floats, missing: object) -> Floats:
            return np.where(np.asarray(missing), np.nan, values)

        records = pd.DataFrame(
            {
                "customer_id": [f"C{number:07d}" for number in range(first_id, first_id + count)],
                "days_since_last_order": blank(days, new),
                "orders_last_year": orders,
                "orders_with_coupon": rng.binomial(orders, np.where(hunter, 0.8, 0.08)),
                "average_basket": blank((usual_basket * rng.lognormal(0, 0.12, count)).round(2), new),
                "cart_value": blank((usual_basket * rng.lognormal(0, 0.25, count)).round(2), ~has_cart),
                "newsletter_open_rate": blank(rng.beta(1 + 2 * activity, 4).round(2), rng.random(count) < 0.15),
                "visits_last_month": rng.poisson(4 * activity),
                "age": blank(rng.triangular(18, 32, 80, count).round(), rng.random(count) < 0.25),
                "favourite_category": pd.Series(category).mask(new),
                "acquired_by": acquired_by,
                "device": rng.choice(["phone", "desktop", "tablet"], count, p=[0.6, 0.33, 0.07]),
            }
        )
        return cls(
            records=records,
            usual_basket=usual_basket,
            log_odds=-2.0 + 0.7 * (activity - 1) + 0.4 * has_cart - 0.9 * lapsed - 0.7 * hunter - 0.4 * new,
            sensitivity=np.select([hunter, new], [1.8, 1.3], default=0.15 + 2.3 * lapsed),
            threshold=np.select([hunter, new], [0.05, 0.12], default=0.08 + 0.085 * lapsed),
        )

    def experiment(self, campaign: Campaign, seed: int) -> pd.DataFrame:
        """A randomized test on these customers: their records, the arm each was given, and the gross revenue."""
        rng, count = np.random.default_rng(seed), len(self.records)
        arm = rng.choice(len(campaign.arms), count, p=campaign.design)
        basket = self._basket(rng.choice(_BASKET_FACTORS, count))
        bought = rng.random(count) < self._chance(Coupons.of(campaign).discount(arm, basket) / basket)
        columns = campaign.columns
        return self.records.assign(**{columns.arm: np.array(campaign.arm_names)[arm], columns.revenue: basket * bought})

    def truth(self, campaign: Campaign) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The true expected objective and the true expected cost, each with a column per arm."""
        coupons, arms = Coupons.of(campaign), np.arange(len(campaign.arms))[:, None]
        value, cost = np.zeros((2, len(arms), len(self.records)))
        for factor in _BASKET_FACTORS:
            basket = self._basket(factor)
            discount = coupons.discount(arms, basket)
            chance = self._chance(discount / basket)
            value += coupons.value(arms, chance * basket, chance * discount, chance) / len(_BASKET_FACTORS)
            cost += coupons.cost(arms, chance * discount) / len(_BASKET_FACTORS)
        return pd.DataFrame(value.T, columns=campaign.arm_names), pd.DataFrame(cost.T, columns=campaign.arm_names)

    def _basket(self, factor: Floats) -> Floats:
        return (self.usual_basket * factor).round(2)

    def _chance(self, share_off: Floats) -> Floats:
        appeal = np.where(share_off > 0, expit((share_off - self.threshold) / 0.015), 0.0)
        return np.asarray(expit(self.log_odds + self.sensitivity * appeal))


def simulate(campaign: Campaign, tested: int, audience: int, seed: int = 0) -> tuple[pd.DataFrame, Customers]:
    """A campaign's past test, and today's audience. The two channels have no customer in common."""
    first_id = 1 if campaign.channel == "newsletter" else 5_000_001
    history = Customers.draw(tested, seed, first_id).experiment(campaign, seed)
    return history, Customers.draw(audience, seed, first_id + tested)
