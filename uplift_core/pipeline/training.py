"""History to a stored model: extract, validate, fit, promote."""

import hashlib
import json
import logging
from dataclasses import asdict, dataclass
from datetime import date
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from uplift_core.campaign import Campaign
from uplift_core.data.checks import Results
from uplift_core.data.suites import check_history, check_history_columns
from uplift_core.models import fit
from uplift_core.pipeline.days import resolve_day
from uplift_core.store import Database
from uplift_core.store.registry import Registry
from uplift_core.store.sources import open_source

log = logging.getLogger(__name__)

# Settings of the daily run. Any other key, also one added later, counts as shaping the fit.
_NOT_PART_OF_A_FIT = {"channel", "source", "schedule", "holdout", "explore", "budget"}


@dataclass(frozen=True)
class TrainingSummary:
    campaign: str
    business_date: date
    model_id: int
    model: str
    n_rows: int
    reused: bool
    serving: bool

    def as_dict(self) -> dict[str, Any]:
        """For JSON and XCom."""
        return asdict(self) | {"business_date": self.business_date.isoformat()}


def train(database: Database, campaign: Campaign, business_date: date | None = None) -> TrainingSummary:
    """Fit a model unless the same one is stored already. Only today's run makes it the serving one."""
    registry = Registry(database, campaign.name)
    with database.lock("train", campaign.name):
        day, is_today = resolve_day(database, campaign, business_date)
        history, validation = _extract_history(database, campaign, day)
        history, fingerprint = _canonical(history, campaign)
        stored = registry.find(fingerprint)
        reused = stored is not None
        if stored is None:
            log.info("%s: fitting %s on %s rows", campaign.name, campaign.model, f"{len(history):,}")
            stored = registry.add(fit(history, campaign), day, fingerprint, validation)
        if is_today:
            registry.promote(stored.model_id)
        serving = registry.serving() == stored.model_id
    return TrainingSummary(campaign.name, day, stored.model_id, stored.name, stored.n_rows, reused, serving)


def _extract_history(database: Database, campaign: Campaign, day: date) -> tuple[pd.DataFrame, Results]:
    with open_source(database, campaign, "history", day) as source:
        validation = check_history_columns(source.origin, campaign, source.kinds)
        labels = [name for name in campaign.columns.labels if name in source.kinds]
        roles = [name for name in campaign.columns.named.values() if name in source.kinds]
        features = campaign.select_features(source.kinds)
        history: pd.DataFrame = source.read(labels, roles + features).to_pandas()
    for name in features:
        if source.kinds[name] == "date" and history[name].isna().all():
            # A fit takes a blank column for text; a constant teaches as little, and keeps the kind.
            history[name] = pd.Timestamp(0)
    return history, validation + check_history(source.origin, campaign, history)


def _canonical(history: pd.DataFrame, campaign: Campaign) -> tuple[pd.DataFrame, str]:
    """The rows in an order that depends only on their content, and a hash of all that goes into the fit."""
    row_hashes = pd.util.hash_pandas_object(history, index=False).to_numpy()
    order = np.argsort(row_hashes)
    settings = campaign.model_dump(mode="json", exclude=_NOT_PART_OF_A_FIT)
    inputs = json.dumps([version("uplift-targeting"), settings, history.dtypes.astype(str).to_dict()])
    fingerprint = hashlib.sha256(inputs.encode() + row_hashes[order].tobytes()).hexdigest()
    return history.take(order).reset_index(drop=True), fingerprint
