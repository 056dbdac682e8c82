"""Grows a forest on all threads. A tree depends on the seed and its number alone."""

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.criteria import OUTCOME, WEIGHT, Rule
from uplift_core.forest.growing import grow_tree, refill
from uplift_core.forest.jit import run_all
from uplift_core.forest.leaves import LeafValues, estimates
from uplift_core.forest.sampling import Sampling, count_draws, drawn_rows, feature_seed
from uplift_core.forest.splitting import RECORD
from uplift_core.forest.trees import Nodes, Trees
from uplift_core.forest.trial import Trial


def grow_forest(
    trial: Trial,
    rule: Rule,
    sampling: Sampling,
    n_trees: int,
    seed: int,
    threads: int,
    leaf_values: LeafValues = estimates,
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
        totals[:, :, OUTCOME] = totals[:, :, OUTCOME] * scale + totals[:, :, WEIGHT] * centre
        return nodes, leaf_values(nodes, totals, trial.arm_means, rule).astype(np.float32)

    return Trees.join(run_all(grow, range(n_trees), threads))
