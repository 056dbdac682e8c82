import numpy as np
import pandas as pd
import pytest

from benchmarks.worlds import DEFAULT_WORLDS, EFFECTS, SHAPES, World
from uplift_core import Campaign
from uplift_core.campaign.coupons import Coupons


def make(name, seed=0):
    return World(*name.split("/"), seed)


# Where everyone buys, the same rows test the discount's closed forms far more sharply.
@pytest.mark.parametrize("name", [*DEFAULT_WORLDS, "garden/never_zero", "electronics/never_zero", "apparel/thresholds"])
def test_the_truth_is_the_mean_of_draws_priced_by_the_product(name):
    world = make(name)
    sample, coupons = world.sample(250_000, seed=3), Coupons.of(Campaign.from_dict(world.campaign()))
    arm, revenue = pd.Index(world.arms).get_indexer(sample.frame["arm"]), sample.frame["revenue"].to_numpy()
    discount = coupons.discount(arm, revenue)
    drawn = {
        "conversion": revenue > 0,
        "revenue": revenue,
        "cost": coupons.cost(arm, discount),
        "profit": coupons.value(arm, revenue, discount, revenue > 0),
    }
    np.testing.assert_allclose(np.bincount(arm) / len(arm), world.shares, atol=0.005)
    for quantity, values in drawn.items():
        for index in range(len(world.arms)):
            truth = getattr(sample, quantity)[arm == index, index]
            # Each half on its own, so that the truth must be right by customer and not only on average.
            for errors in np.array_split((values[arm == index] - truth)[truth.argsort()], 2):
                assert abs(errors.mean()) <= 4.2 * errors.std() / np.sqrt(len(errors)) + 1e-6, (quantity, index)


@pytest.mark.parametrize("spread", [shape.spread for shape in SHAPES.values()], ids=repr)
def test_a_spread_has_the_tails_that_it_states(spread):
    draws, edges = spread.draw(np.random.default_rng(0), 400_000)[:, None], np.array([1e-9, 0.3, 0.8, 1.5, 3])
    chance, share = spread.tail(edges)
    np.testing.assert_allclose(chance, (draws > edges).mean(axis=0), atol=0.003)
    np.testing.assert_allclose(share, (draws * (draws > edges)).mean(axis=0), atol=0.008)
    assert share[0] == pytest.approx(1)


@pytest.mark.parametrize("name", [name for name in DEFAULT_WORLDS if not name.endswith("/none")])
@pytest.mark.parametrize("seed", range(3))
def test_targeting_has_room_to_pay(name, seed):
    profit = make(name, seed).sample(10_000).profit
    assert profit.max(axis=1).mean() > 1.05 * profit.mean(axis=0).max() > 0


@pytest.mark.parametrize("shape", SHAPES)
def test_every_mechanism_works_on_every_shape(shape):
    for effects in EFFECTS:
        world = World(shape, effects)
        sample = world.sample(2000)
        assert len(Campaign.from_dict(world.campaign()).select_features(sample.frame)) == SHAPES[shape].features
        assert sample.profit.shape == sample.conversion.shape == (2000, len(world.arms))
        assert np.isfinite(sample.profit).all()
        assert ((sample.conversion >= 0) & (sample.conversion <= 1)).all()
        assert (sample.cost >= 0).all()


def test_the_default_worlds_have_each_mechanism_once():
    assert sorted(name.split("/")[1] for name in DEFAULT_WORLDS) == sorted(EFFECTS)


def test_the_mechanisms_do_what_their_names_say():
    sample = {name.split("/")[1]: make(name).sample(10_000) for name in DEFAULT_WORLDS}
    assert not np.ptp(sample["none"].revenue, axis=1).any()
    assert not np.ptp(sample["basket_only"].conversion, axis=1).any()
    assert sample["backfire"].conversion.mean(axis=0).argmax() not in (0, len(SHAPES["boutique"].offers) - 1)
    assert not np.ptp(sample["creatives"].cost, axis=0).any()
    assert (sample["never_zero"].frame["revenue"] > 0).all()
    assert (sample["returns"].frame["revenue"] < 0).mean() > 0.01
    assert sample["categories"].frame["category"].hasnans
    at_minimum = sample["thresholds"].frame.groupby("arm")["revenue"].agg(lambda spend: spend.between(75, 84).mean())
    assert at_minimum["A10_from_75"] > 2 * at_minimum["control"]


def test_samples_repeat_by_seed_and_share_their_world():
    world = make("department/categories")
    pd.testing.assert_frame_equal(world.sample(500, seed=1).frame, world.sample(500, seed=1).frame)
    assert not world.sample(500, seed=1).frame.equals(world.sample(500, seed=2).frame)

    def lift_by_category(sample):
        return pd.Series(sample.conversion[:, 2] / sample.conversion[:, 0]).groupby(sample.frame["category"]).mean()

    first = lift_by_category(world.sample(20_000, seed=1))
    assert first.corr(lift_by_category(world.sample(15_000, seed=2))) > 0.99
    assert first.corr(lift_by_category(make("department/categories", seed=1).sample(20_000))) < 0.9
