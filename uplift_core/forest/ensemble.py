"""Grows a forest on all threads. A tree depends on the seed and its number alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.binning import MISSING, Bins, Layout
from uplift_core.forest.criteria import Floats, Rule
from uplift_core.forest.growing import estimate_nodes, grow_tree, refill
from uplift_core.forest.jit import run_all
from uplift_core.forest.sampling import Sampling, Units, count_draws, drawn_rows, feature_seed
from uplift_core.forest.splitting import RECORD, Ints
from uplift_core.forest.trees import Nodes, Trees

# From a tree's sums (nodes, arms, 3) and estimates (nodes, arms) to what its leaves store.
LeafValues = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Trial:
    """A binned experiment, as every learner takes it."""

    bins: Bins
    layout: Layout
    arm: NDArray[np.intp]
    outcome: Floats
    propensity: Floats  # of the arm received
    unit: Units  # rows of one unit are never parted
    n_arms: int
    control: int

    def __len__(self) -> int:
        return len(self.arm)

    @cached_property
    def weight(self) -> Floats:
        """Inverse propensities, scaled to average one in each arm so that a sum of them reads as a row count."""
        inverse = 1 / self.propensity
        return np.asarray(inverse * np.bincount(self.arm)[self.arm] / np.bincount(self.arm, inverse)[self.arm])

    @cached_property
    def arm_means(self) -> Floats:
        """Weighted mean outcome per arm; an arm without rows takes the mean of all."""
        weights = np.bincount(self.arm, self.weight, self.n_arms)
        sums = np.bincount(self.arm, self.weight * self.outcome, self.n_arms)
        return np.asarray(np.divide(sums, weights, out=np.full(self.n_arms, self.outcome.mean()), where=weights > 0))

    @cached_property
    def varying_features(self) -> Ints:
        constant = self.layout.n_bins == 1
        constant[constant] = [np.ptp(self.bins[:, column]) < MISSING for column in np.flatnonzero(constant)]
        return np.flatnonzero(~constant)

    def take(self, rows: NDArray[Any]) -> Self:
        aligned = ("bins", "arm", "outcome", "propensity", "unit")
        return replace(self, **{name: getattr(self, name)[rows] for name in aligned})

    def with_outcome(self, outcome: Floats) -> Self:
        return replace(self, outcome=outcome)


def grow_forest(
    trial: Trial,
    rule: Rule,
    sampling: Sampling,
    n_trees: int,
    seed: int,
    threads: int,
    leaf_values: LeafValues = lambda _totals, estimates: estimates,
) -> Trees:
    # Standardized, so that single precision and the criteria's tolerance suit any currency.
    centre, scale = trial.outcome.mean(), trial.outcome.std() or 1.0
    records = np.empty(len(trial), dtype=RECORD)
    records["row"], records["arm"] = np.arange(len(trial)), trial.arm
    records["weight"], records["outcome"] = trial.weight, (trial.outcome - centre) / scale
    overall, pool, key = (trial.arm_means - centre) / scale, trial.varying_features, np.uint64(seed)

    def grow(tree: int) -> tuple[Nodes, NDArray[np.float32]]:
        draws = count_draws(trial.unit, sampling, key, tree)
        tree_seed = np.uint64(feature_seed(key, tree))
        nodes, totals = grow_tree(
            trial.bins, trial.layout, records, drawn_rows(draws, 1), pool, overall, rule, tree_seed
        )
        if sampling.honest:
            totals = refill(nodes, trial.bins, records, drawn_rows(draws, -1), trial.n_arms)
        estimates = estimate_nodes(nodes, totals, overall, rule) * scale + centre
        return nodes, leaf_values(totals, estimates).astype(np.float32)

    return Trees.join(run_all(grow, range(n_trees), threads))
