"""What a demo runs on: the simulated shop, or an experiment of the user's."""

from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from uplift_core.campaign import Campaign, Source
from uplift_core.data.files import read_experiment
from uplift_core.demo.shop import shop_campaigns, simulate
from uplift_core.resources import bundled

TESTED_CUSTOMERS = 60_000
AUDIENCE = 20_000


@dataclass(frozen=True)
class Scenario:
    campaign: Campaign
    campaign_file: str  # the text that Airflow reads
    tables: dict[str, pd.DataFrame]


def shop() -> list[Scenario]:
    scenarios = []
    for campaign in shop_campaigns():
        history, audience = simulate(campaign, TESTED_CUSTOMERS, AUDIENCE)
        text = (bundled("examples") / f"{campaign.name}.yaml").read_text(encoding="utf-8")
        scenarios.append(_scenario(campaign, text, history, audience.records))
    return scenarios


def from_files(data: Path, campaign_file: Path) -> Scenario:
    """The experiment is the history, and its customers, without arms or outcomes, are the audience."""
    source = Source(history="experiment.history", audience="experiment.audience")
    campaign = Campaign.from_file(campaign_file).model_copy(update={"source": source})
    history = read_experiment(data, campaign)
    identifier = campaign.columns.id
    audience = history[[identifier, *campaign.select_features(history.columns)]]
    text = StringIO()
    YAML().dump(campaign.model_dump(mode="json", exclude_unset=True), text)
    return _scenario(campaign, text.getvalue(), history, audience.drop_duplicates(identifier, keep="last"))


def _scenario(campaign: Campaign, text: str, history: pd.DataFrame, audience: pd.DataFrame) -> Scenario:
    return Scenario(campaign, text, {str(campaign.source.history): history, str(campaign.source.audience): audience})
