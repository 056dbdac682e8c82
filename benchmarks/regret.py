"""Profit per customer lost against perfect targeting, by our models and by other libraries on the same data."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cases import DEFAULT_MODEL, Case, load_worlds, run_command, select_worlds, world_parser
from benchmarks.peers.environment import find_rscript
from benchmarks.peers.results import peer_choices
from benchmarks.peers.settings import FORESTS, PEERS, TREE_RULE, affordable_trees, settings_for
from benchmarks.scoreboard import LEFT_OUT, Score, Scoreboard
from uplift_core import UpliftError, fit

log = logging.getLogger(__name__)

PeerRegrets = dict[str, float | None]


def main(argv: Sequence[str] | None = None) -> None:
    options = _parse(argv)
    worlds = load_worlds(options.worlds)
    given = read_peer_results(options.peer_results) if options.peer_results else None
    names = select_worlds(worlds, options.only or list(given or ()))
    peers = list(next(iter(given.values()))) if given else options.peers
    runs_forests = not given and any(peer in FORESTS for peer in peers)
    if "grf" in peers and not (given or options.cached or find_rscript()):
        log.info("Not fitting grf: put an Rscript that has it on PATH, or name one in UPLIFT_RSCRIPT.")

    board, scores = Scoreboard(names, options.models, peers), []
    print(f"Regret at world seed {options.seed}; {LEFT_OUT} is left out or undefined.")
    if given:
        print(f"The peers' figures are those of {options.peer_results}, which must be of the same worlds and seed.")
    elif runs_forests:
        print(TREE_RULE)
    print(board.header(), flush=True)
    for name in names:
        case = Case.draw(worlds, name, options.seed)
        best = case.profit.max(axis=1).mean()
        ours = {model: judge(case, model, options.threads) for model in options.models}
        score = Score(
            world=name,
            perfect=best,
            single=case.regret(case.profit.mean(axis=0).argmax()),
            ours={model: regret for model, (regret, _) in ours.items()},
            real_cost={model: cost for model, (_, cost) in ours.items() if cost},
            peers=given.get(name, {}) if given else peer_regrets(case, peers, options.threads, options.cached),
            trees=affordable_trees(*case.size) if runs_forests else None,
        )
        scores.append(score)
        print(board.line(score), flush=True)
    for line in board.summary(scores):
        print(line)


def judge(case: Case, model: str, threads: int) -> tuple[float, float | None]:
    """The regret without a budget, and the real over the expected cost with one (None if few get an offer)."""
    # The held-out stage only reports: the model is the same without it.
    fitted = fit(case.training, case.campaign, model=model, n_jobs=threads, held_out=0)
    free = fitted.assign(case.customers, n_jobs=threads)
    bound = fitted.assign(case.customers, budget=free["expected_cost"].sum() / 2, n_jobs=threads)
    arms, bound_arms = (pd.Index(case.campaign.arm_names).get_indexer(pd.Index(each["arm"])) for each in (free, bound))
    if (bound_arms != case.campaign.control_index).mean() < 0.01 or not bound["expected_cost"].any():
        return case.regret(arms), None
    return case.regret(arms), case.cost[np.arange(len(bound)), bound_arms].sum() / bound["expected_cost"].sum()


def peer_regrets(case: Case, peers: Sequence[str], threads: int, cached_only: bool) -> PeerRegrets:
    settings = {peer: chosen for peer in peers if (chosen := settings_for(peer, *case.size))}
    choices = peer_choices(case.for_peers(), settings, threads, cached_only) if settings else {}
    left_out: PeerRegrets = {peer: None for peer in peers if peer not in settings}
    return left_out | {peer: case.regret(arms) for peer, arms in choices.items()}


def read_peer_results(path: Path) -> dict[str, PeerRegrets]:
    expected = "It needs a column `world` with SHAPE/EFFECTS, once each, and a column of regrets per peer."
    try:
        table = pd.read_csv(path, index_col="world").astype(float).to_dict("index")
    except (OSError, ValueError) as error:
        raise UpliftError(f"Cannot read {path}: {error}. {expected}") from None
    if not any(table.values()):
        raise UpliftError(f"{path} holds no regrets. {expected}")
    return {
        str(world): {str(peer): None if pd.isna(regret) else regret for peer, regret in row.items()}
        for world, row in table.items()
    }


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = world_parser(__doc__)
    parser.add_argument("--models", nargs="*", default=[DEFAULT_MODEL], metavar="NAME", help="ours; may be empty")
    parser.add_argument("--cached", action="store_true", help="fit no peer, and show the results that are cached")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS), help="may be empty")
    source.add_argument("--peer-results", type=Path, metavar="CSV", help="take the peers' regrets from this file")
    return parser.parse_args(argv)


if __name__ == "__main__":
    run_command(main)
