import numpy as np
import pandas as pd
import pytest

from uplift_core.campaign.coupons import Coupons
from uplift_core.demo.shop import Customers, shop_campaigns, simulate

each_campaign = pytest.mark.parametrize("campaign", shop_campaigns(), ids=lambda campaign: campaign.name)


@each_campaign
def test_the_stated_truth_is_what_experiments_show(campaign):
    customers, coupons = Customers.draw(200_000, seed=1), Coupons.of(campaign)
    test = customers.experiment(campaign, seed=2)
    value, cost = customers.truth(campaign)

    for arm, name in enumerate(campaign.arm_names):
        given = test.arm == name
        revenue = test.revenue[given].to_numpy()
        discount = coupons.discount(arm, revenue)
        profit = coupons.value(arm, revenue, discount, revenue > 0)
        assert given.mean() == pytest.approx(campaign.design[arm], abs=0.005)
        for seen, expected in ((profit, value[name][given]), (coupons.cost(arm, discount), cost[name][given])):
            assert seen.mean() == pytest.approx(expected.mean(), abs=4 * seen.std() / np.sqrt(len(seen)))


@each_campaign
def test_targeting_pays_and_every_arm_is_best_for_someone(campaign):
    value, _ = Customers.draw(5_000, seed=0).truth(campaign)

    assert value.max(axis=1).mean() > 1.08 * value.mean().max()
    assert value.idxmax(axis=1).value_counts(normalize=True).reindex(campaign.arm_names).min() > 0.03


def test_the_seed_fixes_the_shop_and_audiences_are_separate():
    first, second = shop_campaigns()
    history, audience = simulate(first, 300, 200)

    pd.testing.assert_frame_equal(simulate(first, 300, 200)[0], history)
    assert not simulate(first, 300, 200, seed=1)[0].equals(history)
    assert set(audience.records.customer_id).isdisjoint(simulate(second, 300, 200)[1].records.customer_id)
