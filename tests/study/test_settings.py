import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.study.shop import ARMS, campaign, shop
from uplift_core import UpliftError
from uplift_core.models import SeparateModels
from uplift_core.study import fit_setting

FOREST = SeparateModels(n_estimators=10)
CUSTOMERS = pd.DataFrame({"x": [0, 1]}, index=["a", "b"])
SMALL, NOTHING, BIG, DRAWN = [1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0, 0.5]


@pytest.mark.parametrize(
    ("setting", "coupon", "policy", "effects"),
    [
        ("MT-Rev", None, [SMALL, BIG], [8, 22]),
        ("MT-Conv", None, [SMALL, SMALL], [0.4, 0.4]),
        ("ST-Rev", "big", [NOTHING, BIG], [-6, 22]),
        ("ST-Rev", "small", [SMALL, NOTHING], [8, -4]),
        ("ST-Conv", "big", [NOTHING, BIG], [-0.3, 0.1]),
        ("ST-Conv", None, [DRAWN, DRAWN], [0.05, 0.25]),
    ],
)
def test_each_setting_learns_its_own_question(setting, coupon, policy, effects):
    model = fit_setting(FOREST, setting, shop(30_000)[0], campaign(), coupon=coupon)

    assert list(model.policy(CUSTOMERS)) == ARMS
    assert_allclose(model.policy(CUSTOMERS), policy, atol=0.01)
    assert_allclose(model.priority(CUSTOMERS), effects, atol=0.03 if "Conv" in setting else 1)


@pytest.mark.parametrize("role", ["stratum", "propensity"])
def test_the_pooled_arm_is_the_draw_that_the_policy_makes(role):
    """Each group mostly got the offer that suits it, so its own treated rows gain 6; the even draw loses 10."""
    rng, size = np.random.default_rng(0), 20_000
    x = rng.integers(2, size=size)
    chances = np.array([[0.45, 0.5, 0.05], [0.05, 0.5, 0.45]])[x]
    arm = (rng.random((size, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    frame = pd.DataFrame({"x": x, "arm": np.array(ARMS)[arm], "stratum": x})
    frame["propensity"] = chances[np.arange(size), arm]
    frame["revenue"] = np.array([[60, 50, 20], [20, 50, 60]])[x, arm]

    model = fit_setting(FOREST, "ST-Rev", frame, campaign(columns={role: role}))

    assert_allclose(model.priority(CUSTOMERS), [-10, -10], atol=1.5)
    assert_allclose(model.policy(CUSTOMERS), [NOTHING, NOTHING])


@pytest.mark.parametrize(
    ("setting", "coupon", "objective", "message"),
    [
        ("MT", None, "revenue", "no setting 'MT'"),
        ("ST-Rev", "control", "revenue", "it has small, big"),
        ("MT-Rev", None, "conversion", "need money"),
    ],
)
def test_refusals(setting, coupon, objective, message):
    with pytest.raises(UpliftError, match=message):
        fit_setting(FOREST, setting, shop(100)[0], campaign(objective=objective), coupon=coupon)
