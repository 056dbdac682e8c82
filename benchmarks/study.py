"""The paper's question, on real experiments and on simulated ones whose truth is known."""

import argparse
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.cases import load_worlds, run_command, select_worlds, world_parser
from uplift_core import Campaign
from uplift_core.data.files import read_experiment
from uplift_core.evaluation.wording import Figures
from uplift_core.study import SETTINGS, Study, rank_across, run_study
from uplift_core.study.judging import TRULY_BEST_ARM
from uplift_core.study.lineup import ONE_OFFER, SHARED_LEARNERS, TREES

log = logging.getLogger(__name__)


class DataSet(NamedTuple):
    name: str
    frame: pd.DataFrame
    campaign: Campaign
    truth: pd.DataFrame | None = None


def main(argv: Sequence[str] | None = None) -> None:
    options, studies, simulated = _parse(argv), {}, {}
    settings = {"models": options.models, "trees": options.trees, "n_jobs": options.threads}
    for name, frame, campaign, truth in data_sets(options):
        log.info("Studying %s, %s rows", name, f"{len(frame):,}")
        splits = options.splits if truth is None else options.world_splits
        studies[name] = run_study(frame, campaign, splits=splits, truth=truth, **settings)
        if truth is not None:
            simulated[name] = studies[name]
    print_measured(studies)
    if simulated:
        print_truth(simulated)
    if len(studies) > 1:
        for by_truth in (False, True) if simulated else (False,):
            test = rank_across(studies, by_truth=by_truth)
            title = (
                f"Aligned ranks over {test.blocks} data sets, by {'the truth where known' if by_truth else 'estimates'}"
            )
            _print(f"{title}: T = {test.statistic:.2f}, p = {test.p_value:.4f}", test.table)


def data_sets(options: argparse.Namespace) -> Iterator[DataSet]:
    def priced(campaign: Campaign) -> Campaign:
        return Campaign.from_dict(campaign.model_dump() | {"objective": options.objective or campaign.objective})

    for data, campaign_file in options.data:
        campaign = priced(Campaign.from_file(campaign_file))
        yield DataSet(campaign.name, read_experiment(data, campaign), campaign)
    worlds = load_worlds(options.worlds)
    # A seed each: two worlds of one shape and seed have the same customers, and would not be independent.
    for seed, name in enumerate(select_worlds(worlds, options.only), options.seed):
        world = worlds.World(*name.split("/"), seed)
        sample = world.sample()
        campaign = priced(Campaign.from_dict(world.campaign()))
        truth = pd.DataFrame(getattr(sample, campaign.objective), index=sample.frame.index, columns=world.arms)
        yield DataSet(name, sample.frame, campaign, truth)


def print_measured(studies: Mapping[str, Study]) -> None:
    figures, leads, gains = Figures(3), {}, {}
    for name, study in studies.items():
        leads[name] = {rival: figures.full(lead.to_dict(), signed=True) for rival, lead in study.leads.items()}
        gains[name] = {"(it earns)": figures.number(study.value(ONE_OFFER).value)} | {
            model: figures.number(study.gain_over_one_offer(model).value, True) + "*" * study.beats_every_arm(model)
            for model in study.models
        }
    _print("Measured lead of MT-Rev over each setting, with 95 % intervals", pd.DataFrame(leads).T)
    _print("Measured gain over one offer for all; * is proven to beat every arm", pd.DataFrame(gains))


def print_truth(studies: Mapping[str, Study]) -> None:
    best_arms = pd.Series({name: study.true_value(TRULY_BEST_ARM) for name, study in studies.items()})
    values = pd.DataFrame({name: {p: study.true_value(p) for p in study.policies} for name, study in studies.items()})
    gains = values - best_arms
    for setting in SETTINGS:
        gains.loc[setting] = np.mean([gains.loc[f"{setting} {learner}"] for learner in SHARED_LEARNERS], axis=0)
    gains.loc["(the best arm earns)"] = best_arms
    _print("True gain over the truly best arm; a setting is the mean of SMA and CF", gains)


def _print(title: str, table: pd.DataFrame) -> None:
    print(f"{title}\n{table.to_string(float_format='{:.4f}'.format, na_rep='')}\n")


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = world_parser(__doc__)
    add = parser.add_argument
    add("--data", nargs=2, action="append", default=[], type=Path, metavar=("DATA", "CAMPAIGN"), help="may be repeated")
    add("--objective", choices=["profit", "revenue"], help="replaces every campaign's own")
    add("--models", nargs="*", default=[], metavar="NAME", help="besides the paper's ten")
    add("--splits", type=int, default=3, help="of each real data set")
    add("--world-splits", type=int, default=1, help="of each world, whose truth needs no averaging")
    add("--trees", type=int, default=TREES)
    return parser.parse_args(argv)


if __name__ == "__main__":
    run_command(main)
