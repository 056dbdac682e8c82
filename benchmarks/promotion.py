"""How often `train` refuses a model that is as good as the serving one: each history is a fresh draw of one world."""

import argparse
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from uplift_core.campaign import Campaign
from uplift_core.local.postgres import Postgres
from uplift_core.pipeline import train
from uplift_core.store import Database

ARMS = {"control": {}, "P10": {"percent": 10}, "P20": {"percent": 20}}


def history(rows: int, seed: int, effect: float) -> pd.DataFrame:
    """A discount raises the chance of buying with `keen`. Without an effect the control is best for all."""
    rng = np.random.default_rng(seed)
    keen, arm = rng.random(rows), rng.integers(len(ARMS), size=rows)
    buys = rng.random(rows) < 0.1 + effect * np.sqrt(arm) * keen**3
    return pd.DataFrame(
        {
            "customer_id": [f"{seed}-{row}" for row in range(rows)],
            "keen": keen,
            "noise": rng.random(rows),
            "arm": np.array(list(ARMS))[arm],
            "revenue": buys * rng.lognormal(4, 0.7, rows),
        }
    )


def count_refusals(database: Database, campaign: Campaign, rows: int, effect: float, rounds: int) -> int:
    """Every round after the first is compared with the model that then serves."""
    refusals = 0
    for seed in range(rounds + 1):
        database.load_table("shop.history", history(rows, seed, effect))
        refusals += not train(database, campaign).serving and seed > 0
    return refusals


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args(argv)
    logging.disable(logging.WARNING)
    settings = {"margin": 0.5, "control": "control", "arms": ARMS, "features": ["keen", "noise"]}
    settings |= {"model": options.model, "source": {"history": "shop.history"}}
    with tempfile.TemporaryDirectory() as folder, (server := Postgres(Path(folder), durable=False)).in_use():
        server.create_database("promotion")
        with Database(server.url("promotion")) as database:
            database.upgrade()
            for name, effect in {"effect": 0.2, "no_effect": 0.0}.items():
                campaign = Campaign.from_dict(settings | {"name": name})
                refusals = count_refusals(database, campaign, options.rows, effect, options.rounds)
                print(f"{name}: {refusals} of {options.rounds} refused", flush=True)


if __name__ == "__main__":
    main()
