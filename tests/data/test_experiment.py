import numpy as np
import pandas as pd
import pytest

from tests.models.simulated import campaign, experiment
from uplift_core.data.experiment import Experiment
from uplift_core.errors import DataError


def test_net_and_gross_revenue_give_the_same_profit():
    gross = experiment()
    net = gross.assign(revenue=gross.revenue * gross.arm.map({"control": 1, "d10": 0.9, "d20": 0.8}))
    expected = gross.revenue * gross.arm.map({"control": 0.45, "d10": 0.35, "d20": 0.25})
    np.testing.assert_allclose(Experiment.from_frame(gross, campaign()).value, expected)
    np.testing.assert_allclose(Experiment.from_frame(net, campaign(revenue_is="net")).value, expected)


def test_only_a_redeemed_coupon_costs():
    frame = experiment().assign(used=lambda rows: rows.x > 0)
    cost = Experiment.from_frame(frame, campaign(columns={"redeemed": "used"})).cost
    np.testing.assert_allclose(cost, frame.revenue * frame.used * frame.arm.map({"control": 0, "d10": 0.1, "d20": 0.2}))


def test_a_blank_is_no_purchase_only_where_the_campaign_says_so():
    frame = experiment()
    frame.loc[[5, 9], "revenue"] = np.nan
    with pytest.raises(DataError, match="'revenue' has no outcome in 2 rows, first in row 5"):
        Experiment.from_frame(frame, campaign())
    assert Experiment.from_frame(frame, campaign(blank_revenue="no_purchase")).revenue[5] == 0


def test_a_pattern_never_matches_a_role_column():
    features = Experiment.from_frame(experiment(), campaign(features=["*"])).features
    assert list(features.columns) == ["level", "noise", "region", "x"]


def test_shares_are_taken_within_strata():
    frame = experiment(300).assign(wave=[1] * 100 + [2] * 200)
    frame["arm"] = np.repeat(["control", "d10", "d20"] * 2, [50, 25, 25, 20, 20, 160])
    propensity = Experiment.from_frame(frame, campaign(columns={"stratum": "wave"})).propensity
    np.testing.assert_allclose(propensity, np.repeat([0.5, 0.25, 0.25, 0.1, 0.1, 0.8], [50, 25, 25, 20, 20, 160]))


DECLARED = {"control": {"probability": 0.5}, "d10": {"probability": 0.25}, "d20": {"probability": 0.25}}


@pytest.mark.parametrize(
    ("spoil", "settings", "message"),
    [
        (lambda f: f.assign(arm=f.arm.mask(f.index == 4, "d30")), {}, "unknown arm 'd30' in row 4"),
        (lambda f: f.assign(arm=f.arm.mask(f.index == 4)), {}, "'arm' has no arm in row 4"),
        (lambda f: f.assign(arm="control"), {}, "'d10' has 0, 'd20' has 0"),
        (lambda f: f.drop(columns="revenue"), {}, "lacks the `revenue` column"),
        (lambda f: f.drop(columns="level"), {}, "No column matches the feature 'level'"),
        (lambda f: pd.concat([f, f.head(3)]), {}, "repeated id in 3 rows"),
        (lambda f: f, {"arms": DECLARED}, "its declared probability gives"),
        (lambda f: f.assign(p=33.3), {"columns": {"propensity": "p"}}, "no probability"),
        (lambda f: f.assign(p=0.9), {"columns": {"propensity": "p"}}, "does not fit the arms"),
        (lambda f: f.assign(wave=f.arm == "d20"), {"columns": {"stratum": "wave"}}, "nobody got the arm"),
        (lambda f: f.assign(used=2), {"columns": {"redeemed": "used"}}, "neither 0 nor 1"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(spoil, settings, message):
    with pytest.raises(DataError, match=message):
        Experiment.from_frame(spoil(experiment()), campaign(**settings))
