"""Self-contained HTML pages and their charts."""

from uplift_core.report.charts import Line, bar_chart, interval_chart, line_chart
from uplift_core.report.evaluation import evaluation_report
from uplift_core.report.page import render

__all__ = ["Line", "bar_chart", "evaluation_report", "interval_chart", "line_chart", "render"]
