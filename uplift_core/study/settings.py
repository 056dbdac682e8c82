"""The paper's four settings: several treatments (MT) or one (ST), learning money (Rev) or buying (Conv)."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uplift_core.campaign import Campaign
from uplift_core.data.experiment import Experiment
from uplift_core.data.features import as_table
from uplift_core.errors import CampaignError, UpliftError
from uplift_core.evaluation import best_offer, choose_arms
from uplift_core.forest.binning import Binner, Bins
from uplift_core.forest.criteria import Floats
from uplift_core.forest.jit import thread_count
from uplift_core.forest.nuisance import bin_experiment
from uplift_core.forest.trial import Trial
from uplift_core.models.estimator import UpliftEstimator
from uplift_core.models.predictors import Predictor

SETTINGS = ("MT-Rev", "MT-Conv", "ST-Rev", "ST-Conv")


class Targeting(NamedTuple):
    """What a model would do with some customers."""

    chances: Floats  # (rows, arms): each arm's probability
    priority: Floats  # the predicted effect of the best offer

    @classmethod
    def of(cls, predicted: Floats, control: int, meaning: Floats | None = None) -> Self:
        """`meaning` gives, for each predicted column, the probabilities of the campaign's arms."""
        meaning = np.eye(predicted.shape[1]) if meaning is None else meaning
        return cls(meaning[choose_arms(predicted, control)], best_offer(predicted, control)[1])


@dataclass(frozen=True, eq=False)
class Targeter:
    predictor: Predictor
    control: int  # among the predictor's outputs
    meaning: Floats | None

    def target(self, bins: Bins, threads: int) -> Targeting:
        return Targeting.of(self.predictor.predict(bins, threads), self.control, self.meaning)


@dataclass(frozen=True, eq=False, repr=False)
class SettingModel:
    arms: list[str]
    binner: Binner
    targeter: Targeter

    def policy(self, customers: pd.DataFrame, n_jobs: int = -1) -> pd.DataFrame:
        """Each customer's probability of each arm: zero or one, unless a pooled coupon is drawn."""
        return pd.DataFrame(self._target(customers, n_jobs).chances, index=customers.index, columns=self.arms)

    def priority(self, customers: pd.DataFrame, n_jobs: int = -1) -> "pd.Series[float]":
        """The best offer's predicted effect: on the objective (Rev), or on the chance of buying (Conv)."""
        return pd.Series(self._target(customers, n_jobs).priority, index=customers.index, name="priority")

    def _target(self, customers: pd.DataFrame, n_jobs: int) -> Targeting:
        threads = thread_count(n_jobs)
        return self.targeter.target(self.binner.transform(as_table(customers), threads), threads)


def fit_setting(
    estimator: UpliftEstimator, setting: str, frame: pd.DataFrame, campaign: Campaign, *, coupon: str | None = None
) -> SettingModel:
    """Fit any estimator in one of `SETTINGS`. A single treatment is `coupon`, or else all offers pooled."""
    if setting not in SETTINGS:
        raise UpliftError(f"There is no setting {setting!r}; choose one of {', '.join(SETTINGS)}.")
    if setting.endswith("Rev"):
        require_money(campaign)
    chosen, experiment = coupon_index(campaign, coupon), Experiment.from_frame(frame, campaign)
    binner, trial = bin_experiment(experiment, thread_count(estimator.n_jobs))
    return SettingModel(campaign.arm_names, binner, learn(estimator, setting, trial, experiment.revenue > 0, chosen))


def learn(
    estimator: UpliftEstimator, setting: str, trial: Trial, bought: NDArray[np.bool_], coupon: int | None
) -> Targeter:
    if setting.endswith("Conv"):
        trial = trial.with_outcome(bought.astype(np.float64))
    if setting.startswith("MT"):
        return Targeter(estimator.learn(trial), trial.control, None)
    arms = np.eye(trial.n_arms)
    single, offer = pooled(trial) if coupon is None else (trial.against_control(coupon), arms[coupon])
    return Targeter(estimator.learn(single), single.control, np.array([arms[trial.control], offer]))


def pooled(trial: Trial) -> tuple[Trial, Floats]:
    """Control against one arm that draws the offers in their overall proportions, and those proportions.

    A treated row is weighted by its offer's part in that draw over its own chance of the offer. The chance of
    any offer would not do: where the mix differs between strata, it would teach another draw than is made.
    """
    treated = trial.arm != trial.control
    mix = np.bincount(trial.arm[treated], minlength=trial.n_arms) / treated.sum()
    propensity = trial.propensity / np.where(treated, mix[trial.arm], 1.0)
    return replace(trial, arm=treated.astype(np.intp), propensity=propensity, n_arms=2, control=0), mix


def coupon_index(campaign: Campaign, coupon: str | None) -> int | None:
    offers = [name for name in campaign.arm_names if name != campaign.control]
    if coupon is not None and coupon not in offers:
        raise CampaignError(f"The coupon {coupon!r} is not an offer of the campaign; it has {', '.join(offers)}.")
    return None if coupon is None else campaign.arm_names.index(coupon)


def require_money(campaign: Campaign) -> None:
    if campaign.objective == "conversion":
        raise CampaignError(
            f"Campaign {campaign.name!r} has the objective conversion, but revenue models need money to learn. "
            "Set `objective` to profit or revenue."
        )
