"""The public estimators, the model fitted for a campaign, and its file."""

from typing import TYPE_CHECKING

from uplift_core.lazy import lazy_exports

if TYPE_CHECKING:
    from uplift_core.models.campaign_model import CampaignModel, load
    from uplift_core.models.causal_forest import CausalForest
    from uplift_core.models.fitting import fit
    from uplift_core.models.forests import MTRUF, VARTS, CTSForest
    from uplift_core.models.meta_learners import DRLearner, RLearner, SeparateModels, XLearner

__all__ = [
    "MTRUF",
    "VARTS",
    "CTSForest",
    "CampaignModel",
    "CausalForest",
    "DRLearner",
    "RLearner",
    "SeparateModels",
    "XLearner",
    "fit",
    "load",
]

# Scoring needs neither scikit-learn nor LightGBM, which take a second each to import.
__getattr__ = lazy_exports(
    __name__,
    {
        "CampaignModel": "campaign_model",
        "load": "campaign_model",
        "fit": "fitting",
        "CTSForest": "forests",
        "MTRUF": "forests",
        "VARTS": "forests",
        "CausalForest": "causal_forest",
        "DRLearner": "meta_learners",
        "RLearner": "meta_learners",
        "SeparateModels": "meta_learners",
        "XLearner": "meta_learners",
    },
)
