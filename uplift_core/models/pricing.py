"""From a buyer's typical basket to the expected basket and discount under each arm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from uplift_core.campaign.coupons import Coupons, Floats
from uplift_core.forest.trial import Trial
from uplift_core.models.archive import stored

_GRID_POINTS = 96
_QUANTILES = 200
_SMOOTHING = 0.15  # in log basket
_PRIOR_BUYERS = 10.0


@stored
@dataclass(frozen=True)
class Pricing:
    log_baskets: Floats  # a grid
    mean_ratio: float  # the mean basket over the typical one
    share_off: Floats  # (arms, grid): the expected discount as a share of the mean basket

    @classmethod
    def learn(cls, buyers: Trial, log_typical: Floats, coupons: Coupons) -> Self:
        """The outcome is the gross basket. Coupons are applied exactly to the baskets' observed spread."""
        ratio, arms = buyers.outcome / np.exp(log_typical), np.arange(buyers.n_arms)
        grid = np.linspace(log_typical.min() - 1, log_typical.max() + 1, _GRID_POINTS)
        mean_ratio = float(np.average(ratio, weights=buyers.weight))
        spread = _equal_slices(ratio, buyers.weight)
        baskets = np.exp(grid)[:, None] * spread
        share_off = coupons.discount(arms[:, None, None], baskets).mean(axis=2) / baskets.mean(axis=1)

        # Baskets bunch just above a minimum, which the spread of all arms together does not show.
        for arm in np.flatnonzero(coupons.min_basket):
            own = buyers.arm == arm
            basket, expected = buyers.outcome[own], mean_ratio * np.exp(log_typical[own])
            foreseen = np.interp(log_typical[own], grid, share_off[arm]) * expected
            surprise = (coupons.discount(arm, basket) - foreseen - coupons.rate[arm] * (basket - expected)) / expected
            nearest = np.rint(np.interp(log_typical[own], grid, np.arange(_GRID_POINTS))).astype(np.intp)
            closeness = np.exp(-(((grid[:, None] - grid) / _SMOOTHING) ** 2) / 2)
            total, count = (
                (closeness * np.bincount(nearest, buyers.weight[own] * values, _GRID_POINTS)).sum(axis=1)
                for values in (surprise, 1.0)
            )
            share_off[arm] += total / (count + _PRIOR_BUYERS)
        return cls(grid, mean_ratio, share_off)

    def basket(self, log_typical: Floats) -> Floats:
        """Both are (rows, arms). A score beyond all that was seen stops at the grid's end."""
        return np.asarray(self.mean_ratio * np.exp(np.clip(log_typical, self.log_baskets[0], self.log_baskets[-1])))

    def share(self, log_typical: Floats) -> Floats:
        per_arm = zip(log_typical.T, self.share_off, strict=True)
        return np.column_stack([np.interp(logs, self.log_baskets, shares) for logs, shares in per_arm]).clip(0, 1)


def _equal_slices(values: Floats, weight: Floats) -> Floats:
    """The means of equally likely slices of the values, which keep the mean of a long tail."""
    order = np.argsort(values)
    mass, total = (np.cumsum(np.append(0, terms[order])) for terms in (weight, weight * values))
    return np.asarray(np.diff(np.interp(np.linspace(0, mass[-1], _QUANTILES + 1), mass, total)) * _QUANTILES / mass[-1])
