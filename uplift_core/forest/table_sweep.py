"""One move on each decision table, under a prior that learns how many tables and which features are needed.

Tables form two layers: those of the baseline, and those of the effects.
"""

import numpy as np

from uplift_core.forest.criteria import Floats
from uplift_core.forest.jit import kernel
from uplift_core.forest.splitting import Ints
from uplift_core.forest.table_moves import Rows, Scratch, State, move_table
from uplift_core.forest.table_prior import Questions
from uplift_core.forest.tables import N_SPLITS, UNUSED

_FEATURES_TRIED = 12
MOST_TRIED = 3 * _FEATURES_TRIED
_FEATURE_CONCENTRATION = 4.0  # how many proven questions it takes to halve the chance of the unproven features
_ACROSS_LAYERS = 0.3  # what a feature's use in one layer says for it in the other
_QUESTION_ODDS = 0.5  # of one more question, against none
_PRIOR_ON, _PRIOR_OFF = 0.5, 2.0  # imagined tables in each layer
# An interaction is found by way of questions that prove little alone, so a search asks more readily.
_SEARCH_ODDS, _SEARCH_SCALE = 2.0, 0.1


@kernel
def feature_use(state: State, n_features: int, without: int) -> Floats:
    """Per layer and feature, the questions asked of it by tables that the rows support."""
    use = np.zeros((2, n_features))
    for table in range(len(state.kind)):
        proven = min(max(state.evidence[table] - 1, 0.0) / 6, 1.0)
        for slot in range(N_SPLITS + 1):
            if table != without and state.features[table, slot] != UNUSED:
                use[min(state.kind[table], 1), state.features[table, slot]] += proven
    return use


@kernel
def _pick_slot(state: State, table: int, rng: np.random.Generator) -> int:
    """One of the questions asked, or a free slot."""
    free = UNUSED
    for slot in range(N_SPLITS + 1):
        if state.features[table, slot] == UNUSED and free == UNUSED:
            free = slot
    while True:
        slot = int(rng.random() * (N_SPLITS + 1))
        if slot == free or state.features[table, slot] != UNUSED:
            return slot


@kernel
def _odds_of_asking(state: State, table: int, slot: int, liveliness: float) -> float:
    """A table is the likelier to be switched on, the more of its layer are: with no effect, nearly all stay off."""
    n_on, n_off = _PRIOR_ON, _PRIOR_OFF
    if state.kind[table] > 0:
        n_on *= liveliness
    for other in range(len(state.kind)):
        is_on = False
        for place in range(N_SPLITS + 1):
            is_on |= state.features[other, place] != UNUSED and not (other == table and place == slot)
        if other == table and is_on:
            return _QUESTION_ODDS
        if other != table and (state.kind[other] == 0) == (state.kind[table] == 0):
            n_on, n_off = n_on + is_on, n_off + (not is_on)
    return _QUESTION_ODDS * n_on / n_off


@kernel
def _pick_features(
    state: State, table: int, slot: int, odds: float, known_use: Floats, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """A sample of the features, and their prior log odds, raised to make up for those not drawn."""
    n_features, layer = known_use.shape[1], min(state.kind[table], 1)
    use, total = feature_use(state, n_features, table), 0.0
    for feature in range(n_features):
        use[layer, feature] += known_use[layer, feature] + _ACROSS_LAYERS * use[1 - layer, feature]
        use[layer, feature] += _FEATURE_CONCENTRATION / n_features
        total += use[layer, feature]
    tried, log_odds, n_tried = np.empty(MOST_TRIED, dtype=np.int64), np.empty(MOST_TRIED), 0
    while n_tried == 0:
        for feature in range(n_features):
            share = use[layer, feature] / total
            certain = n_features <= _FEATURES_TRIED or feature == state.features[table, slot]
            chance = 1.0 if certain else min(1.0, _FEATURES_TRIED * (share + 1 / n_features) / 2)
            if rng.random() < chance and n_tried < MOST_TRIED:
                tried[n_tried], log_odds[n_tried] = feature, np.log(odds * share / chance)
                n_tried += 1
    return tried[:n_tried], log_odds[:n_tried]


@kernel
def move_tables(
    rows: Rows,
    questions: Questions,
    state: State,
    order: Ints,
    searching: bool,
    liveliness: float,
    known_use: Floats,
    rng: np.random.Generator,
    scratch: Scratch,
) -> None:
    for table in order:
        slot = _pick_slot(state, table, rng)
        if searching:
            state.scale[table] = max(state.scale[table], _SEARCH_SCALE)
        odds = _SEARCH_ODDS if searching else _odds_of_asking(state, table, slot, liveliness)
        tried, log_odds = _pick_features(state, table, slot, odds, known_use, rng)
        move_table(rows, questions, state, table, slot, tried, log_odds, rng, scratch)
