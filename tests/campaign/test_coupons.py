"""The coupon's arithmetic, against values worked out on paper and against its invariants."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uplift_core.campaign import Campaign
from uplift_core.campaign.coupons import Coupons

ARMS = {
    "control": {},
    "mail": {"contact_cost": 0.05},
    "P10": {"percent": 10},
    "P20 from 50": {"percent": 20, "min_basket": 50},
    "A10": {"amount": 10},
    "A10 from 50": {"amount": 10, "min_basket": 50, "contact_cost": 0.01},
}
ARM = {name: index for index, name in enumerate(ARMS)}
seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)
cents = st.integers(0, 100_000).map(lambda count: count / 100)
terms = st.one_of(
    st.fixed_dictionaries({"percent": st.integers(1, 99), "min_basket": cents}),
    st.fixed_dictionaries({"amount": cents, "min_basket": cents}),
)


def coupons(arms=ARMS, **changes):
    keys = {"name": "autumn", "control": "control", "margin": 0.4, "features": ["x"], "arms": {"control": {}} | arms}
    return Coupons.of(Campaign.from_dict(keys | changes))


@pytest.mark.parametrize(
    ("arm", "basket", "discount", "cost", "profit"),
    [
        ("control", 100, 0, 0, 40),
        ("mail", 0, 0, 0.05, -0.05),
        ("P10", 80, 8, 8, 24),
        ("P10", -30, 0, 0, -12),
        ("P20 from 50", 49.99, 0, 0, 19.996),
        ("P20 from 50", 50, 10, 10, 10),
        ("A10", 0, 0, 0, 0),
        ("A10", 6, 6, 6, -3.6),
        ("A10 from 50", 40, 0, 0.01, 15.99),
        ("A10 from 50", 80, 10, 10.01, 21.99),
    ],
)
def test_discount_cost_and_profit(arm, basket, discount, cost, profit):
    assert coupons().discount(ARM[arm], basket) == pytest.approx(discount)
    assert coupons().cost(ARM[arm], discount) == pytest.approx(cost)
    assert coupons().value(ARM[arm], basket, discount, basket > 0) == pytest.approx(profit)


@pytest.mark.parametrize(("objective", "values"), [("revenue", [80, 0]), ("conversion", [1, 0])])
def test_other_objectives_ignore_margin_and_cost(objective, values):
    priced = coupons(objective=objective, margin=None)
    assert list(priced.value(ARM["A10 from 50"], [80, 0], [10, 0], [True, False])) == values


def test_a_coupon_that_was_not_redeemed_costs_nothing():
    assert list(coupons().discount(ARM["P10"], [80, 80], [True, False])) == [8, 0]


def test_arms_broadcast_against_baskets():
    table = coupons().discount(np.arange(len(ARMS)), [[5], [100]])
    np.testing.assert_allclose(table, [[0, 0, 0.5, 0, 5, 0], [0, 0, 10, 20, 10, 10]])


@pytest.mark.parametrize(
    ("arm", "paid", "redeemed", "basket"),
    [
        ("control", 72, None, 72),
        ("P10", 72, None, 80),
        ("P10", 72, False, 72),
        ("P10", -9, None, -9),
        ("P20 from 50", 40, None, 50),
        ("P20 from 50", 39, None, 39),
        ("A10 from 50", 45, None, 55),
        ("A10 from 50", 45, False, 45),
        ("A10", 0, None, 0),
        ("A10", 0, True, 10),
    ],
)
def test_the_basket_behind_a_payment(arm, paid, redeemed, basket):
    assert coupons().gross(ARM[arm], paid, redeemed) == pytest.approx(basket)


@seeded
@given(terms, cents, cents)
def test_a_discount_fits_in_its_basket_and_grows_with_it(offer, basket, more):
    small, large = coupons({"offer": offer}).discount(1, [basket, basket + more])
    assert 0 <= small <= basket
    assert small <= large


@seeded
@given(terms, cents)
def test_gross_undoes_the_discount(offer, basket):
    priced = coupons({"offer": offer})
    discount = priced.discount(1, basket)
    # A fixed coupon that covers the whole basket hides its size.
    expected = max(basket, offer.get("amount", 0)) if discount else basket
    assert priced.gross(1, basket - discount, discount > 0) == pytest.approx(expected)


@seeded
@given(terms, st.lists(cents, min_size=1, max_size=5))
def test_the_value_of_expectations_is_the_expected_value(offer, baskets):
    priced, baskets = coupons({"offer": offer | {"contact_cost": 0.3}}), np.array(baskets)
    outcomes = baskets, priced.discount(1, baskets), baskets > 0
    assert priced.value(1, *map(np.mean, outcomes)) == pytest.approx(priced.value(1, *outcomes).mean(), abs=1e-9)
