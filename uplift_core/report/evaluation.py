"""The report on one model: what its offers earn, and how sure that is."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from uplift_core.evaluation.wording import Figures, finding, measure, verdict
from uplift_core.report.charts import Line, bar_chart, interval_chart, line_chart
from uplift_core.report.page import render

Plain = Mapping[str, Any]

_FEATURES_SHOWN = 12
_TARGETED = "Share of customers targeted, most promising first"
_ORIGIN = {"value": 0.0, "low": 0.0, "high": 0.0}


def evaluation_report(model_summary: Plain, evaluation: Plain) -> str:
    """The page for `CampaignModel.summary()` and `Evaluation.to_dict()`."""
    evaluation = {**evaluation, "objective": evaluation["objective"] or model_summary.get("objective")}
    campaign = model_summary.get("campaign")
    return render(
        "evaluation.html",
        title=f"What targeting earns{f': {campaign}' if campaign else ''}",
        model=model_summary,
        evaluation=evaluation,
        verdict=verdict(evaluation),
        counted=measure(evaluation["objective"]),
        figures=Figures.of(evaluation),
        finding=finding,
        label=lambda arm: _label(arm, evaluation),
        charts=evaluation_charts(evaluation),
        importance=importance_chart(model_summary.get("importance") or {}),
    )


def evaluation_charts(evaluation: Plain) -> dict[str, Markup]:
    """By name: `values`, and of `qini`, `response`, `spend` and `calibration` those that have something to show."""
    counted, curves = measure(evaluation["objective"]), evaluation["curves"]
    per_customer, extra = f"{counted.capitalize()} per customer", f"Extra {counted} per customer"
    rows = [(f"Everyone: {_label(name, evaluation)}", value) for name, value in evaluation["arms"].items()]
    policy = evaluation["policy"]
    charts = {"values": interval_chart([("Targeting", policy), *rows], per_customer, mark=policy["value"], highlight=0)}
    if not curves:
        return charts

    qini, response, spend = curves["qini"], curves["expected_response"], curves["spend"]
    shares = [0.0, *qini["share"]]
    if _any_known(qini["gain"]):
        lines = [
            Line.of("Customers picked by the model", shares, [_ORIGIN, *qini["gain"]]),
            Line("Customers picked at random", shares, [0.0, *qini["random_gain"]], reference=True),
        ]
        charts["qini"] = line_chart(lines, _TARGETED, extra, percent_x=True)
    if _any_known(response["response"]):
        best = evaluation["best_arm"] or evaluation["control"]
        lines = [
            Line.of("Targeting", shares, [evaluation["arms"][evaluation["control"]], *response["response"]]),
            Line(
                f"Everyone: {_label(best, evaluation)}", [0, 1], [evaluation["arms"][best]["value"]] * 2, reference=True
            ),
        ]
        charts["response"] = line_chart(lines, _TARGETED, per_customer, percent_x=True)
    if _any_known([point["gain"] for point in spend]):
        budgets = [0.0, *(point["spend"] for point in spend)]
        lines = [
            Line.of("Budget spent by the model", budgets, [_ORIGIN, *(point["gain"] for point in spend)]),
            Line("Spent without targeting", budgets, [0.0, *(p["untargeted_gain"] for p in spend)], reference=True),
        ]
        charts["spend"] = line_chart(lines, "Budget per customer, for discounts and contacts", extra)
    if _any_known(observed := [group["observed"] for group in curves["calibration"]]):
        groups = [str(place + 1) for place in range(len(observed))]
        predicted = Line("Predicted", groups, [group["predicted"] for group in curves["calibration"]], reference=True)
        lines = [Line.of("Measured", groups, observed), predicted]
        charts["calibration"] = line_chart(lines, "Tenths of customers, most promising first", extra)
    return charts


def importance_chart(importance: Mapping[str, float]) -> Markup | None:
    ranked = sorted((item for item in importance.items() if item[1] > 0), key=lambda item: -item[1])
    return bar_chart(dict(ranked[:_FEATURES_SHOWN]), "Share of importance") if ranked else None


def _label(arm: str, evaluation: Plain) -> str:
    return f"{arm} (no offer)" if arm == evaluation["control"] else arm


def _any_known(estimates: list[Plain]) -> bool:
    return any(estimate["value"] is not None for estimate in estimates)
