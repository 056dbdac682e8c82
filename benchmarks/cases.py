"""One world of a worlds module, drawn and made ready for our models and for the peers."""

import argparse
import importlib.util
import logging
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from benchmarks.peers.problem import Problem, encode
from uplift_core import Campaign, UpliftError
from uplift_core.campaign.coupons import Coupons, Floats
from uplift_core.forest.jit import thread_count

JUDGED_ROWS = 30_000
JUDGED_SEED = 9
DEFAULT_MODEL: str = Campaign.model_fields["model"].default


@dataclass(frozen=True)
class Case:
    campaign: Campaign
    shares: Floats
    training: pd.DataFrame
    customers: pd.DataFrame  # features only
    profit: Floats  # the truth for `customers`, by arm
    cost: Floats  # likewise

    @classmethod
    def draw(cls, worlds: ModuleType, name: str, seed: int) -> Self:
        world = worlds.World(*name.split("/"), seed)
        campaign = Campaign.from_dict(world.campaign())
        if campaign.arm_names != list(world.arms) or campaign.control_index != 0:
            raise UpliftError(f"World {name} must list its arms as its campaign does, with control first.")
        judged = world.sample(JUDGED_ROWS, seed=JUDGED_SEED)
        features = campaign.select_features(judged.frame.columns)
        training = world.sample().frame
        return cls(campaign, np.asarray(world.shares), training, judged.frame[features], judged.profit, judged.cost)

    @property
    def size(self) -> tuple[int, int]:
        """Training rows and features."""
        return len(self.training), self.customers.shape[1]

    def regret(self, chosen: ArrayLike) -> float:
        """The expected profit per customer that the chosen arms lose against the best arm for each."""
        return float((self.profit.max(axis=1) - self.profit[np.arange(len(self.profit)), np.asarray(chosen)]).mean())

    def for_peers(self) -> Problem:
        columns, coupons = self.campaign.columns, Coupons.of(self.campaign)
        arm = pd.Index(self.campaign.arm_names).get_indexer(pd.Index(self.training[columns.arm])).astype(np.int32)
        revenue = self.training[columns.revenue].to_numpy()
        profit = coupons.value(arm, revenue, coupons.discount(arm, revenue), revenue > 0)
        features = self.training[self.customers.columns]
        return Problem(encode(features, features), arm, profit, self.shares, encode(self.customers, features))


def load_worlds(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("benchmark_worlds", path)
    if not (path.is_file() and spec and spec.loader):
        raise UpliftError(f"{path} is not a Python file. Give a module like benchmarks/worlds.py.")
    # Dataclasses look their module up by name.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if missing := [name for name in ("SHAPES", "EFFECTS", "World") if not hasattr(module, name)]:
        raise UpliftError(f"{path} lacks {', '.join(missing)}. Give a module like benchmarks/worlds.py.")
    return module


def select_worlds(worlds: ModuleType, patterns: Sequence[str] | None) -> list[str]:
    """The names that match, in the patterns' order. Without patterns, the module's DEFAULT_WORLDS or else all."""
    names = [f"{shape}/{effects}" for shape in worlds.SHAPES for effects in worlds.EFFECTS]
    selected = []
    for pattern in patterns or getattr(worlds, "DEFAULT_WORLDS", names):
        if not (matches := [name for name in names if fnmatchcase(name, pattern)]):
            raise UpliftError(
                f"No world matches {pattern!r}. Write SHAPE/EFFECTS, with a shape of {', '.join(worlds.SHAPES)} "
                f"and effects of {', '.join(worlds.EFFECTS)}."
            )
        selected += matches
    return list(dict.fromkeys(selected))


def world_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--worlds", type=Path, default=Path(__file__).with_name("worlds.py"), metavar="PATH", help="a worlds module")
    add("--only", nargs="+", metavar="SHAPE/EFFECTS", help="these worlds, in this order; * matches anything")
    add("--seed", type=int, default=0, help="the worlds' seed")
    add("--threads", type=int, default=thread_count(-1), help="for our models and the peers alike")
    return parser


def run_command(main: Callable[[], None]) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    for name in ("__main__", "benchmarks"):
        logging.getLogger(name).setLevel(logging.INFO)
    try:
        main()
    except UpliftError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except subprocess.CalledProcessError as error:
        sys.exit(f"Installing or running the peers failed with status {error.returncode}; see the output above.")
