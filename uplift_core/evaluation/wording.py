"""An evaluation in plain words, alike in the terminal and on a page."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from math import floor, log10
from typing import Any, Self

from uplift_core.evaluation.estimate import Estimate

UNKNOWN = "cannot be estimated"
_MEASURES = {"profit": "profit", "revenue": "revenue", "conversion": "purchases"}


@dataclass(frozen=True)
class Figures:
    """Writes amounts with one number of decimals, enough for two digits of the given uncertainty."""

    decimals: int = 2

    @classmethod
    def of(cls, evaluation: Mapping[str, Any]) -> Self:
        errors = [estimate["se"] for estimate in (evaluation["policy"], *evaluation["arms"].values()) if estimate["se"]]
        return cls(min(max(2, 1 - floor(log10(2 * min(errors)))), 5) if errors else 2)

    def number(self, value: float | None, signed: bool = False) -> str:
        return UNKNOWN if value is None else f"{value:{'+' if signed and value else ''}z,.{self.decimals}f}"

    def range(self, estimate: Mapping[str, Any], signed: bool = False) -> str:
        if estimate["value"] is None:
            return ""
        return f"{self.number(estimate['low'], signed)} to {self.number(estimate['high'], signed)}"

    def full(self, estimate: Mapping[str, Any], signed: bool = False) -> str:
        if estimate["value"] is None:
            return UNKNOWN
        return f"{self.number(estimate['value'], signed)} ({self.range(estimate, signed)})"


def measure(objective: str | None) -> str:
    """What is counted per customer."""
    return _MEASURES.get(objective or "", "outcome")


def finding(gain: Mapping[str, Any]) -> str:
    """A word or two on a difference."""
    estimate = Estimate.from_dict(gain)
    if not estimate.known:
        return "unknown"
    if estimate.low == estimate.high == 0:
        return "the same"
    return "proven gain" if estimate.above_zero else "proven loss" if estimate.below_zero else "not proven"


def verdict(evaluation: Mapping[str, Any]) -> list[str]:
    """Sentences on what targeting earns per customer, and on whether that is proven."""
    policy, figures = evaluation["policy"], Figures.of(evaluation)
    if policy["value"] is None:
        return [f"What targeting earns {UNKNOWN} from these {evaluation['rows']:,} rows ({policy['reason']})."]
    counted = measure(evaluation["objective"])
    earns = f"{figures.number(policy['value'])} {'' if counted == 'purchases' else 'in '}{counted}"
    lines = [f"Targeting earns {earns} per customer (95 % interval: {figures.range(policy)})."]
    if evaluation["best_arm"] != evaluation["control"]:
        lines.append(_compare(evaluation["gain_over_no_offer"], "making no offer", figures))
    best, gain = evaluation["best_arm"], evaluation["gain_over_best_arm"]
    rival = "making no offer" if best == evaluation["control"] else f"giving everyone {best}"
    if best is not None and evaluation["shares"][best] == 1:
        lines.append(f"It comes down to {rival}: no gain over one offer for all was shown.")
    else:
        lines.append(_compare(gain, f"the best single choice{f', {rival}' if best else ''}", figures))
        value = evaluation["arms"][best]["value"] if best else None
        if value is not None and any((arm["value"] or -math.inf) > value for arm in evaluation["arms"].values()):
            lines.append("That choice was expected to do best; another did better here, but within chance.")
    if thin := [name for name, arm in evaluation["arms"].items() if arm["value"] is None]:
        lines.append(f"There are too few buyers to say what {', '.join(thin)} would earn if given to everyone.")
    return lines


def _compare(gain: Mapping[str, Any], rival: str, figures: Figures) -> str:
    if gain["value"] is None:
        return f"Its gain over {rival.partition(', ')[0]} {UNKNOWN} ({gain['reason']})."
    ending = {
        "proven gain": "this gain is proven",
        "proven loss": "this loss is proven",
        "the same": "the two are the same",
        "not proven": "no gain is proven, as the difference may be chance",
    }[finding(gain)]
    amount = f"{figures.number(abs(gain['value']))} {'less' if gain['value'] < 0 else 'more'}"
    return f"It earns {amount} than {rival} ({figures.range(gain, signed=True)}): {ending}."
