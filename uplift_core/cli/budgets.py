"""Prints how close an allocation is to the best possible, and what other budgets would earn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uplift_core.policy.curve import CurvePoint


def print_budgets(gain: float, upper_bound: float, curve: Sequence["CurvePoint"], budget: float | None) -> None:
    gap = upper_bound - gain
    share = f" ({gap / upper_bound:.3%})" if upper_bound > 0 else ""
    print(f"Gap to the upper bound: {gap:,.2f}{share}. Better offers within the limits could add no more.")
    if len(curve) < 2:
        return
    tenths = [point for point in curve if point.budget != budget]
    shown = {*tenths[::2], tenths[-1], *(point for point in curve if point.budget == budget)}
    print(f"{'Budget':>14}{'Expected gain':>16}{'Next 1,000 earns':>19}")
    for point in sorted(shown, key=lambda point: point.budget):
        mark = "  this budget" if point.budget == budget else ""
        print(f"{point.budget:>14,.2f}{point.expected_gain:>z16,.2f}{point.next_1000:>z19,.2f}{mark}")
