"""One Markov chain over sums of decision tables, in the manner of Bayesian additive regression trees.

Averaging its states leaves an effect that the rows prove nearly unshrunk, and one that they merely allow
near zero, with nothing to tune.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from uplift_core.forest.binning import N_BINS, Bins
from uplift_core.forest.criteria import Floats
from uplift_core.forest.table_evidence import TOGETHER
from uplift_core.forest.table_moves import CURVE_SLOT, Rows, Scratch, State, move_levels, move_table, normal_equations
from uplift_core.forest.table_prior import SCALES, Questions
from uplift_core.forest.tables import N_CELLS, N_SPLITS, TABLE, UNUSED, Singles

_FEATURES_TRIED = 12
_FEATURE_CONCENTRATION = 4.0  # how many proven questions it takes to halve the chance of the unproven features
_ACROSS_LAYERS = 0.3  # what a feature's use in the baseline says for it in the effects, and the other way round
_LEVEL_ODDS = (1.0, 1 / 3)  # of categories having their own baselines, and their own effects
_BASELINE_SWEEPS = 3
_CAREFUL_SWEEPS = 9  # while scores still move far, the likelihood is linearized several times a sweep
_BURN_IN = 0.3
_LARGEST_FIXED_STEP = 1.5


class Likelihood(Protocol):
    @property
    def start(self) -> tuple[float, Floats]:
        """A first guess of the intercept, and each row's known offset."""

    def linearize(self, scores: Singles, precision: Singles, residual: Singles) -> None:
        """Write each row's precision, and the Newton step from its score."""


class Term(NamedTuple):
    """A regressor's prior: the standard deviation of its coefficient, and how many tables let that vary."""

    spread: float
    n_tables: int


@dataclass(frozen=True)
class Design:
    terms: tuple[Term, ...]  # the first regressor is one
    n_arm_tables: int
    n_arms: int


class Draws(NamedTuple):
    """A chain's average. `additive` is (features, channels, bins); `use` counts each layer's proven questions."""

    tables: NDArray[Any]
    additive: Floats
    use: Floats


