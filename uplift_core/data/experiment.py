"""A randomized campaign's table, checked and priced by the campaign's terms."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from uplift_core.campaign import Campaign
from uplift_core.campaign.coupons import Coupons, Floats
from uplift_core.data.design import MIN_ARM_ROWS, plausible_counts
from uplift_core.data.features import as_numbers, as_table, factorize_as_text, refuse_rows, require_columns
from uplift_core.data.propensity import Indices, group_codes, logged_propensity, observed_shares, shares_within
from uplift_core.errors import DataError


@dataclass(frozen=True)
class Experiment:
    """Row-aligned arrays. `arm` indexes the campaign's arms, and `unit` numbers what was randomized together."""

    campaign: Campaign
    features: pd.DataFrame
    arm: Indices
    propensity: Floats
    unit: Indices
    revenue: Floats  # before the discount
    discount: Floats

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, campaign: Campaign) -> Self:
        table, columns = as_table(frame), campaign.columns
        for role, name in columns.named.items():
            if role != "id":
                require_columns(table, [name], f"`{role}`")
        features = table[campaign.select_features(table.columns)]
        arm = _arm_indices(table[columns.arm], campaign)
        require_rows_per_arm(arm, campaign.arm_names)
        if columns.cluster:
            unit = group_codes(table[columns.cluster])
        else:
            require_unique_ids(table, columns.id, "If customers recur, name their column as `columns.cluster`.")
            unit = np.arange(len(table))
        revenue, discount = _baskets(table, campaign, arm)
        return cls(campaign, features, arm, _propensity(table, campaign, arm, unit), unit, revenue, discount)

    @property
    def value(self) -> Floats:
        """The campaign's objective, as each customer realised it."""
        return Coupons.of(self.campaign).value(self.arm, self.revenue, self.discount, self.revenue > 0)

    @property
    def cost(self) -> Floats:
        return Coupons.of(self.campaign).cost(self.arm, self.discount)


def require_rows_per_arm(arm: Indices, names: Sequence[Hashable]) -> None:
    counts = np.bincount(arm, minlength=len(names))
    if small := [f"{name!r} has {count}" for name, count in zip(names, counts, strict=True) if count < MIN_ARM_ROWS]:
        raise DataError(
            f"Every arm needs at least {MIN_ARM_ROWS} rows, but {', '.join(small)}. "
            "Collect more data, or leave such an arm out."
        )


def require_unique_ids(table: pd.DataFrame, column: str, remedy: str) -> None:
    if column in table.columns:
        refuse_rows(table[column].isna(), column, "no id")
        refuse_rows(table[column].duplicated(), column, "a repeated id", remedy)


def finite_outcomes(column: pd.Series, name: str, remedy: str = "") -> Floats:
    values = as_numbers(column, name)
    refuse_rows(pd.Series(np.isnan(values), index=column.index), name, "no outcome", remedy)
    refuse_rows(pd.Series(np.isinf(values), index=column.index), name, "an infinite outcome")
    return values


def _arm_indices(column: pd.Series, campaign: Campaign) -> Indices:
    name = campaign.columns.arm
    refuse_rows(column.isna(), name, "no arm")
    codes, labels = factorize_as_text(column)
    arm = pd.Index(campaign.arm_names).get_indexer(labels)[codes]
    if (arm < 0).any():
        first = codes[np.argmin(arm)]
        remedy = f"The campaign's arms are {', '.join(campaign.arm_names)}."
        refuse_rows(pd.Series(codes == first, index=column.index), name, f"the unknown arm {labels[first]!r}", remedy)
    return arm


def _baskets(table: pd.DataFrame, campaign: Campaign, arm: Indices) -> tuple[Floats, Floats]:
    columns, coupons = campaign.columns, Coupons.of(campaign)
    recorded = pd.Series(as_numbers(table[columns.revenue], columns.revenue), index=table.index)
    if campaign.blank_revenue == "no_purchase":
        recorded = recorded.fillna(0.0)
    remedy = "Fill it in, or set `blank_revenue: no_purchase` if a blank means that nothing was bought."
    revenue = finite_outcomes(recorded, columns.revenue, remedy)
    redeemed = None
    if columns.redeemed:
        flags = pd.Series(as_numbers(table[columns.redeemed], columns.redeemed), index=table.index)
        could_redeem = (revenue > 0) & (coupons.rate + coupons.amount > 0)[arm]
        refuse_rows(~flags.isin([0, 1]) & (flags.notna() | could_redeem), columns.redeemed, "neither 0 nor 1")
        redeemed = (flags == 1).to_numpy()
    if campaign.revenue_is == "net":
        gross = coupons.gross(arm, revenue, redeemed)
        return gross, gross - revenue
    return revenue, coupons.discount(arm, revenue, True if redeemed is None else redeemed)


def _propensity(table: pd.DataFrame, campaign: Campaign, arm: Indices, unit: Indices) -> Floats:
    """The probability of the arm that each row received."""
    columns = campaign.columns
    if columns.propensity:
        return logged_propensity(table[columns.propensity], arm, unit, campaign.arm_names)
    if columns.stratum:
        return shares_within(table[columns.stratum], arm, campaign.arm_names)
    if design := campaign.design:
        _require_declared_counts(arm[np.unique(unit, return_index=True)[1]], design, campaign)
        return np.array(design)[arm]
    return observed_shares(arm)


def _require_declared_counts(draws: Indices, design: list[float], campaign: Campaign) -> None:
    counts = np.bincount(draws, minlength=len(design))
    for name, count, low, high in zip(campaign.arm_names, counts, *plausible_counts(len(draws), design), strict=True):
        if not low <= count <= high:
            raise DataError(
                f"Column {campaign.columns.arm!r} has the arm {name!r} {count:,} times, but its declared probability "
                f"gives {low:,} to {high:,}. Rows are missing, or `probability` is not the test's design."
            )
