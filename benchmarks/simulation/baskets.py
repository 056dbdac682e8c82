"""How a buyer's basket varies around its mean, with the closed forms that make the true discount exact."""

from dataclasses import dataclass
from math import gamma
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincc, ndtr

Floats = NDArray[np.float64]


class Spread(Protocol):
    """The distribution of a positive factor U whose mean is 1."""

    def draw(self, rng: np.random.Generator, size: int) -> Floats: ...

    def tail(self, edge: Floats) -> tuple[Floats, Floats]:
        """P(U > edge) and E[U; U > edge], for a positive edge."""


@dataclass(frozen=True)
class LogNormal:
    sigma: float

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.lognormal(-(self.sigma**2) / 2, self.sigma, size)

    def tail(self, edge: Floats) -> tuple[Floats, Floats]:
        distance = -np.log(edge) / self.sigma
        return ndtr(distance - self.sigma / 2), ndtr(distance + self.sigma / 2)


@dataclass(frozen=True)
class Gamma:
    shape: float

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.gamma(self.shape, 1 / self.shape, size)

    def tail(self, edge: Floats) -> tuple[Floats, Floats]:
        return gammaincc(self.shape, self.shape * edge), gammaincc(self.shape + 1, self.shape * edge)


@dataclass(frozen=True)
class Weibull:
    shape: float

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.weibull(self.shape, size) / gamma(1 + 1 / self.shape)

    def tail(self, edge: Floats) -> tuple[Floats, Floats]:
        hazard = (edge * gamma(1 + 1 / self.shape)) ** self.shape
        return np.exp(-hazard), gammaincc(1 + 1 / self.shape, hazard)


@dataclass(frozen=True)
class Pareto:
    """A cheapest item, and a power-law tail above it."""

    index: float

    @property
    def _least(self) -> float:
        return 1 - 1 / self.index

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return self._least * (1 + rng.pareto(self.index, size))

    def tail(self, edge: Floats) -> tuple[Floats, Floats]:
        ratio = np.minimum(self._least / edge, 1)
        return ratio**self.index, ratio ** (self.index - 1)
