"""The comparison of uplift models by Gubela, Lessmann and Stöcker (2022), on any randomized campaign."""

from uplift_core.study.ranking import RankTest
from uplift_core.study.result import Study, rank_across
from uplift_core.study.run import run_study
from uplift_core.study.settings import SETTINGS, SettingModel, fit_setting

__all__ = ["SETTINGS", "RankTest", "SettingModel", "Study", "fit_setting", "rank_across", "run_study"]
