"""What a policy earns, judged on randomized rows that it never saw."""

from uplift_core.evaluation.best_arm import gain_over_best_arm
from uplift_core.evaluation.curves import DecileCurves, autoc, best_offer, calibration, choose_arms, decile_curves
from uplift_core.evaluation.estimate import Estimate
from uplift_core.evaluation.fingerprint import Fingerprint
from uplift_core.evaluation.frames import evaluate
from uplift_core.evaluation.result import Evaluation, evaluate_trial
from uplift_core.evaluation.scores import Scores
from uplift_core.evaluation.spend import spend_curve

__all__ = [
    "DecileCurves",
    "Estimate",
    "Evaluation",
    "Fingerprint",
    "Scores",
    "autoc",
    "best_offer",
    "calibration",
    "choose_arms",
    "decile_curves",
    "evaluate",
    "evaluate_trial",
    "gain_over_best_arm",
    "spend_curve",
]
