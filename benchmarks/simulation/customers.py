"""Customers' features, and the traits that drive their behaviour.

Traits are functions of the features as recorded, gaps included, so that perfect targeting can be learned.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from benchmarks.simulation.baskets import Floats
from benchmarks.simulation.shapes import Shape

CATEGORIES = (
    "women", "men", "home", "kids", "beauty", "sport", "shoes", "toys", "books", "garden", "jewellery", "pets",
)  # fmt: skip
CHANNELS = ("search", "direct", "social", "affiliate")
_TRAITS = 8
_PERSONAS = 5


class Kind(NamedTuple):
    name: str
    record: Callable[[Floats], NDArray[np.floating[Any]]]  # from a normal score
    standardise: Callable[[Floats], Floats]  # to about mean 0 and deviation 1


_KINDS = (
    Kind("days", lambda z: np.ceil(-60 * np.log(ndtr(z))), lambda days: (np.sqrt(days) - 7) / 3.5),
    Kind("count", lambda z: np.floor(-4 * np.log(ndtr(-z))), lambda count: (np.log1p(count) - 1.17) / 0.83),
    Kind("spend", lambda z: np.round(np.exp(4 + 0.9 * z), 2), lambda spend: (np.log(spend) - 4) / 0.9),
    Kind("share", lambda z: np.round(np.clip(0.3 + 0.3 * z, 0, 1), 2), lambda share: (share - 0.32) / 0.26),
    Kind("flag", lambda z: (z > 0.4).astype(np.float64), lambda flag: flag),
)
FEATURE_PATTERNS = ["category", "channel", *(f"{kind.name}_*" for kind in _KINDS)]


@dataclass(frozen=True)
class Traits:
    """One row per customer and one column, so that each broadcasts against the arms."""

    scores: Floats  # several such columns, stacked; 0 where the value is missing
    unknown: NDArray[np.bool_]  # where the features with gaps have one
    member: NDArray[np.bool_]
    category: NDArray[np.intp]  # len(CATEGORIES) where missing
    channel: NDArray[np.intp]


class Population:
    """A mixture of personas, each with correlated features and its own taste in categories."""

    def __init__(self, shape: Shape, rng: np.random.Generator) -> None:
        self._gaps = shape.gaps
        self._kinds = [_KINDS[column % len(_KINDS)] for column in range(shape.features - 2)]
        is_flag = np.array([kind.name == "flag" for kind in self._kinds])
        self._drivers = rng.permutation(np.flatnonzero(~is_flag))[:_TRAITS]
        self._member = rng.choice(np.flatnonzero(is_flag))
        self._with_gaps = np.union1d(self._drivers[[1, 4]], np.flatnonzero(rng.random(len(is_flag)) < 0.2))
        centres = rng.normal(size=(_PERSONAS, len(is_flag)))
        self._centres = 0.45 * (centres - centres.mean(axis=0)) / centres.std(axis=0)
        popularity = 1 / np.arange(2, len(CATEGORIES) + 2)
        self._tastes = rng.dirichlet(30 * popularity / popularity.sum(), _PERSONAS)

    def draw(self, rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, Traits]:
        persona = rng.integers(_PERSONAS, size=rows)
        noise = rng.standard_normal((len(self._kinds) + 1, rows))
        # Neighbouring columns share a source, as spend over 30 and over 90 days would.
        normal = self._centres.T[:, persona] + 0.82 * noise[1:] + 0.35 * noise[:-1]
        values = np.array([kind.record(z) for kind, z in zip(self._kinds, normal, strict=True)])
        member = values[self._member] > 0
        unknown = rng.random(rows) < self._gaps * 2 * ndtr(normal[self._drivers[1]])
        values[np.ix_(np.setdiff1d(self._with_gaps, self._member), unknown)] = np.nan
        scores = np.nan_to_num([self._kinds[column].standardise(values[column]) for column in self._drivers])

        category = (rng.random((rows, 1)) > self._tastes.cumsum(axis=1)[persona, :-1]).sum(axis=1)
        category[rng.random(rows) < self._gaps / 2] = len(CATEGORIES)
        channel = rng.choice(len(CHANNELS), size=rows, p=[0.4, 0.3, 0.2, 0.1])

        frame = pd.DataFrame(values.T, columns=[f"{kind.name}_{j:02}" for j, kind in enumerate(self._kinds)])
        frame["category"] = pd.array([*CATEGORIES, None], dtype="str").take(category)
        frame["channel"] = pd.array(list(CHANNELS), dtype="str").take(channel)
        return frame, Traits(scores[..., None], unknown[:, None], member[:, None], category[:, None], channel[:, None])
