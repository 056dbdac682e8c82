"""How often the 95 % intervals of `evaluate` hold the truth, in simulated campaigns with 2 % buyers.

python -m benchmarks.coverage [--campaigns N] [--seed N] [SCENARIO ...]
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import qmc

from uplift_core import Campaign
from uplift_core.evaluation import Estimate, evaluate

Floats = NDArray[np.float64]
Arms = NDArray[np.intp]
Rule = Callable[[Floats], Arms]

ARMS = ["control", "P5", "P10", "P20"]
FEATURES = ["loyalty", "thrift", "wealth"]
DEPTH = np.array([0, 0.05, 0.10, 0.20])
MARGIN = 0.45
BASKET_SIGMA = 0.8  # of the logarithm: one basket in a hundred is above six times the median
EXPLORE = 0.10


def by_thrift(x: Floats) -> Arms:
    return np.digitize(x[:, 1], [0.4, 0.6, 0.85])


def by_loyalty(x: Floats) -> Arms:
    return 3 - np.digitize(x[:, 0], [0.1, 0.35, 0.6])


@dataclass(frozen=True)
class Scenario:
    rows: int
    shares: tuple[float, ...] = (0.25, 0.25, 0.25, 0.25)
    policy: Rule | None = by_thrift  # None: learned from other rows, anew in each campaign
    logged_by: Rule | None = None  # decides for all but a random slice
    episodes: int = 1  # rows per customer, on average; they share an arm and a taste for the shop
    effect: bool = True


SCENARIOS = {
    "unequal": Scenario(12_000, (0.52, 0.25, 0.13, 0.10)),
    "thin_arm": Scenario(12_000, (0.6, 0.23, 0.15, 0.02), policy=lambda x: np.minimum(by_thrift(x), 2)),
    "logged_own": Scenario(36_000, logged_by=by_thrift),
    "logged_other": Scenario(36_000, logged_by=by_loyalty),
    "clustered": Scenario(16_000, (0.4, 0.2, 0.2, 0.2), episodes=5),
    "no_effect": Scenario(12_000, (0.4, 0.25, 0.2, 0.15), policy=None, effect=False),
}


def buying_chance(x: Floats, effect: bool) -> Floats:
    lift = 1 + 9 * DEPTH * x[:, [1]] ** 2 if effect else np.full((len(x), len(ARMS)), 1.2)
    return np.asarray(0.0165 * (0.3 + 1.4 * x[:, [0]]) * lift)


def mean_basket(x: Floats) -> Floats:
    return 50 + 60 * x[:, 2]


@cache
def population(effect: bool) -> tuple[Floats, Floats]:
    """Evenly spread customers, and the true objective of each under each arm."""
    x = qmc.Sobol(len(FEATURES), rng=0).random_base2(15)
    return x, buying_chance(x, effect) * mean_basket(x)[:, None] * (MARGIN - DEPTH if effect else 1)


def campaign_of(scenario: Scenario) -> Campaign:
    columns = {"propensity": "propensity"} if scenario.logged_by else {}
    return Campaign.from_dict(
        {
            "name": "simulated",
            # Without an effect on buying, only revenue is the same in every arm.
            "objective": "profit" if scenario.effect else "revenue",
            "margin": MARGIN,
            "control": ARMS[0],
            "arms": {name: {"percent": 100 * depth} for name, depth in zip(ARMS, DEPTH, strict=True)},
            "columns": columns | ({"cluster": "customer"} if scenario.episodes > 1 else {}),
            "features": FEATURES,
        }
    )


def simulate(scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    n_customers = scenario.rows // scenario.episodes
    x, arm = rng.random((n_customers, len(FEATURES))), rng.choice(len(ARMS), n_customers, p=scenario.shares)
    propensity, taste = np.array(scenario.shares)[arm], np.ones(n_customers)
    if scenario.logged_by:
        chosen = scenario.logged_by(x)
        arm = np.where(rng.random(n_customers) < EXPLORE, arm, chosen)
        propensity = EXPLORE * np.array(scenario.shares)[arm] + (1 - EXPLORE) * (arm == chosen)
    if scenario.episodes > 1:
        taste[:] = 10.0 * (rng.random(n_customers) < 0.1)  # a tenth of the customers make every purchase
    who = np.repeat(np.arange(n_customers), 1 + rng.poisson(scenario.episodes - 1, n_customers))
    bought = rng.random(len(who)) < buying_chance(x, scenario.effect)[who, arm[who]] * taste[who]
    basket = mean_basket(x)[who] * rng.lognormal(-(BASKET_SIGMA**2) / 2, BASKET_SIGMA, len(who))
    return pd.DataFrame(x[who], columns=FEATURES).assign(
        customer=who,
        arm=pd.Categorical.from_codes(arm[who], pd.Index(ARMS)),
        propensity=propensity[who],
        revenue=bought * basket,
    )


def learn(history: pd.DataFrame) -> Rule:
    """A straight line per arm, fitted by least squares."""
    design = np.column_stack([np.ones(len(history)), history[FEATURES]])
    got = [(history["arm"] == name).to_numpy() for name in ARMS]
    lines = np.column_stack([np.linalg.lstsq(design[rows], history["revenue"][rows])[0] for rows in got])
    return lambda x: (lines[0] + x @ lines[1:]).argmax(axis=1)


def one_campaign(scenario: Scenario, rng: np.random.Generator) -> Iterator[tuple[str, Estimate, float]]:
    """Each figure's name, its estimate and its true value."""
    policy, frame = scenario.policy or learn(simulate(scenario, rng)), simulate(scenario, rng)
    chosen = pd.Series(pd.Categorical.from_codes(policy(frame[FEATURES].to_numpy()), pd.Index(ARMS)))
    found = evaluate(chosen, frame, campaign_of(scenario), n_jobs=1)
    x, truth = population(scenario.effect)
    value, arm_values = float(truth[np.arange(len(x)), policy(x)].mean()), truth.mean(axis=0)
    yield "policy", found.policy, value
    yield "policy, IPW", found.ipw.policy, value
    for name, arm_value in zip(ARMS, arm_values, strict=True):
        yield name, found.arms[name], arm_value
    yield "over no offer", found.gain_over_no_offer, value - arm_values[0]
    yield "over random", found.gain_over_random, value - arm_values[policy(x)].mean()
    yield "over best arm", found.gain_over_best_arm, value - arm_values.max()


