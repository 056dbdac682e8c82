"""A finished study: its figures over all splits, its tables and its rank tests."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from uplift_core.campaign import Campaign
from uplift_core.errors import UpliftError
from uplift_core.evaluation import Estimate
from uplift_core.evaluation.intervals import TAIL
from uplift_core.evaluation.ranks import CORRECTIONS
from uplift_core.study.judging import CURVES, DECILES, METRICS, Judgement, Key
from uplift_core.study.lineup import ONE_OFFER, REFERENCE
from uplift_core.study.ranking import RankTest, rank_test
from uplift_core.study.settings import SETTINGS
from uplift_core.study.splits import over_splits

TABLES = ("values", "settings", "curves", "arms", "shares", "splits", "ranks")


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """All amounts are the campaign's objective per customer, measured on rows that the policy never saw."""

    campaign: Campaign
    rows: int
    buyers: int
    turnover: float  # all rows' revenue
    scale: float  # the mean size of the outcome
    trees: int
    seed: int
    coupon: str | None
    splits: Sequence[Judgement]

    @property
    def policies(self) -> list[str]:
        return list(self.splits[0].shares)

    @property
    def models(self) -> list[str]:
        return [name for name in self.policies if name != ONE_OFFER]

    def value(self, policy: str) -> Estimate:
        return self.curve(policy, "response")[-1]

    def curve(self, policy: str, curve: str = "gain") -> list[Estimate]:
        """By decile: `response`, or `gain` over no offer. With `ipw_` before either, not doubly robust."""
        return [self._estimates[Key(curve, policy, share)] for share in DECILES]

    def gain_over_one_offer(self, policy: str) -> Estimate:
        """Over giving everyone the arm that earned most in the training part."""
        return self._estimates[Key("over_one_offer", policy)]

    def beats_every_arm(self, policy: str) -> bool:
        """Proven, with room for the luck of being one among so many models."""
        widening = ndtri(TAIL / len(self.models)) / ndtri(TAIL)
        gains = [self._estimates[Key("over_arm", policy, arm)] for arm in range(len(self.campaign.arms))]
        return all(g.value is not None and g.low is not None and g.value > widening * (g.value - g.low) for g in gains)

    @property
    def arms(self) -> dict[str, Estimate]:
        return {name: self._estimates[Key("arm", name)] for name in self.campaign.arm_names}

    @property
    def leads(self) -> dict[str, Estimate]:
        """What MT-Rev earns more than each other setting, with the learners that all settings have."""
        return {setting: self._estimates[Key("lead", setting)] for setting in SETTINGS[1:]}

    def shares(self, policy: str) -> dict[str, float]:
        mean = np.mean([split.shares[policy] for split in self.splits], axis=0)
        return dict(zip(self.campaign.arm_names, mean.tolist(), strict=True))

    def true_value(self, policy: str) -> float | None:
        """On the test rows, where the truth was given. `TRULY_BEST_ARM` may stand for a policy."""
        known = [split.true_values[policy] for split in self.splits if split.true_values]
        return float(np.mean(known)) if known else None

    def rank_test(self, metric: str = "value", reference: str = REFERENCE) -> RankTest | None:
        """On blocks of each test part, by `value` or by the mean of the gain `curve`. None with few buyers."""
        if metric not in METRICS or reference not in self.policies:
            raise UpliftError(f"Rank by {' or '.join(METRICS)}, against one of {', '.join(self.policies)}.")
        repeats = [split.blocks[metric] for split in self.splits]
        ranked = [name for name in self.policies if all(name in repeat for repeat in repeats)]
        if reference not in ranked or len(ranked) < 2:
            return None
        return rank_test([repeat[ranked] for repeat in repeats], reference)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Named as in `TABLES`. A figure that cannot be estimated is empty, with its reason beside it."""
        records: dict[str, list[dict[str, Any]]] = {
            "values": [self._values(name) for name in self.policies],
            "settings": [{"setting": "MT-Rev", "against": name, **asdict(lead)} for name, lead in self.leads.items()],
            "curves": [
                {"policy": name, "curve": curve, "share": share, **asdict(point)}
                for name in self.policies
                for curve in CURVES
                for share, point in zip(DECILES, self.curve(name, curve), strict=True)
            ],
            "arms": [{"arm": name, **asdict(value)} for name, value in self.arms.items()],
            "shares": [
                {"policy": name, "arm": arm, "share": share}
                for name in self.policies
                for arm, share in self.shares(name).items()
            ],
            "splits": [
                {"split": number, "policy": name, **asdict(split.estimates[Key("response", name, 1.0)])}
                for number, split in enumerate(self.splits, 1)
                for name in self.policies
            ],
        }
        return {name: pd.DataFrame(rows) for name, rows in records.items()} | {"ranks": self._ranks()}

    @cached_property
    def _estimates(self) -> dict[Key, Estimate]:
        return {
            key: over_splits([split.estimates[key] for split in self.splits], learned=key.figure != "arm")
            for key in self.splits[0].estimates
        }

    def _values(self, policy: str) -> dict[str, Any]:
        row = {"policy": policy, **asdict(self.value(policy))}
        gains = {"gain_over_no_offer": self.curve(policy)[-1], "gain_over_one_offer": self.gain_over_one_offer(policy)}
        for name, gain in gains.items():
            row |= {name: gain.value, f"{name}_low": gain.low, f"{name}_high": gain.high}
        row["beats_every_arm"] = self.beats_every_arm(policy)
        return row if (truth := self.true_value(policy)) is None else row | {"true_value": truth}

    def _ranks(self) -> pd.DataFrame:
        rows = [
            {"metric": metric, "statistic": test.statistic, "p_all": test.p_value, "reference": test.reference, **row}
            for metric in METRICS
            if (test := self.rank_test(metric))
            for row in test.table.reset_index().to_dict("records")
        ]
        heading = ["metric", "statistic", "p_all", "reference", "policy", "mean_rank", "p", *CORRECTIONS]
        return pd.DataFrame(rows, columns=heading)


def rank_across(studies: Mapping[str, Study], reference: str = REFERENCE, *, by_truth: bool = False) -> RankTest:
    """The rank test with one block per data set, on the policies that have a value in all of them.

    Values are divided by each data set's mean outcome, so that no currency outweighs another. `by_truth` takes
    the true values of those studies that know them.
    """
    if len({(study.rows, study.buyers, round(study.turnover, 2)) for study in studies.values()}) < max(len(studies), 2):
        raise UpliftError("A test across data sets needs two or more studies, each of other customers.")

    def relative(study: Study, policy: str) -> float:
        truth = study.true_value(policy) if by_truth else None
        value = study.value(policy).value if truth is None else truth
        return np.nan if value is None else value / (study.scale or 1.0)

    values = pd.DataFrame([{name: relative(study, name) for name in study.policies} for study in studies.values()])
    return rank_test([values.dropna(axis="columns")], reference)
