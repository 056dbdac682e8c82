"""Small experiments with planted effects."""

import numpy as np
import pandas as pd

from uplift_core import Campaign

ARMS = ["control", "d10", "d20"]


def planted(n_rows=6000, seed=0, shares=(1 / 3, 1 / 3, 1 / 3)):
    """`d10` helps where x > 0 and `d20` in the north; elsewhere each hurts. Returns X, arm, y and the true means."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows),
            "region": rng.choice(["north", "south", "east", "west"], n_rows),
            "noise": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)),
            "level": rng.normal(size=n_rows),
        }
    )
    effects = [np.zeros(n_rows), np.where(X.x > 0, 2, -2), np.where(X.region == "north", 4, -2)]
    truth = 10 + X.level.to_numpy()[:, None] + np.column_stack(effects)
    arm = rng.choice(3, n_rows, p=shares)
    y = truth[np.arange(n_rows), arm] + rng.normal(size=n_rows)
    return X, pd.Series(np.array(ARMS)[arm]), pd.Series(y), truth


def regret(predicted, truth):
    return (truth.max(axis=1) - truth[np.arange(len(truth)), np.asarray(predicted).argmax(axis=1)]).mean()


def campaign(**settings):
    arms = {"control": {}, "d10": {"percent": 10}, "d20": {"percent": 20}}
    defaults = {"name": "test", "margin": 0.45, "control": "control", "arms": arms}
    return Campaign.from_dict(defaults | {"features": ["x", "region", "noise", "level"]} | settings)


def experiment(n_rows=3000, seed=0):
    X, arm, y, _ = planted(n_rows, seed)
    return X.assign(customer_id=[f"{number:06}" for number in range(n_rows)], arm=arm, revenue=y)