def measure(scenario: Scenario, campaigns: int, seed: int) -> pd.DataFrame:
    """Per figure, in percent: campaigns without an estimate, and of the others those covered and those above zero."""
    tallies = defaultdict(list)
    for campaign in range(campaigns):
        for name, estimate, truth in one_campaign(scenario, np.random.default_rng([seed, campaign])):
            low, high = (np.nan if limit is None else limit for limit in (estimate.low, estimate.high))
            covered = low - 1e-9 <= truth <= high + 1e-9
            tallies[name].append((0, covered, low > 0) if estimate.known else (1, np.nan, np.nan))
    columns = ["not estimated", "covered", "above zero"]
    return pd.DataFrame(
        {name: 100 * pd.DataFrame(rows, columns=columns, dtype=float).mean() for name, rows in tallies.items()}
    ).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"of {', '.join(SCENARIOS)}; by default all")
    parser.add_argument("--campaigns", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario is called {', '.join(sorted(unknown))}")
    for place, (name, scenario) in enumerate(SCENARIOS.items()):
        if name in (options.scenarios or SCENARIOS):
            table = measure(scenario, options.campaigns, options.seed * len(SCENARIOS) + place)
            print(f"\n{name}: {options.campaigns} campaigns of {scenario.rows:,} rows, in percent")
            print(table.to_string(float_format="{:.1f}".format, na_rep="-"), flush=True)


if __name__ == "__main__":
    main()
