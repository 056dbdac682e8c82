"""What every estimator promises, including the inputs that break other uplift libraries."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from tests.models.simulated import ARMS, planted, regret
from uplift_core import UpliftError
from uplift_core.models import MTRUF, VARTS, CausalForest, CTSForest, DRLearner, RLearner, SeparateModels, XLearner

SMALL = {"n_estimators": 60, "min_samples_leaf": 40}
ESTIMATORS = {
    "cts": partial(CTSForest, **SMALL),
    "cts_bagged": partial(CTSForest, **SMALL, honest=False, bootstrap=True, max_samples=1.0),
    "mtruf": partial(MTRUF, **SMALL),
    "varts": partial(VARTS, **SMALL),
    "causal_forest": partial(CausalForest, **SMALL),
    "causal_forest_per_arm": partial(CausalForest, **SMALL, per_arm=True),
    "separate_forests": partial(SeparateModels, **SMALL),
    "separate_lightgbm": partial(SeparateModels, base="lightgbm"),
    "x_learner": XLearner,
    "r_learner": RLearner,
    "dr_learner": DRLearner,
}


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return ESTIMATORS[request.param](control="control", n_jobs=1)


def test_planted_effects_are_found_in_numbers_and_categories(estimator):
    X, arm, y, _ = planted()
    fresh, _, _, truth = planted(seed=1)
    predicted = estimator.fit(X, arm, y).predict(fresh)
    assert regret(predicted, truth) < 0.1  # one arm for all loses 1.75
    assert np.abs(predicted - truth).mean(axis=None) < 1  # the arms' means are off by 1.6
    importance = pd.Series(estimator.feature_importances_, estimator.feature_names_in_)
    assert importance[["x", "region"]].sum() > 0.95


def test_an_effect_that_hides_in_missing_values_is_found(estimator):
    X, arm, _, _ = planted()
    y = np.where(arm == "d10", np.where(X.noise.isna(), 3, -1), 0) + np.random.default_rng(1).normal(size=len(X))
    predicted = estimator.fit(X, arm, y).predict(X)
    assert ((predicted.d10 > predicted.control) == X.noise.isna()).mean() > 0.97


def test_revenue_is_not_reduced_to_bought_or_not(estimator):
    X, arm, _, _ = planted(1500)
    predicted = estimator.fit(X, arm, arm.map({"control": 50, "d10": 70, "d20": 90})).predict(X)
    np.testing.assert_allclose(predicted.sub(predicted.control, axis=0), [[0, 20, 40]] * len(X), atol=0.5)


def test_the_least_negative_arm_wins(estimator):
    X, arm, y, truth = planted()
    assert regret(estimator.fit(X, arm, y - 100).predict(X), truth) < 0.1


def test_results_are_named_by_arm_with_control_first(estimator):
    X, arm, _, _ = planted(1500)
    numbered = arm.map({"control": 10, "d10": 5, "d20": 20})
    predicted = estimator.set_params(control=10).fit(X, numbered, numbered * 2.0).predict(X.iloc[::-1])
    assert list(predicted.columns) == [10, 5, 20]
    assert predicted.index.equals(X.index[::-1])
    np.testing.assert_allclose(predicted.mean(), [20, 10, 40], atol=0.5)


def test_a_categorical_arm_keeps_its_order(estimator):
    X, arm, y, truth = planted()
    predicted = estimator.fit(X, pd.Categorical(arm, ARMS[::-1]), y).predict(X)
    assert list(predicted.columns) == ARMS[::-1]
    assert regret(predicted[ARMS], truth) < 0.1


def test_a_tiny_arm_inherits_and_the_others_are_still_split(estimator):
    X, arm, y, truth = planted(8000, shares=(0.4975, 0.4975, 0.005))
    predicted = estimator.fit(X, arm, y).predict(X)
    assert predicted.d20.between(y.min(), y.max()).all()
    assert regret(predicted[ARMS[:2]], truth[:, :2]) < 0.1


@pytest.mark.parametrize("forest", [CTSForest, MTRUF, SeparateModels])
def test_a_small_control_shows_no_effect_where_there_is_none(forest):
    rng = np.random.default_rng(0)
    X, arm = rng.normal(size=(20_000, 4)), rng.choice(ARMS, 20_000, p=[0.1, 0.45, 0.45])
    y = rng.normal(50 + 20 * X[:, 0], 5)

    def effect_at_either_end(**options):
        predicted = forest("control", n_estimators=40, **options).fit(X, arm, y).predict(X)
        return max(abs((predicted.d20 - predicted.control)[side * X[:, 0] > 1.28].mean()) for side in (1, -1))

    assert effect_at_either_end() < 1 < 3 < effect_at_either_end(local_centring=False)


def test_intervals_for_a_truth_value_as_the_arm():
    X, arm, y, _ = planted(600)
    effects = CausalForest(0, n_estimators=20).fit(X, arm != "control", y).predict_effects(X)
    assert list(effects.value.columns) == [True]


def test_a_region_with_treated_rows_only_gets_finite_predictions(estimator):
    X, arm, y, _ = planted(3000)
    kept = (X.x < 0) | (arm != "control")
    assert np.isfinite(estimator.fit(X[kept], arm[kept], y[kept]).predict(X)).all(axis=None)


def test_unequal_propensities_are_not_taken_for_an_effect(estimator):
    """Big spenders mostly got the coupon, which does nothing, and no feature shows who they are."""
    rng = np.random.default_rng(0)
    X, big = planted(20_000)[0], rng.random(20_000) < 0.5
    chance = np.where(big, 0.8, 0.2)
    treated = rng.random(20_000) < chance
    arm, y = np.where(treated, "d10", "control"), 10 * big + rng.normal(size=20_000)

    def effect(**design):
        predicted = estimator.fit(X, arm, y, **design).predict(X)
        return (predicted.d10 - predicted.control).mean()

    assert effect() > 5
    assert effect(propensity=np.where(treated, chance, 1 - chance)) == pytest.approx(0, abs=0.3)
    assert effect(stratum=big) == pytest.approx(0, abs=0.3)


def test_predictions_depend_on_neither_threads_nor_column_order_nor_earlier_calls(estimator):
    X, arm, y, _ = planted(5000)
    first = estimator.set_params(n_jobs=1).fit(X, arm, y).predict(X)
    estimator.predict(X.head(7))
    pd.testing.assert_frame_equal(estimator.predict(X.iloc[:, ::-1].assign(extra=1)), first, check_exact=True)
    pd.testing.assert_frame_equal(
        clone(estimator).set_params(n_jobs=4).fit(X, arm, y).predict(X), first, check_exact=True
    )
    assert not clone(estimator).set_params(random_state=1).fit(X, arm, y).predict(X).equals(first)


def test_new_gaps_and_categories_get_finite_predictions(estimator):
    X, arm, y, _ = planted(1500)
    assert np.isfinite(estimator.fit(X, arm, y).predict(X.assign(x=np.nan, region="moon"))).all(axis=None)


@pytest.mark.parametrize("degenerate", [{"y": 0.0}, {"X": 1.0}])
def test_constant_data_gives_the_arms_means(estimator, degenerate):
    X, arm, y, _ = planted(3000)
    X = pd.DataFrame({"x": np.ones(len(X))}) if "X" in degenerate else X
    y = y * 0 if "y" in degenerate else y
    predicted = estimator.fit(X, arm, y).predict(X)
    np.testing.assert_allclose(predicted, [y.groupby(arm).mean()] * len(X), atol=0.15)


@pytest.fixture
def forest():
    return MTRUF("control", **SMALL)


def test_a_shuffled_series_is_aligned_by_index(forest):
    X, arm, y, _ = planted(1500)
    expected = forest.fit(X, arm, y).predict(X)
    pd.testing.assert_frame_equal(forest.fit(X, arm, y.sample(frac=1, random_state=0)).predict(X), expected)


def test_beside_an_array_a_shuffled_series_needs_another_to_vouch_for_it(forest):
    X, arm, y, _ = planted(600)
    X, order = X.drop(columns="region").to_numpy(), np.random.default_rng(0).permutation(600)
    for arms in (arm, arm.to_numpy()):
        with pytest.raises(UpliftError, match="X has none"):
            forest.fit(X, arms, y[order])
    expected = forest.fit(X[order], arm.to_numpy()[order], y.to_numpy()[order]).predict(X)
    pd.testing.assert_frame_equal(forest.fit(X[order], arm[order], y[order]).predict(X), expected)


def test_arrays_work_by_position(forest):
    X, arm, y, _ = planted(1500)
    X = X.drop(columns="region")
    expected = forest.fit(X, arm, y).predict(X)
    pd.testing.assert_frame_equal(forest.predict(X.to_numpy()), expected)
    pd.testing.assert_frame_equal(forest.fit(X.to_numpy(), list(arm), y.to_numpy()).predict(X.to_numpy()), expected)
    assert 60 * 4 < forest.n_leaves_ < 60 * 10


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, arm, y: (X, arm, y.mask(y.index == 7).rename("spend")), "'spend' has no outcome in row 7"),
        (lambda X, arm, y: (X, arm.mask(arm.index == 7), y), "'arm' has no arm in row 7"),
        (lambda X, arm, y: (X, arm, y.mask(y.index == 7, np.inf)), "infinite outcome in row 7"),
        (lambda X, arm, y: (X, arm, y.mask(y.index == 7, 1e40)), r"outcome beyond 1e\+15 in row 7"),
        (lambda X, arm, y: (X, arm, y.set_axis(y.index + 1)), "another index"),
        (lambda X, arm, y: (X, arm, y[:-1]), "one value for each of the 300 rows"),
        (lambda X, arm, y: (X, ["control"] * len(X), y), "Every row is in the control arm"),
        (lambda X, arm, y: (X, arm.replace("control", "none"), y), "'control' is not among the arms"),
        (lambda X, arm, y: (X[:10], ["control"] * 3 + ["a"] * 3 + ["b"] * 3 + ["c"], y[:10]), "'c' has 1"),
    ],
)
def test_unusable_data_is_refused_by_name(forest, spoil, message):
    with pytest.raises(UpliftError, match=message):
        forest.fit(*spoil(*planted(300)[:3]))


def test_a_missing_feature_is_named(forest):
    X, arm, y, _ = planted(300)
    with pytest.raises(NotFittedError):
        forest.predict(X)
    with pytest.raises(UpliftError, match="lacks the feature column 'region'"):
        forest.fit(X, arm, y).predict(X.drop(columns="region"))


@pytest.mark.parametrize(
    "bad", [{"n_estimators": 0}, {"max_samples": 1.5}, {"max_features": "half"}, {"random_state": -1}, {"n_jobs": "x"}]
)
def test_a_bad_parameter_is_named(forest, bad):
    with pytest.raises(UpliftError, match=f"`{next(iter(bad))}` should"):
        forest.set_params(**bad).fit(*planted(300)[:3])
