"""History to a stored model: extract, validate, fit, judge, promote."""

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
from uplift_core.data.features import UNNUMBERED
from uplift_core.data.suites import check_history, check_history_columns
from uplift_core.models import fit
from uplift_core.pipeline.days import resolve_day
from uplift_core.pipeline.promotion import find_rival, judge, still_holds
from uplift_core.pipeline.seen import Roster
from uplift_core.store import Database
from uplift_core.store.registry import Registry, Verdict
from uplift_core.store.sources import open_source

log = logging.getLogger(__name__)

# Settings of the daily run. Any other key, also one added later, counts as shaping the fit.
_NOT_PART_OF_A_FIT: dict[str, Any] = dict.fromkeys(
    ["channel", "source", "schedule", "holdout", "explore", "budget"], True
)
_NOT_PART_OF_A_FIT["arms"] = {"__all__": {"cap"}}


@dataclass(frozen=True)
class TrainingSummary:
    campaign: str
    business_date: date
    model_id: int
    model: str
    n_rows: int
    reused: bool
    serving_model_id: int | None
    verdict: Verdict | None  # None for a model of a past date

    @property
    def serving(self) -> bool:
        return self.serving_model_id == self.model_id

    def as_dict(self) -> dict[str, Any]:
        """For JSON and XCom."""
        return asdict(self) | {"business_date": self.business_date.isoformat(), "serving": self.serving}


def train(database: Database, campaign: Campaign, business_date: date | None = None) -> TrainingSummary:
    """Fit a model unless the same one is stored already. Today's run lets it serve unless it is credibly worse."""
    registry = Registry(database, campaign.name)
    with database.lock("train", campaign.name):
        day, is_today = resolve_day(database, campaign, business_date)
        history, kinds, validation = _extract_history(database, campaign, day)
        history, fingerprint = _canonical(history, campaign)
        roster = Roster.of(history, campaign, database.draw_key())
        stored = registry.find(fingerprint)
        reused = stored is not None
        if stored is None:
            log.info("%s: fitting %s on %s rows", campaign.name, campaign.model, f"{len(history):,}")
            stored = registry.add(fit(history, campaign), day, fingerprint, validation, roster.seen())
        model_id, verdict = stored.model_id, registry.verdict(stored.model_id)
        if is_today and registry.serving() != model_id:
            rival = find_rival(registry, campaign, kinds)
            if verdict is None or not still_holds(verdict, rival):
                verdict = judge(registry.load(model_id).held_out, rival, history, roster, campaign)
                registry.record(model_id, verdict)
        serving_id = registry.serving()
    if verdict and not verdict.promoted:
        log.warning("%s: model %s is not promoted", campaign.name, model_id)
    return TrainingSummary(campaign.name, day, model_id, stored.name, stored.n_rows, reused, serving_id, verdict)


def _extract_history(database: Database, campaign: Campaign, day: date) -> tuple[pd.DataFrame, dict[str, str], Results]:
    """The rows, the kind of each feature, and the checks that passed."""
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
    kinds = {name: source.kinds[name] for name in features}
    return history, kinds, validation + check_history(source.origin, campaign, history)


def _canonical(history: pd.DataFrame, campaign: Campaign) -> tuple[pd.DataFrame, str]:
    """The rows in an order that depends only on their content, and a hash of all that goes into the fit."""
    row_hashes = pd.util.hash_pandas_object(history, index=False).to_numpy()
    order = np.argsort(row_hashes)
    settings = campaign.model_dump(mode="json", exclude=_NOT_PART_OF_A_FIT)
    inputs = json.dumps([version("uplift-targeting"), settings, history.dtypes.astype(str).to_dict()])
    fingerprint = hashlib.sha256(inputs.encode() + row_hashes[order].tobytes()).hexdigest()
    return history.take(order).reset_index(drop=True).rename_axis(UNNUMBERED), fingerprint
