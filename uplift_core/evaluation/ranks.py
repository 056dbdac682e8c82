"""The Friedman aligned ranks test and its post hoc corrections (García, Fernández, Luengo and Herrera, 2010)."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr, stdtr
from scipy.stats import rankdata

from uplift_core.errors import DataError
from uplift_core.forest.criteria import Floats

ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class AlignedRanks:
    """`ranks` is (blocks, methods), with 1 for the best. Blocks must be independent of each other.

    The published p-values take the methods to be interchangeable. Where some resemble each other or are noisier
    than the rest they come out too small, and `guarded` allows for that. It never lowers one.
    """

    ranks: Floats

    @property
    def mean_ranks(self) -> Floats:
        return np.asarray(self.ranks.mean(axis=0))

    @property
    def statistic(self) -> float:
        """As published, with no correction for ties."""
        untied = (np.arange(1.0, self.ranks.size + 1) ** 2).sum()
        return self._statistic(untied - (self.ranks.sum(axis=1) ** 2).sum() / self.ranks.shape[1])

    def p_value(self, guarded: bool = False) -> float:
        """Of the hypothesis that no method differs."""
        freedom = self.ranks.shape[1] - 1
        published = float(chdtrc(freedom, self.statistic))
        products = self._centred @ self._centred.T
        total, own = np.trace(products), (np.diag(products) ** 2).sum()
        between = (products**2).sum() - own
        if not guarded or between <= 0:
            return published
        # Box's approximation: a scaled chi-square with fewer degrees of freedom the more the blocks point one way.
        effective = np.clip((total**2 - own) / between, 1, freedom)
        return max(published, float(chdtrc(effective, self._statistic(total) * effective / freedom)))

    def p_values_against(self, reference: int, guarded: bool = False) -> Floats:
        """Two-sided and uncorrected, per method; one for the reference itself."""
        blocks, methods = self.ranks.shape
        leads = self.ranks - self.ranks[:, [reference]]
        lead = np.abs(leads.mean(axis=0))
        published = 2 * ndtr(-lead / np.sqrt(methods * (self.ranks.size + 1) / 6))
        if not guarded:
            return np.asarray(published)
        error = leads.std(axis=0, ddof=1) / np.sqrt(blocks)
        paired = 2 * stdtr(blocks - 1, -np.divide(lead, error, out=np.full(methods, np.inf), where=error > 0))
        return np.asarray(np.maximum(published, paired))

    @property
    def _centred(self) -> Floats:
        return np.asarray(self.ranks - self.ranks.mean(axis=1, keepdims=True))

    def _statistic(self, spread: float) -> float:
        between = float((self._centred.sum(axis=0) ** 2).sum())
        return float((self.ranks.shape[1] - 1) * between / spread)


def aligned_ranks(values: ArrayLike) -> AlignedRanks:
    """Rank all of `values` (blocks, methods) together, each less its block's mean. Higher values are better."""
    table = np.asarray(values, dtype=np.float64)
    if table.ndim != 2 or min(table.shape) < 2 or not np.isfinite(table).all():
        raise DataError("A rank test needs a finite number for each of at least two methods in at least two blocks.")
    aligned = table - table.mean(axis=1, keepdims=True)
    # Rounded, so that the subtraction's last digits do not break ties.
    relative = np.round(aligned / 10 ** np.ceil(np.log10(np.abs(table).max() or 1.0)), 10)
    return AlignedRanks(rankdata(-relative).reshape(table.shape))


def holland(p_values: ArrayLike) -> Floats:
    return _step_down(p_values, lambda p, place: 1 - (1 - p) ** place[::-1])


def finner(p_values: ArrayLike) -> Floats:
    return _step_down(p_values, lambda p, place: 1 - (1 - p) ** (len(p) / place))


def rom(p_values: ArrayLike) -> Floats:
    """With a running maximum, as in the R package scmamp; Rom's own step-up form is never larger."""
    return _step_down(p_values, lambda p, _: p * rom_multipliers(len(p))[::-1])


def li(p_values: ArrayLike) -> Floats:
    # With a largest p-value of one the rule rejects nothing, not even a p-value of zero.
    return _step_down(p_values, lambda p, _: p / (p + (1 - p[-1])) if p[-1] < 1 else np.ones_like(p))


CORRECTIONS = {"holland": holland, "finner": finner, "rom": rom, "li": li}


def rom_multipliers(count: int) -> Floats:
    """The level over each of Rom's critical values."""
    critical = [ALPHA, ALPHA / 2]
    for i in range(3, count + 1):
        spent = sum(comb(i, j) * critical[j] ** (i - j) for j in range(1, i - 1))
        critical.append((sum(ALPHA**j for j in range(1, i)) - spent) / i)
    return np.asarray(ALPHA / np.array(critical[:count]))


def _step_down(p_values: ArrayLike, adjust: Callable[[Floats, Floats], Floats]) -> Floats:
    """`adjust` gets the ascending p-values and their places from one. The result is in the order given."""
    given = np.asarray(p_values, dtype=np.float64)
    if given.ndim != 1 or not len(given) or not ((given >= 0) & (given <= 1)).all():
        raise DataError("A correction needs one or more p-values between 0 and 1.")
    order, corrected = np.argsort(given), np.empty(len(given))
    corrected[order] = np.maximum.accumulate(adjust(given[order], np.arange(1.0, len(given) + 1)))
    return np.asarray(np.minimum(corrected, 1))
