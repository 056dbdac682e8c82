"""Prints what a fit found."""

from typing import Any

from uplift_core.cli.evaluate import print_evaluation

_FEATURES_SHOWN = 5


def print_model(summary: dict[str, Any]) -> None:
    if held_out := summary["held_out"]:
        print(f"\nA first fit without {held_out['rows']:,} of the rows, judged on those:\n")
        print_evaluation(held_out)
    else:
        print("\nAn arm has too few customers to set some aside, so what the model earns cannot be estimated.")
    drivers = [f"{name} {share:.0%}" for name, share in summary["importance"].items() if share >= 0.01]
    if drivers:
        print(f"\nThe predicted effects vary most with: {', '.join(drivers[:_FEATURES_SHOWN])}")
    tree = summary["policy_tree"]
    keeps = "" if tree["keeps"] is None else f", which keep {tree['keeps']:.0%} of the gain that the model predicts"
    print(f"\nThe offers as simple rules{keeps}:")
    for rule in tree["rules"]:
        print(f"  {rule['share']:4.0%}  {rule['arm']}: {'; '.join(rule['when']) or 'everyone'}")
