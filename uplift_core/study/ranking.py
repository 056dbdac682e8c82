"""The paper's rank test, on blocks that are independent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uplift_core.errors import UpliftError
from uplift_core.evaluation.ranks import CORRECTIONS, aligned_ranks
from uplift_core.study.splits import p_over_splits


@dataclass(frozen=True, eq=False)
class RankTest:
    """`table` has a row per policy: its mean rank, and its p-values against `reference`, raw and corrected."""

    reference: str
    blocks: int
    statistic: float
    p_value: float
    table: pd.DataFrame


def rank_test(repeats: Sequence[pd.DataFrame], reference: str) -> RankTest:
    """Each repeat is independent blocks by policies. The repeats may overlap, and are never counted as blocks."""
    policies = list(repeats[0].columns)
    if reference not in policies:
        raise UpliftError(f"The reference {reference!r} is not among the policies ranked: {', '.join(policies)}.")
    tests, place = [aligned_ranks(repeat[policies]) for repeat in repeats], policies.index(reference)
    raw = p_over_splits(np.array([test.p_values_against(place, guarded=True) for test in tests]))
    rivals = pd.Series(raw, index=policies).drop(reference)
    table = pd.DataFrame({"mean_rank": np.mean([test.mean_ranks for test in tests], axis=0)}, index=policies)
    table["p"] = rivals
    for name, correct in CORRECTIONS.items():
        table[name] = pd.Series(correct(rivals), index=rivals.index)
    return RankTest(
        reference=reference,
        blocks=len(repeats[0]),
        statistic=float(np.median([test.statistic for test in tests])),
        p_value=float(p_over_splits(np.array([test.p_value(guarded=True) for test in tests]))),
        table=table.rename_axis("policy"),
    )
