"""Each peer's one setting. They are part of the cache key, so a change here fits that peer again."""

from typing import Any

Settings = dict[str, Any]

MOST_TREES = 100
FEWEST_TREES = 24
_TREE_CELLS = 400_000_000
TREE_RULE = (
    f"A peer's forest gets {_TREE_CELLS:,} / (rows x features) trees, at most {MOST_TREES}, "
    f"and is left out where that is under {FEWEST_TREES}."
)

_SMALL_BOOSTER = {"n_estimators": 60, "num_leaves": 8, "learning_rate": 0.06, "min_child_samples": 200}
_STOPPED_BOOSTER = {"n_estimators": 500, "learning_rate": 0.05, "min_child_samples": 200}
_STOPPING = {"held_out": 0.2, "patience": 20}
_FOREST = {"max_features": "sqrt", "max_samples": 0.5, "min_samples_leaf": 200}

BOOSTED: dict[str, Settings] = {
    "lightgbm_t": {"booster": _STOPPED_BOOSTER | {"num_leaves": 8}, **_STOPPING},
    "lightgbm_s": {"booster": _STOPPED_BOOSTER | {"num_leaves": 16}, **_STOPPING},
    "causalml_x": {"booster": _SMALL_BOOSTER},
    "econml_dr": {"booster": _SMALL_BOOSTER, "final": _SMALL_BOOSTER | {"min_child_samples": 500}},
    "utboost": {"booster": {"iterations": 60, "max_depth": 3, "learning_rate": 0.08, "min_data_leaf": 200}},
}
FORESTS: dict[str, Settings] = {
    "econml_forest": {"centring": _SMALL_BOOSTER, "forest": _FOREST | {"honest": True, "inference": False}},
    "causalml_forest": {"centring": _SMALL_BOOSTER, "forest": _FOREST | {"honesty": True, "groups_cnt": False}},
    # grf's node size is no leaf size. With stabilised splits it is asked of every arm, so a rare arm would stop all
    # splitting; without them it is the smallest node that is split.
    "grf": {"centring": _SMALL_BOOSTER, "stabilised_node": 50, "plain_node": 400, "rare_share": 0.05},
}
PEERS = BOOSTED | FORESTS


def settings_for(peer: str, rows: int, features: int) -> Settings | None:
    """None where the world is too large for this peer."""
    if peer in BOOSTED:
        return BOOSTED[peer]
    trees = affordable_trees(rows, features)
    return FORESTS[peer] | {"trees": trees} if trees >= FEWEST_TREES else None


def affordable_trees(rows: int, features: int) -> int:
    return min(MOST_TREES, _TREE_CELLS // (rows * features))