class Chain:
    def __init__(
        self,
        bins: Bins,
        arm: NDArray[np.intp],
        regressors: Singles,
        likelihood: Likelihood,
        design: Design,
        questions: Questions,
        rng: np.random.Generator,
    ) -> None:
        self._likelihood, self._design, self._questions, self._rng = likelihood, design, questions, rng
        (n_rows, n_features), n_arms = bins.shape, design.n_arms
        precision, residual = np.zeros((2, n_rows), dtype=np.float32)
        columns, regressors = np.ascontiguousarray(bins.T), np.ascontiguousarray(regressors, dtype=np.float32)
        self._rows = Rows(columns, arm.astype(np.uint8), regressors, precision, residual)

        counts = [*(term.n_tables for term in design.terms), design.n_arm_tables]
        kind = np.repeat(np.arange(len(counts)), counts)
        self._kinds, self._layer = np.unique(kind), np.minimum(kind, 1)
        self._state = State(
            kind=kind,
            features=np.full((len(kind), N_SPLITS + 1), UNUSED, dtype=np.int32),
            right_bins=np.zeros((len(kind), N_SPLITS), dtype=np.uint64),
            curve=np.zeros(len(kind), dtype=np.int32),
            values=np.zeros((len(kind), n_arms, N_CELLS), dtype=np.float32),
            means=np.zeros((len(kind), n_arms, N_CELLS), dtype=np.float32),
            scale=np.full(len(kind), 0.1),
            evidence=np.zeros(len(kind)),
        )
        most_tried = min(n_features, 3 * _FEATURES_TRIED)
        self._scratch = Scratch(
            cells=np.empty(n_rows, dtype=np.uint8),
            factor=np.empty(n_rows, dtype=np.float32),
            group=np.empty(n_rows, dtype=np.int32),
            stats=np.empty((2, n_rows), dtype=np.float32),
            histograms=np.empty((most_tried + 1 + TOGETHER) * N_CELLS * n_arms * N_BINS * 2),
        )
        self._categories = np.flatnonzero(questions.is_category)
        shape = len(self._categories), len(design.terms) + n_arms, N_BINS
        self._levels, self._level_means = np.zeros((2, *shape), dtype=np.float32)
        self._fixed, self._fixed_mean = np.zeros((2, len(design.terms) + n_arms))
        self._fixed[0], offset = likelihood.start
        # Scores plus residuals: moves change the residuals alone, and the scores follow from this.
        self._targets = (self._fixed[0] + offset).astype(np.float32)

    def run(self, n_sweeps: int, known_use: Floats) -> Draws:
        """`known_use` (layers, features) favours features that another model has found to matter."""
        kept = range(int(_BURN_IN * n_sweeps), n_sweeps)
        tables, use = [], np.zeros_like(known_use)
        additive = np.zeros((use.shape[1], len(self._fixed), N_BINS))
        for sweep in range(n_sweeps):
            self._sweep(sweep, known_use)
            if sweep in kept:
                tables.append(self._mean_tables(1 / len(kept)))
                additive[self._categories] += self._level_means / len(kept)
                additive[0] += self._fixed_mean[:, None] / len(kept)
                use += self._use() / len(kept)
        return Draws(np.concatenate(tables), additive, use)

    def _sweep(self, sweep: int, known_use: Floats) -> None:
        order = self._rng.permutation(len(self._layer))
        if sweep < _BASELINE_SWEEPS:
            order = order[self._layer[order] == 0]
        self._linearize()
        self._move_fixed()
        self._move_levels(0 if sweep < _BASELINE_SWEEPS else self._kinds[sweep % len(self._kinds)])
        for place, table in enumerate(order):
            if sweep < _CAREFUL_SWEEPS and place % 6 == 0:
                self._linearize()
            slot = self._pick_slot(table)
            tried, log_odds = self._pick_features(table, slot, known_use)
            move_table(self._rows, self._questions, self._state, table, slot, tried, log_odds, self._rng, self._scratch)

    def _linearize(self) -> None:
        scores = self._targets - self._rows.residual
        self._likelihood.linearize(scores, self._rows.precision, self._rows.residual)
        self._targets = scores + self._rows.residual

    def _move_fixed(self) -> None:
        """Draw the coefficients that are the same for everyone, and how far the arms may depart from them."""
        rows, spreads, n_arms = self._rows, [term.spread for term in self._design.terms], self._design.n_arms
        system = normal_equations(rows, n_arms)
        # Regressors may repeat each other, as dose and offer do with one coupon; this keeps the system solvable.
        gram = system[:, :-1] + np.diag(1e-9 * system.diagonal())
        pull = system[:, -1] + gram @ self._fixed
        priors = np.column_stack([np.tile(spreads, (len(SCALES), 1)), np.tile(SCALES[:, None], n_arms)]) ** -2.0
        roots = np.linalg.cholesky(gram + priors[:, None] * np.eye(len(pull)))
        whitened = np.linalg.solve(roots, np.tile(pull, (len(SCALES), 1))[:, :, None])[:, :, 0]
        evidence = (whitened**2 + np.log(priors)).sum(axis=1) / 2 - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
        pick = np.argmax(evidence + self._rng.gumbel(size=len(SCALES)))
        self._fixed_mean = np.linalg.solve(roots[pick].T, whitened[pick])
        step = np.linalg.solve(roots[pick].T, whitened[pick] + self._rng.standard_normal(len(pull))) - self._fixed

        shift = step[len(spreads) :].astype(np.float32)[rows.arm]
        for regressor, change in zip(rows.regressors, step, strict=False):
            shift += regressor * np.float32(change)
        damping = min(1.0, _LARGEST_FIXED_STEP / (float(np.abs(shift).max()) or 1.0))
        rows.residual[:] -= shift * np.float32(damping)
        self._fixed += damping * step

    def _move_levels(self, kind: int) -> None:
        channels = slice(kind, kind + 1 if kind < len(self._design.terms) else None)
        for feature, values, means in zip(self._categories, self._levels, self._level_means, strict=True):
            odds = _LEVEL_ODDS[min(kind, 1)]
            move_levels(self._rows, feature, kind, odds, values[channels].ravel(), means[channels].ravel(), self._rng)

    def _pick_slot(self, table: int) -> int:
        """The curve, a split in use, or one of the free splits."""
        splits = self._state.features[table, :N_SPLITS].tolist()
        slots = [slot for slot, feature in enumerate(splits) if feature != UNUSED or slot == splits.index(UNUSED)]
        return [*slots, CURVE_SLOT][self._rng.integers(len(slots) + 1)]

    def _pick_features(self, table: int, slot: int, known_use: Floats) -> tuple[NDArray[np.intp], Floats]:
        """A sample of the features, and their prior log odds, raised to make up for those not drawn."""
        use, layer = self._use(without=table), self._layer[table]
        odds = known_use[layer] + use[layer] + _ACROSS_LAYERS * use[1 - layer] + _FEATURE_CONCENTRATION / use.shape[1]
        odds /= odds.sum()
        chance = np.minimum(1, _FEATURES_TRIED * (odds + 1 / len(odds)) / 2 + (len(odds) <= _FEATURES_TRIED))
        if (current := self._state.features[table, slot]) != UNUSED:
            chance[current] = 1
        luck = self._rng.random(len(odds)) / chance
        tried = np.flatnonzero(luck <= max(1, luck.min()))[: 3 * _FEATURES_TRIED]
        return tried, np.log(odds[tried] / chance[tried])

    def _use(self, without: int = UNUSED) -> Floats:
        """Per layer and feature, the questions asked of it by tables that the rows support."""
        state, n_features = self._state, len(self._rows.columns)
        proven = np.clip((state.evidence - 1) / 6, 0, 1) * (np.arange(len(state.kind)) != without)
        table, slot = np.nonzero(state.features != UNUSED)
        places = self._layer[table] * n_features + state.features[table, slot]
        return np.bincount(places, proven[table], 2 * n_features).reshape(2, n_features).astype(np.float64)

    def _mean_tables(self, weight: float) -> NDArray[Any]:
        state, per_arm = self._state, self._state.kind == len(self._design.terms)
        table, arm = np.nonzero(per_arm[:, None] | (np.arange(self._design.n_arms) == 0))
        tables = np.zeros(len(table), dtype=TABLE)
        for field in ("features", "right_bins", "curve"):
            tables[field] = getattr(state, field)[table]
        tables["channel"], tables["values"] = state.kind[table] + arm, weight * state.means[table, arm]
        return tables
