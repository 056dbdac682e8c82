import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from uplift_core import UpliftError
from uplift_core.policy.allocation import allocate


def offers(n_customers, n_arms, seed):
    rng = np.random.default_rng(seed)
    cost = rng.lognormal(size=(n_customers, 1)) * rng.uniform(0.5, 1.5, (n_customers, n_arms)) * np.arange(n_arms)
    return rng.normal(0.3, 1, cost.shape) * np.sqrt(cost), cost


def linear_optimum(gain, cost, budget):
    one_each = sparse.kron(sparse.eye(len(gain)), np.ones(gain.shape[1]))
    return -linprog(-gain.ravel(), [cost.ravel()], [budget], one_each, np.ones(len(gain)), method="highs-ipm").fun


@pytest.mark.parametrize(
    ("budget", "best", "bound"), [(0, 0, 0), (1, 4, 4), (2, 6, 6.5), (3, 9, 9), (4, 11, 11), (6, 11.5, 11.5)]
)
def test_a_worked_example(budget, best, bound):
    found = allocate(np.array([[0, 4, 6, 6.5], [0, 1, 5, 4]]), np.array([[0, 1, 2, 4.0], [0, 1, 2, 3]]), 0, budget)
    assert (found.gain, found.upper_bound) == pytest.approx((best, bound), abs=1e-6)


def test_ties_go_to_the_control_and_then_to_the_cheaper_arm():
    gain, cost = np.array([[0, 0, 0.0], [1, 0, 1], [-2, -3, -1]]), np.array([[0, 1, 0], [3, 1, 2.0], [1, 1, 1]])
    assert list(allocate(gain, cost, control=1).arm) == [1, 2, 2]


@pytest.mark.parametrize("budget", [100, 3000])
def test_the_gain_is_within_a_thousandth_of_the_linear_optimum(budget):
    gain, cost = offers(10_000, 4, seed=budget)
    found, optimum = allocate(gain, cost, 0, budget), linear_optimum(gain, cost, budget)
    assert found.gain >= 0.999 * optimum
    assert found.upper_bound == pytest.approx(optimum, rel=1e-6)


@given(st.integers(1, 200), st.integers(2, 7), st.integers(0, 99), st.floats(0, 300), st.booleans(), st.booleans())
def test_the_budget_is_never_exceeded(n_customers, n_arms, seed, budget, with_ties, single_precision):
    gain, cost = offers(n_customers, n_arms, seed)
    if with_ties:
        gain, cost, budget = gain.round(), cost.round(1), round(budget, 1)
    if single_precision:
        gain, cost = gain.astype(np.float32), cost.astype(np.float32)
    found = allocate(gain, cost, 0, budget)
    assert cost[np.arange(n_customers), found.arm].sum(dtype=np.float64) <= budget
    assert found.upper_bound - found.gain <= gain.max() + 1e-6


def test_equal_customers_fill_the_budget():
    found = allocate(np.tile([0, 1.0], (1000, 1)), np.tile([0, 0.25], (1000, 1)), 0, 100)
    assert found.arm.sum() == 400


def test_a_budget_below_the_unavoidable_cost_is_refused():
    with pytest.raises(UpliftError, match=r"cheapest arms .* cost 10\.00"):
        allocate(np.tile([0, 1.0], (10, 1)), np.tile([1, 2.0], (10, 1)), 0, 5)
