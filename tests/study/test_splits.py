import numpy as np
import pytest

from tests.study.null import draw, null_study
from uplift_core.evaluation import Estimate
from uplift_core.study.splits import held_out_parts, over_splits, p_over_splits


def test_three_splits_test_each_cluster_once_and_whole():
    rng = np.random.default_rng(0)
    unit = rng.integers(300, size=2000)
    rows = draw(rng, 2000, (0.5, 0.5), 0.1)._replace(unit=unit * 7, arm=1 * (unit < 6))

    parts = np.array(list(held_out_parts(rows, 6, seed=1)))

    assert (parts.reshape(2, 3, -1).sum(axis=1) == 1).all()
    assert (parts[0] != parts[3]).any()
    for test in parts:
        assert not set(unit[test]) & set(unit[~test])
        assert len(set(unit[test & (rows.arm == 1)])) == 2


def test_repeating_splits_adds_no_evidence():
    once = Estimate(1.0, 0.0, 3.0, 0.6)

    assert over_splits([once]) == once
    assert over_splits([once] * 30).se == pytest.approx(over_splits([once] * 3).se)
    assert over_splits([once] * 30, learned=False).se == pytest.approx(0.6 / np.sqrt(3))
    assert over_splits([once, Estimate.unknown("too few")]).reason == "too few"
    assert p_over_splits(np.array([0.04])) == 0.04
    assert p_over_splits(np.full(30, 0.04)) > 0.05


@pytest.mark.parametrize(("splits", "shares", "size"), [(1, (0.25, 0.05, 0.7), 15_000), (3, (1 / 3,) * 3, 6000)])
def test_without_an_effect_intervals_hold_zero_and_ranks_raise_few_alarms(splits, shares, size):
    studies = [null_study(seed, splits, shares, size) for seed in range(100)]
    gains = [gain for found, _ in studies for gain in found.values() if gain.known]
    lucky = [found["overall buying"] for found, _ in studies if found["overall buying"].known]
    tests = [test for _, test in studies if test]

    assert len(tests) > 90
    assert np.mean([gain.low <= 0 <= gain.high for gain in gains]) > 0.93
    # Splits that deal out each arm's buyers evenly fail here: they carry an arm's luck into the test part.
    assert np.mean([gain.value for gain in lucky]) < 0.25 * np.mean([gain.se for gain in lucky])
    assert np.mean([test.p_value < 0.05 for test in tests]) <= 0.07
    assert np.mean([test.table["holland"].min() < 0.05 for test in tests]) <= 0.07
