"""Fits the model that a campaign asks for."""

import logging
from inspect import signature

import pandas as pd

from uplift_core.campaign import Campaign
from uplift_core.data.experiment import Experiment
from uplift_core.errors import CampaignError
from uplift_core.forest.jit import thread_count
from uplift_core.forest.nuisance import bin_experiment
from uplift_core.models.campaign_model import CampaignModel
from uplift_core.models.causal_forest import CausalForest
from uplift_core.models.discount import learn_discount
from uplift_core.models.estimator import UpliftEstimator
from uplift_core.models.forests import MTRUF, VARTS, CTSForest
from uplift_core.models.meta_learners import DRLearner, RLearner, SeparateModels, XLearner

log = logging.getLogger(__name__)

ESTIMATORS: dict[str, type[UpliftEstimator]] = {
    "cts": CTSForest,
    "mtruf": MTRUF,
    "varts": VARTS,
    "causal_forest": CausalForest,
    "separate": SeparateModels,
    "x_learner": XLearner,
    "r_learner": RLearner,
    "dr_learner": DRLearner,
}


def fit(
    frame: pd.DataFrame, campaign: Campaign, seed: int = 0, model: str | None = None, n_jobs: int = -1
) -> CampaignModel:
    """Learn the campaign's objective and cost from its randomized rows. `model` overrides the campaign's choice."""
    name, threads = model or campaign.model, thread_count(n_jobs)
    estimator = make_estimator(name, campaign, seed, n_jobs)
    experiment = Experiment.from_frame(frame, campaign)
    binner, trial = bin_experiment(experiment, threads)
    log.info("Fitting %s on %s rows and %s features", name, f"{len(trial):,}", len(binner.features))
    objective = estimator.learn(trial)
    discount = learn_discount(trial.with_outcome(experiment.discount), seed, threads)
    # A source's SELECT may name customers, and scoring has no use for it.
    settings = campaign.model_dump(mode="json", exclude={"source"})
    return CampaignModel(name, settings, len(trial), binner, objective, discount)


def make_estimator(name: str, campaign: Campaign, seed: int, n_jobs: int) -> UpliftEstimator:
    if name not in ESTIMATORS:
        raise CampaignError(f"There is no model {name!r}; choose one of {', '.join(ESTIMATORS)}.")
    fixed = {"control": campaign.control, "random_state": seed, "n_jobs": n_jobs}
    allowed = [option for option in signature(ESTIMATORS[name]).parameters if option not in fixed]
    if unknown := [option for option in campaign.model_options if option not in allowed]:
        raise CampaignError(
            f"Campaign {campaign.name!r}: model_options.{unknown[0]}: {name} has no such option; "
            f"it has {', '.join(allowed)}."
        )
    return ESTIMATORS[name](**fixed, **campaign.model_options)
