"""The paper's ten combinations of a setting and a learner."""

from typing import Any, NamedTuple

from uplift_core.models import MTRUF, CausalForest, CTSForest, SeparateModels
from uplift_core.models.estimator import UpliftEstimator
from uplift_core.study.settings import SETTINGS

TREES = 500
# In every setting, so that a comparison of settings is not one of learners.
SHARED_LEARNERS = ("SMA", "CF")
REFERENCE = "MT-Rev CTS"
ONE_OFFER = "One offer for all"


class Combination(NamedTuple):
    setting: str
    estimator: UpliftEstimator


def paper_lineup(trees: int, seed: int, n_jobs: int) -> dict[str, Combination]:
    """Spelled out, so that the study stays the paper's whatever the estimators' defaults become."""
    common: dict[str, Any] = {"n_estimators": trees, "max_features": "sqrt", "random_state": seed, "n_jobs": n_jobs}
    bagged: dict[str, Any] = {**common, "honest": False, "bootstrap": True, "max_samples": 1.0, "local_centring": False}
    learners = {
        "CTS": CTSForest(min_samples_leaf=200, min_samples_arm=25, **bagged),
        "MTRUF": MTRUF(min_samples_leaf=200, min_samples_arm=25, **bagged),
        "SMA": SeparateModels(base="forest", min_samples_leaf=100, **bagged),
        "CF": CausalForest(per_arm=True, min_samples_leaf=200, honest=True, max_samples=0.5, **common),
    }
    return {
        f"{setting} {name}": Combination(setting, estimator)
        for setting in SETTINGS
        for name, estimator in learners.items()
        if setting == "MT-Rev" or name in SHARED_LEARNERS
    }
