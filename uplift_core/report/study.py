"""The report on a study: which setting and which model earn most, and how sure that is."""

from markupsafe import Markup

from uplift_core.evaluation import Estimate
from uplift_core.evaluation.ranks import ALPHA, CORRECTIONS
from uplift_core.report.charts import Line, interval_chart, line_chart
from uplift_core.report.page import render
from uplift_core.study import SETTINGS, Study
from uplift_core.study.judging import DECILES, METRICS
from uplift_core.study.lineup import ONE_OFFER
from uplift_core.study.wording import MEANINGS, figures_of, verdict

_TARGETED = "Share of customers targeted, most promising first"


def study_report(study: Study) -> str:
    gains = [(name, study.gain_over_one_offer(name).to_dict()) for name in study.models]
    extra = f"Extra {study.campaign.objective} per customer"
    return render(
        "study.html",
        title=f"Which models earn most: {study.campaign.name}",
        study=study,
        verdict=verdict(study),
        figures=figures_of(study),
        meanings=MEANINGS,
        gains_chart=interval_chart(gains, f"{extra}, over one offer for all", mark=0),
        curve_charts=_curve_charts(study, extra),
        deciles=DECILES,
        rank_tests={metric: study.rank_test(metric) for metric in METRICS},
        corrections=list(CORRECTIONS),
        alpha=ALPHA,
    )


def _curve_charts(study: Study, y_label: str) -> dict[str, Markup]:
    """A chart per setting, as ten bands in one would hide each other."""
    groups = {setting: [name for name in study.models if name.startswith(setting)] for setting in SETTINGS}
    groups["Further models"] = [name for name in study.models if not name.startswith(SETTINGS)]
    shares, origin, charts = [0.0, *DECILES], Estimate(0.0, 0.0, 0.0), {}
    curves = {name: [origin, *study.curve(name)] for name in study.policies}
    at_random = Line("One offer, to customers at random", shares, [p.value for p in curves[ONE_OFFER]], reference=True)
    for title, names in groups.items():
        if any(point.known for name in names for point in curves[name][1:]):
            lines = [Line.of(name, shares, (point.to_dict() for point in curves[name])) for name in names]
            charts[title] = line_chart([*lines, at_random], _TARGETED, y_label, percent_x=True)
    return charts
