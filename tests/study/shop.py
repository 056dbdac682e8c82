"""A campaign in which each setting has another best policy."""

import numpy as np
import pandas as pd

from uplift_core import Campaign

ARMS = ["small", "control", "big"]


def campaign(**settings):
    arms = {arm: {} for arm in ARMS}
    defaults = {"name": "shop", "objective": "revenue", "control": "control", "arms": arms, "features": ["x"]}
    return Campaign.from_dict(defaults | settings)


def shop(size=9000, seed=0):
    """`small` sells most often everywhere, but `big` earns most where x is 1. Returns the rows and the truth."""
    rng = np.random.default_rng(seed)
    x, arm = rng.integers(2, size=size), rng.integers(3, size=size)
    chance = np.array([[0.8, 0.4, 0.1], [0.8, 0.4, 0.5]])[x]
    basket = np.array([[20, 20, 20], [5, 20, 60]])[x]
    own = np.arange(size), arm
    frame = pd.DataFrame(
        {"x": x, "arm": np.array(ARMS)[arm], "revenue": (rng.random(size) < chance[own]) * basket[own]}
    )
    return frame, pd.DataFrame(chance * basket, columns=ARMS)
