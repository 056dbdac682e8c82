"""How close the allocation comes to scipy's linear optimum, and its CPU time as the audience grows."""

import argparse
import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

from uplift_core.policy.allocation import allocate
from uplift_core.policy.curve import BudgetCurve
from uplift_core.policy.frontier import Caps

Floats = NDArray[np.floating]

ARMS = 7
LP_CUSTOMERS = 10_000


def offers(n_customers: int, n_arms: int, seed: int) -> tuple[Floats, Floats]:
    """Gains and costs. Arm 0 is the control; baskets are skewed, and deeper arms cost more."""
    rng = np.random.default_rng(seed)
    cost = rng.lognormal(size=(n_customers, 1)) * rng.uniform(0.5, 1.5, (n_customers, n_arms)) * np.arange(n_arms)
    return rng.normal(0.3, 1, cost.shape) * np.sqrt(cost), cost


def linear_optimum(gain: Floats, cost: Floats, budget: float | None, caps: Caps | None = None) -> float:
    n_customers, n_arms = gain.shape
    per_arm = sparse.kron(np.ones(n_customers), sparse.eye(n_arms))
    limits = [np.abs(cost).sum() if budget is None else budget]
    limits += [n_customers if cap is None else cap for cap in caps or [None] * n_arms]
    one_each = sparse.kron(sparse.eye(n_customers), np.ones(n_arms))
    used = sparse.vstack([sparse.csr_array(cost.reshape(1, -1)), per_arm])
    return float(-linprog(-gain.ravel(), used, limits, one_each, np.ones(n_customers), method="highs-ipm").fun)


def limits(n_customers: int) -> dict[str, tuple[float | None, Caps | None]]:
    """All of these bind."""
    budget, caps = 0.5 * n_customers, [None, *[n_customers // 25] * (ARMS - 2), None]
    return {"budget": (budget, None), "caps": (None, caps), "both": (budget, caps)}


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def draw_curve(gain: Floats, cost: Floats, caps: Caps | None) -> None:
    BudgetCurve(gain, cost, 0, caps).points()


def print_gaps(seeds: int) -> None:
    print(f"Shortfall at {LP_CUSTOMERS:,} customers by {ARMS} arms, the worst of {seeds} seeds")
    for name, (budget, caps) in limits(LP_CUSTOMERS).items():
        gaps = []
        for gain, cost in (offers(LP_CUSTOMERS, ARMS, seed) for seed in range(seeds)):
            found = allocate(gain, cost, 0, budget, caps)
            gaps.append(
                [1 - found.gain / best for best in (linear_optimum(gain, cost, budget, caps), found.upper_bound)]
            )
        to_optimum, to_bound = np.max(gaps, axis=0)
        print(f"{name:>8}: {to_optimum:z.5%} of the linear optimum, {to_bound:.5%} of the upper bound", flush=True)


def print_times(largest: int) -> None:
    print(
        "CPU seconds, single runs\n"
        + "".join(f"{title:>12}" for title in ("customers", *limits(0), "curve", "with caps"))
    )
    # The first round only loads the compiled code.
    for place, size in enumerate([1000, *(10**power for power in range(4, 9) if 10**power <= largest)]):
        gain, cost = (values.astype(np.float32) for values in offers(size, ARMS, 0))
        times = [cpu_seconds(allocate, gain, cost, 0, *both) for both in limits(size).values()]
        times += [cpu_seconds(draw_curve, gain, cost, caps) for caps in (None, limits(size)["caps"][1])]
        if place:
            print(f"{size:>12,}" + "".join(f"{seconds:>12.3f}" for seconds in times), flush=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=10_000_000, help="the most customers to time")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args(argv)
    print_gaps(options.seeds)
    print_times(options.largest)


if __name__ == "__main__":
    main()
