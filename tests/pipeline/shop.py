"""A tiny shop in which only the keen respond to a discount."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from uplift_core.campaign import Campaign

NOW = datetime(2027, 3, 20, 5, 30, tzinfo=UTC)
TODAY = NOW.date()
SETTINGS = {
    "name": "spring",
    "margin": 0.5,
    "control": "control",
    "arms": {"P10": {"percent": 10}, "control": {}, "A5": {"amount": 5, "min_basket": 20}},
    "features": ["keen", "region"],
    "model": "mtruf",
    "model_options": {"n_estimators": 10},
    "source": {"history": "shop.history", "audience": "shop.audience"},
    "timezone": "Europe/Berlin",
    "holdout": 0.1,
    "explore": 0.3,
}


def campaign(**changes):
    return Campaign.from_dict(SETTINGS | changes)


def customers(n, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "customer_id": [f"{number:06}" for number in range(n)],
            "keen": rng.random(n),
            "region": rng.choice(["north", "NA", None], n),
        }
    )


def history(n=3000, seed=1):
    rng, frame = np.random.default_rng(seed + 100), customers(n, seed)
    arm = rng.choice(list(SETTINGS["arms"]), n)
    buys = rng.random(n) < 0.3 + 0.6 * (arm != "control") * (frame["keen"] > 0.5)
    return frame.assign(arm=arm, revenue=buys * rng.uniform(40, 60, n))
