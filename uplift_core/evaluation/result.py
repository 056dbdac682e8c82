"""Every figure on one policy, from one set of randomized rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from itertools import combinations
from typing import Any

import numpy as np

from uplift_core.errors import DataError
from uplift_core.evaluation import wording
from uplift_core.evaluation.best_arm import gain_over_best_arm
from uplift_core.evaluation.curves import (
    CalibrationGroup,
    DecileCurves,
    autoc,
    best_offer,
    calibration,
    choose_arms,
    decile_curves,
)
from uplift_core.evaluation.estimate import Estimate
from uplift_core.evaluation.scores import Method, Scores
from uplift_core.evaluation.spend import SpendPoint, spend_curve
from uplift_core.forest.criteria import Floats
from uplift_core.forest.trial import Trial


@dataclass(frozen=True)
class Values:
    """The objective per customer, and the policy's paired gains."""

    policy: Estimate
    arms: dict[str, Estimate]
    gain_over_no_offer: Estimate
    gain_over_arms: dict[str, Estimate]
    gain_over_random: Estimate  # the same offers in the same shares, given to customers at random


@dataclass(frozen=True)
class Curves:
    expected_response: DecileCurves  # the top customers get the policy's arm, which may be control
    qini: DecileCurves  # they get their best offer, even where no offer is predicted to earn more
    autoc: Estimate
    calibration: list[CalibrationGroup]
    spend: list[SpendPoint]


@dataclass(frozen=True)
class Truth:
    value: float
    regret: float
    pehe: float | None  # root mean squared error of the effects, over all pairs of arms


@dataclass(frozen=True, repr=False)
class Evaluation(Values):
    """Doubly robust figures; `ipw` has the same by inverse weighting alone."""

    gain_over_best_arm: Estimate
    best_arm: str | None
    ipw: Values
    objective: str | None
    control: str
    rows: int
    buyers: int
    shares: dict[str, float]  # of customers to whom the policy gives each arm
    curves: Curves | None
    truth: Truth | None

    def __repr__(self) -> str:
        return f"<Evaluation: {self.verdict}>"

    @property
    def proven(self) -> bool:
        """Whether the policy is shown to beat every single arm."""
        return self.gain_over_best_arm.above_zero

    @property
    def verdict(self) -> str:
        return str(self.to_dict()["verdict"])

    def to_dict(self) -> dict[str, Any]:
        figures = _plain(self)
        return {"verdict": " ".join(wording.verdict(figures)), "proven": self.proven, **figures}


def evaluate_trial(
    trial: Trial,
    arm_names: Sequence[str],
    predicted: np.ndarray[Any, Any],
    expected_cost: Floats | None = None,
    realised_cost: Floats | None = None,
    truth: Floats | None = None,
    reference_arm: int | str | None = None,
    seed: int = 0,
    threads: int = 1,
    *,
    curves: bool = True,
    objective: str | None = None,
) -> Evaluation:
    """Judge `predicted`: (rows, arms) values or effects, or one arm's index per row. It must not have seen these rows.

    `expected_cost` and `truth` are (rows, arms); `realised_cost` is per row. `reference_arm` is the single arm
    that was thought best beforehand; by default the one with the highest mean prediction.
    """
    names, control = list(arm_names), trial.control
    values = None if predicted.ndim == 1 else _matrix(predicted, trial, "predictions")
    cost = None if expected_cost is None else _matrix(expected_cost, trial, "expected costs")
    scores = Scores.of(trial, seed, threads)
    chances = scores.probabilities(predicted if values is None else choose_arms(values, control, cost))
    if reference_arm is None:
        reference_arm = int(choose_arms((chances if values is None else values).mean(axis=0)[None], control)[0])
    reference = names.index(reference_arm) if isinstance(reference_arm, str) else int(reference_arm)
    best = gain_over_best_arm(scores, chances, reference)
    return Evaluation(
        **vars(_values(scores, chances, names, "dr")),
        gain_over_best_arm=best.gain,
        best_arm=None if best.arm is None else names[best.arm],
        ipw=_values(scores, chances, names, "ipw"),
        objective=objective,
        control=names[control],
        rows=len(trial),
        buyers=int(scores.bought.sum()),
        shares=dict(zip(names, chances.mean(axis=0).tolist(), strict=True)),
        curves=_curves(scores, values, chances, cost, realised_cost) if curves and values is not None else None,
        truth=None if truth is None else _truth(_matrix(truth, trial, "true values"), values, chances),
    )


def _matrix(values: Floats, trial: Trial, what: str) -> Floats:
    if values.shape != (len(trial), trial.n_arms) or not np.isfinite(values).all():
        raise DataError(f"The {what} must be finite, one for each of {len(trial):,} rows and {trial.n_arms} arms.")
    return np.ascontiguousarray(values, dtype=np.float64)


def _values(scores: Scores, chances: Floats, names: list[str], method: Method) -> Values:
    gains = {name: scores.difference(chances, arm, method) for arm, name in enumerate(names)}
    return Values(
        policy=scores.value(chances, method),
        arms={name: scores.value(arm, method) for arm, name in enumerate(names)},
        gain_over_no_offer=gains[names[scores.control]],
        gain_over_arms=gains,
        gain_over_random=scores.difference(chances, np.tile(chances.mean(axis=0), (len(scores), 1)), method),
    )


def _curves(scores: Scores, predicted: Floats, chances: Floats, cost: Floats | None, realised: Floats | None) -> Curves:
    offer, effect = best_offer(predicted, scores.control)
    return Curves(
        expected_response=decile_curves(scores, policy=chances, ranking=effect),
        qini=decile_curves(scores, policy=offer, ranking=effect),
        autoc=autoc(scores, predicted),
        calibration=calibration(scores, predicted),
        spend=[] if cost is None else spend_curve(scores, predicted, cost, realised),
    )


def _truth(truth: Floats, predicted: Floats | None, chances: Floats) -> Truth:
    value, pehe = float((truth * chances).sum(axis=1).mean()), None
    if predicted is not None:
        errors = (predicted - truth).T
        pehe = float(np.sqrt(np.mean([np.mean((one - other) ** 2) for one, other in combinations(errors, 2)])))
    return Truth(value, float(truth.max(axis=1).mean()) - value, pehe)


def _plain(item: Any) -> Any:
    if isinstance(item, Estimate):
        return item.to_dict()
    if is_dataclass(item):
        item = {field.name: getattr(item, field.name) for field in fields(item)}
    elif isinstance(item, CalibrationGroup | SpendPoint):
        item = item._asdict()
    if isinstance(item, dict):
        return {key: _plain(value) for key, value in item.items()}
    return [_plain(value) for value in item] if isinstance(item, list) else item
