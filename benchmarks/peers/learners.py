"""The peers themselves. Each returns a score per customer and arm, whose largest is the arm it would give.

This runs in the peers' environment. Libraries are imported where they are used, as each takes seconds.
"""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from lightgbm import LGBMRegressor, early_stopping
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_predict, train_test_split

from benchmarks.peers.environment import find_rscript
from benchmarks.peers.problem import Matrix, Problem
from benchmarks.peers.settings import Settings

Floats = NDArray[np.float64]


def lightgbm_t(problem: Problem, settings: Settings, threads: int) -> Floats:
    groups = (problem.arm == arm for arm in range(len(problem.shares)))
    models = (_stop_early(problem.features[rows], problem.profit[rows], settings, threads) for rows in groups)
    return np.column_stack([model.predict(problem.customers) for model in models])


def lightgbm_s(problem: Problem, settings: Settings, threads: int) -> Floats:
    flags = np.eye(len(problem.shares), dtype=np.float32)
    model = _stop_early(np.hstack([problem.features, flags[problem.arm]]), problem.profit, settings, threads)
    as_each_arm = (np.hstack([problem.customers, np.tile(flag, (len(problem.customers), 1))]) for flag in flags)
    return np.column_stack([model.predict(customers) for customers in as_each_arm])


def causalml_x(problem: Problem, settings: Settings, threads: int) -> Floats:
    from causalml.inference.meta import BaseXRegressor

    def propensities(rows: int) -> dict[int, Floats]:
        # Each arm is compared with control alone, so its propensity is its share of the two.
        paired = problem.shares / (problem.shares + problem.shares[0])
        return {arm: np.full(rows, paired[arm]) for arm in range(1, len(paired))}

    model = BaseXRegressor(_booster(settings["booster"], threads), control_name=0)
    model.fit(problem.features, treatment=problem.arm, y=problem.profit, p=propensities(len(problem.arm)))
    return _with_control(model.predict(problem.customers, p=propensities(len(problem.customers))))


def econml_dr(problem: Problem, settings: Settings, threads: int) -> Floats:
    from econml.dr import DRLearner

    class TrueShares(DummyClassifier):  # type: ignore[misc]
        def predict_proba(self, features: Matrix) -> Floats:
            return np.tile(problem.shares, (len(features), 1))

    model = DRLearner(
        model_propensity=TrueShares(),
        model_regression=_booster(settings["booster"], threads),
        model_final=_booster(settings["final"], threads),
        random_state=0,
    )
    model.fit(problem.profit, problem.arm, X=problem.features)
    return _with_control(model.const_marginal_effect(problem.customers))


def utboost(problem: Problem, settings: Settings, threads: int) -> Floats:
    from utboost import UTBRegressor

    model = UTBRegressor(**settings["booster"], n_threads=threads)
    return np.asarray(model.fit(problem.features, problem.arm, problem.profit).predict(problem.customers))


def econml_forest(problem: Problem, settings: Settings, threads: int) -> Floats:
    centred = problem._replace(profit=_centred_profit(problem, settings, threads))
    return _with_control(prepare_econml_forest(centred, settings, threads)().predict(problem.customers))


def prepare_econml_forest(problem: Problem, settings: Settings, threads: int) -> Callable[[], Any]:
    """The call that fits it, with nothing else left to do, so that it can be timed."""
    from econml.grf import CausalForest

    forest = CausalForest(settings["trees"], **settings["forest"], n_jobs=threads, random_state=0)
    treated = np.eye(len(problem.shares))[problem.arm, 1:]
    return lambda: forest.fit(problem.features, treated, problem.profit)


def causalml_forest(problem: Problem, settings: Settings, threads: int) -> Floats:
    from causalml.inference.tree import CausalRandomForestRegressor

    forest = CausalRandomForestRegressor(settings["trees"], **settings["forest"], n_jobs=threads, random_state=0)
    forest.fit(problem.features, treatment=problem.arm, y=_centred_profit(problem, settings, threads))
    return _with_control(forest.predict(problem.customers))


def grf(problem: Problem, settings: Settings, threads: int) -> Floats:
    centred = problem._replace(profit=_centred_profit(problem, settings, threads))
    stabilise = problem.shares.min() >= settings["rare_share"]
    options = [settings["trees"], settings["stabilised_node" if stabilise else "plain_node"], int(stabilise), threads]
    with tempfile.TemporaryDirectory() as folder:
        for name, array in centred._asdict().items():
            array.astype(np.float64).tofile(Path(folder, name))
        command = [find_rscript(), Path(__file__).with_name("grf.R"), folder, *options]
        subprocess.run(list(map(str, command)), check=True)
        return _with_control(np.fromfile(Path(folder, "effects")).reshape(len(problem.customers), -1))


LEARNERS = {
    learner.__name__: learner
    for learner in (lightgbm_t, lightgbm_s, causalml_x, econml_dr, utboost, econml_forest, causalml_forest, grf)
}


def _booster(options: Settings, threads: int) -> LGBMRegressor:
    return LGBMRegressor(**options, n_jobs=threads, random_state=0, force_col_wise=True, verbose=-1)


def _stop_early(features: Matrix, profit: Floats, settings: Settings, threads: int) -> LGBMRegressor:
    fit_x, held_x, fit_y, held_y = train_test_split(features, profit, test_size=settings["held_out"], random_state=0)
    stopping = early_stopping(settings["patience"], verbose=False)
    return _booster(settings["booster"], threads).fit(fit_x, fit_y, eval_X=held_x, eval_y=held_y, callbacks=[stopping])


def _centred_profit(problem: Problem, settings: Settings, threads: int) -> Floats:
    """Profit less its cross-fitted expectation: the same effects with less noise, which forests rely on."""
    expected = cross_val_predict(_booster(settings["centring"], threads), problem.features, problem.profit, cv=2)
    return problem.profit - np.asarray(expected, dtype=np.float64)


def _with_control(effects: Floats) -> Floats:
    return np.column_stack([np.zeros(len(effects)), effects])
