import numpy as np
import pandas as pd
import pytest

from benchmarks.study import main as benchmark
from tests.study.shop import ARMS, campaign, shop
from uplift_core import UpliftError
from uplift_core.report.study import study_report
from uplift_core.study import rank_across, run_study
from uplift_core.study.judging import TRULY_BEST_ARM
from uplift_core.study.wording import verdict


@pytest.fixture(scope="module")
def study():
    frame, truth = shop()
    return run_study(frame, campaign(), models=["dr_learner"], splits=3, trees=10, truth=truth)


def test_the_papers_ten_and_a_further_model_are_judged_in_the_same_money(study):
    """Perfect targeting earns 23 by money and 10 by buying; a drawn offer earns 13, and `big` for all 16."""
    expected = {f"MT-Rev {learner}": 23 for learner in ("CTS", "MTRUF", "SMA", "CF")}
    for setting, value in {"MT-Conv": 10, "ST-Rev": 13, "ST-Conv": 13}.items():
        expected |= {f"{setting} SMA": value, f"{setting} CF": value}
    expected |= {"dr_learner": 23, "One offer for all": 16}

    assert study.policies == list(expected)
    assert study.true_value(TRULY_BEST_ARM) == pytest.approx(study.true_value("One offer for all"))
    for name, value in expected.items():
        assert study.true_value(name) == pytest.approx(value, abs=0.6)
        assert study.value(name).low < study.true_value(name) < study.value(name).high
        assert study.beats_every_arm(name) == (value == 23)
    assert "earn more than those of all three" in verdict(study)[0]


@pytest.mark.parametrize("curve", ["gain", "ipw_gain"])
def test_a_curve_takes_the_best_customers_first(study, curve):
    points = study.curve("MT-Rev CF", curve)

    for point, truth in zip(points, np.cumsum([2.2] * 5 + [0.8] * 5), strict=True):
        assert abs(point.value - truth) < 3 * point.se


def test_the_rank_test_finds_the_differences_that_there_are(study):
    test = study.rank_test()

    assert test.p_value < 0.01
    assert test.table.loc["MT-Conv SMA", "holland"] < 0.01
    assert test.table.loc["MT-Rev CF", "holland"] == 1


def test_without_an_effect_every_value_stays_near_the_truth():
    """Features that tell all rows apart: a row on both sides of a split would be recognised, and inflate the value."""
    rng, size = np.random.default_rng(3), 12_000
    frame = pd.DataFrame(rng.normal(size=(size, 9))).add_prefix("x")
    frame["arm"], frame["revenue"] = rng.choice(ARMS, size), (rng.random(size) < 0.05) * rng.exponential(70, size)

    study = run_study(frame, campaign(features=["x*"]), splits=3, trees=30)

    for name in study.policies:
        assert abs(study.value(name).value - 3.5) < 2.5 * study.value(name).se < 1.5
    assert study.rank_test().p_value > 0.05
    assert verdict(study)[-1].startswith("No model was shown")


def test_one_seed_gives_one_study_on_any_number_of_threads():
    frame = shop(1500)[0]
    first, second = (run_study(frame, campaign(), splits=1, trees=4, n_jobs=jobs).tables() for jobs in (1, 3))

    for name, table in first.items():
        pd.testing.assert_frame_equal(table, second[name])


def test_too_few_buyers_give_words_and_no_numbers():
    study = run_study(shop(90)[0], campaign(), splits=1, trees=4)

    assert "cannot be estimated" in verdict(study)[0]
    assert study.tables()["values"]["value"].isna().all()
    assert "Too few customers bought" in study_report(study)


def test_an_arm_in_one_cluster_cannot_be_split():
    frame = shop(300)[0]
    frame["store"] = np.where(frame["arm"] == "big", -1, frame.index)

    with pytest.raises(UpliftError, match="'big' is too small to split"):
        run_study(frame, campaign(columns={"cluster": "store"}))


def test_a_further_model_copes_with_a_stratum_that_a_split_empties():
    frame = shop(3000)[0].assign(wave=1)
    frame.loc[frame.groupby("arm").head(1).index, "wave"] = 2

    study = run_study(frame, campaign(columns={"stratum": "wave"}), models=["r_learner"], splits=3, trees=2)

    assert study.beats_every_arm("r_learner")


def test_across_data_sets_each_is_one_block(study):
    others = {str(seed): run_study(shop(3000, seed)[0], campaign(), splits=1, trees=4) for seed in (1, 2)}

    test = rank_across({"first": study, **others})

    assert test.blocks == 3
    assert "dr_learner" not in test.table.index
    assert test.table["mean_rank"].idxmin().startswith("MT-Rev")
    with pytest.raises(UpliftError, match="each of other customers"):
        rank_across({"first": study, "again": study})


def test_the_benchmark_prints_estimates_truth_and_ranks(capsys):
    benchmark(["--only", "subscription/never_zero", "subscription/none", "--trees", "2"])

    printed = capsys.readouterr().out
    assert "True gain over the truly best arm" in printed
    assert printed.count("Aligned ranks over 2 data sets") == 2
