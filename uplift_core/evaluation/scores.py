"""What any policy would have earned on the rows of a randomized experiment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from uplift_core.errors import DataError
from uplift_core.evaluation.estimate import Estimate
from uplift_core.evaluation.intervals import Spread
from uplift_core.forest.criteria import Floats
from uplift_core.forest.nuisance import doubly_robust_scores, learn_baseline
from uplift_core.forest.trial import Trial

# One arm for all, an arm per row, or (rows, arms) probabilities.
Policy = int | NDArray[Any]
Method = Literal["dr", "ipw"]

MIN_EFFECTIVE_BUYERS = 15
MIN_BUYERS = 5
# A policy may give so many of the rows an arm that none of them received.
_MOST_UNTRIED = 0.01


@dataclass(frozen=True, eq=False)
class Scores:
    """Per row and arm, unbiased guesses of the outcome: doubly robust ("dr") and inversely weighted ("ipw")."""

    doubly_robust: Floats
    arm: NDArray[np.intp]
    outcome: Floats
    propensity: Floats
    residual: Floats  # the outcome less what was expected of the row
    cluster: NDArray[np.intp] | None  # numbered from zero; None where every row is its own
    control: int
    purchases: NDArray[np.bool_] | None = None  # who bought, where that is known

    @classmethod
    def of(cls, trial: Trial, seed: int = 0, threads: int = 1) -> Self:
        baseline = learn_baseline(trial, seed, threads).out_of_bag
        expected = baseline[:, None] + trial.with_outcome(trial.outcome - baseline).arm_means
        units, cluster = np.unique(trial.unit, return_inverse=True)
        return cls(
            doubly_robust=doubly_robust_scores(trial, expected),
            arm=trial.arm,
            outcome=trial.outcome,
            propensity=trial.propensity,
            residual=trial.outcome - expected[np.arange(len(trial)), trial.arm],
            cluster=cluster if len(units) < len(trial) else None,
            control=trial.control,
            purchases=trial.bought,
        )

    def __len__(self) -> int:
        return len(self.arm)

    @property
    def n_arms(self) -> int:
        return int(self.doubly_robust.shape[1])

    @cached_property
    def ipw(self) -> Floats:
        return np.asarray(self.probabilities(self.arm) * (self.outcome / self.propensity)[:, None])

    @cached_property
    def bought(self) -> NDArray[np.bool_]:
        """If not known: rows that differ from their arm's usual outcome, which is zero or minus the contact cost."""
        if self.purchases is not None:
            return self.purchases
        idle = np.zeros(self.n_arms)
        for arm in range(self.n_arms):
            values, counts = np.unique(self.outcome[(self.arm == arm) & (self.outcome <= 0)], return_counts=True)
            idle[arm] = values[counts.argmax()] if len(values) else 0.0
        return np.asarray(self.outcome != idle[self.arm])

    def value(self, policy: Policy, method: Method = "dr") -> Estimate:
        """The mean outcome per customer under `policy`."""
        chances = self.probabilities(policy)
        reason = self.obstacle(chances)
        return Estimate.unknown(reason) if reason else self.spread(chances, method).estimate()

    def difference(self, policy: Policy, other: Policy, method: Method = "dr") -> Estimate:
        """What `policy` earns per customer more than `other`. Rows that both treat alike add no noise."""
        first, second = self.probabilities(policy), self.probabilities(other)
        contrast = first - second
        if contrast.any() and (reason := self.obstacle(first) or self.obstacle(second) or self.untried(contrast)):
            return Estimate.unknown(reason)
        return self.spread(contrast, method).estimate()

    def per_row(self, policy: Policy, method: Method = "dr") -> Floats:
        """The rows' scores under `policy`. Their mean is its value, however few buyers stand behind it."""
        return self._combine(self.probabilities(policy), method)

    def probabilities(self, policy: Policy) -> Floats:
        """Any form of policy as (rows, arms) probabilities."""
        given, shape = np.asarray(policy), self.doubly_robust.shape
        if given.shape == shape and (given >= 0).all() and np.allclose(given @ np.ones(self.n_arms), 1):
            return given.astype(np.float64, copy=False)
        is_arms = given.shape in ((), shape[:1]) and given.dtype.kind in "iu"
        if is_arms and given.min() >= 0 and given.max() < self.n_arms:
            return np.eye(self.n_arms).take(np.broadcast_to(given, len(self)), axis=0)
        raise DataError(
            f"A policy is an arm's index below {self.n_arms}, one for each of the {len(self):,} rows, "
            "or a matrix of rows by arms whose probabilities sum to one in every row."
        )

    def obstacle(self, chances: Floats) -> str | None:
        """Why a policy's value cannot be estimated, if so."""
        if reason := self.untried(chances):
            return reason
        weight = self.weight(chances)
        # Counted at the buying rate of all arms together. A rule on the policy's own buyers would
        # let through just the samples in which it was lucky.
        buyers = self._by_cluster(self.bought.astype(np.float64)) > 0
        effective = min(
            _effective_count(weight) * self.bought.mean(), _effective_count(self._by_cluster(weight)) * buyers.mean()
        )
        if effective < MIN_EFFECTIVE_BUYERS:
            return (
                f"too few buyers: the rows behind it count for {int(effective)}, and {MIN_EFFECTIVE_BUYERS} are needed"
            )
        if (seen := np.count_nonzero(self._by_cluster(weight * self.bought))) < MIN_BUYERS:
            return f"too few buyers: only {seen} of the customers behind it bought"
        return None

    def untried(self, contrast: Floats) -> str | None:
        """The reason, if the contrast asks about an arm that none of the rows concerned received."""
        tried = np.bincount(self.arm, np.abs(self.weight(contrast)), self.n_arms) > 0
        if np.abs(contrast[:, ~tried]).sum() > _MOST_UNTRIED * len(self):
            return "none of the customers concerned received the arm in question"
        return None

    def spread(self, contrast: Floats, method: Method = "dr") -> Spread:
        """The mean of the scores weighted by `contrast` (rows, arms), with no check that enough stands behind it."""
        scores, weight = self._combine(contrast, method), self.weight(contrast)
        errors = self._by_cluster(scores - scores.mean()) / len(self)
        squares = errors * errors
        return Spread(
            value=float(scores.mean()),
            variance=float(squares.sum()),
            third_moment=float((squares * errors).sum()),
            degrees_of_freedom=max(_effective_count(self._by_cluster(np.abs(weight))), MIN_EFFECTIVE_BUYERS) - 1,
            step_down=self._step(-weight, contrast.min() < 0),
            step_up=self._step(weight, contrast.max() > 0),
        )

    def _step(self, weight: Floats, possible: bool) -> float:
        """How much one more buyer among the rows of positive weight would add to the mean."""
        if not possible:
            return 0.0
        weight = np.maximum(weight, 0)
        # Leans to the heavy rows: theirs are the buyers whose absence misleads.
        typical = np.average(weight, weights=weight * weight) if weight.any() else 1 / self.propensity.min()
        return float(typical * self._purchase / len(self))

    @cached_property
    def _purchase(self) -> float:
        return float(np.sqrt(np.mean(self.residual[self.bought] ** 2))) if self.bought.any() else 0.0

    def _combine(self, contrast: Floats, method: Method) -> Floats:
        if method == "ipw":
            return self.weight(contrast) * self.outcome
        return np.asarray(np.einsum("ij,ij->i", contrast, self.doubly_robust))

    def weight(self, contrast: Floats) -> Floats:
        """What each row's own outcome counts for in the contrast."""
        return np.asarray(contrast.take(self._received) / self.propensity)

    @cached_property
    def _received(self) -> NDArray[np.intp]:
        return np.arange(len(self)) * self.n_arms + self.arm

    def _by_cluster(self, values: Floats) -> Floats:
        return values if self.cluster is None else np.asarray(np.bincount(self.cluster, values), dtype=np.float64)


def _effective_count(weight: Floats) -> float:
    """Kish's effective sample size."""
    return float(weight.sum() ** 2 / ((weight * weight).sum() or 1))
