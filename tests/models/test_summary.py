"""What a fit says about itself."""

import numpy as np
import pandas as pd
import pytest

from tests.models.simulated import campaign, experiment, planted
from uplift_core import UpliftError, fit
from uplift_core.models import MTRUF, CampaignModel

REVENUE = campaign(
    objective="revenue", model="causal_forest", model_options={"min_samples_leaf": 50, "n_estimators": 100}
)


@pytest.fixture(scope="module")
def model():
    return CampaignModel.from_bytes(fit(experiment(9000), REVENUE).to_bytes())


def test_the_stored_figures_cover_the_true_value(model):
    held_out, truth = model.summary()["held_out"], planted(50_000, seed=1)[3]
    assert held_out["rows"] == pytest.approx(2700, rel=0.05)
    assert held_out["policy"]["low"] < truth.max(axis=1).mean() < held_out["policy"]["high"]
    assert held_out["proven"]


def test_an_overfitted_model_is_not_flattered():
    frame = experiment(4000).assign(revenue=np.random.default_rng(0).exponential(10, 4000))
    memorizing = campaign(
        objective="revenue", model="separate", model_options={"min_samples_leaf": 1, "n_estimators": 20}
    )
    held_out = fit(frame, memorizing).held_out
    assert held_out["policy"]["low"] < 10 < held_out["policy"]["high"]
    assert not held_out["proven"]


def test_training_rows_are_refused_and_fresh_ones_judged(model):
    with pytest.raises(UpliftError, match="trained on"):
        model.evaluate(experiment(9000).sample(3000, random_state=0))
    truth = pd.DataFrame(planted(3000, seed=5)[3], columns=model.campaign.arm_names)
    assert model.evaluate(experiment(3000, seed=5), truth).truth.regret < 0.05


def test_importance_names_what_drives_the_effect_and_not_the_baseline(model):
    assert list(model.importance)[:2] == ["region", "x"]
    assert model.importance["level"] < 0.02


def test_the_rules_spell_out_the_planted_policy(model):
    tree = model.summary()["policy_tree"]
    rules = {rule["arm"]: sorted(rule["when"]) for rule in tree["rules"]}
    assert len(tree["rules"]) == 3
    assert rules["d20"] == ["region is north"]
    assert rules["d10"][0] == "region is east or south or west"
    assert float(rules["d10"][1].removeprefix("x is above ")) == pytest.approx(0, abs=0.1)
    assert 0.97 < tree["keeps"] <= 1 + 1e-9

    fresh = experiment(3000, seed=5)
    assert (model.assign_by_rules(fresh) == model.assign(fresh).arm).mean() > 0.97


def test_a_model_without_gain_has_one_rule():
    frame = experiment().assign(revenue=100.0)
    tree = fit(frame, campaign(), held_out=0).summary()["policy_tree"]
    assert tree == {"rules": [{"when": [], "arm": "control", "share": 1.0}], "keeps": None}


def test_a_useless_first_draw_of_features_does_not_end_a_tree():
    X, arm, _, _ = planted(4000)
    y = np.where((X.region == "north") & (arm == "d10"), 200.0, 100.0)
    X = X[["region"]].assign(flag=X.x > 3)  # too rare to split on
    predicted = MTRUF("control", n_estimators=20, min_samples_leaf=50).fit(X, arm, y).predict(X)
    np.testing.assert_allclose(predicted.d10, np.where(X.region == "north", 200, 100), rtol=1e-2)
