"""Stored models, and which one serves each campaign."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uplift_core.models import CampaignModel
from uplift_core.store.database import Database


@dataclass(frozen=True)
class StoredModel:
    model_id: int
    name: str
    n_rows: int


@dataclass(frozen=True)
class Seen:
    """The customers and clusters that a model was fitted on, as keyed hashes of these columns' values."""

    columns: list[str]
    marks: NDArray[np.uint32]


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    rival_id: int | None
    figures: dict[str, Any]  # the comparisons with the `serving` model and the `best_arm`; None where not made


@dataclass(frozen=True)
class Registry:
    """The models of one campaign."""

    database: Database
    campaign: str

    def find(self, fingerprint: str) -> StoredModel | None:
        rows = self.database.run("find_model", campaign=self.campaign, fingerprint=fingerprint)
        return StoredModel(**rows[0]._asdict()) if rows else None

    def add(
        self, model: CampaignModel, day: date, fingerprint: str, validation: list[dict[str, Any]], seen: Seen
    ) -> StoredModel:
        (row,) = self.database.run(
            "add_model",
            campaign=self.campaign,
            business_date=day,
            fingerprint=fingerprint,
            name=model.name,
            n_rows=model.n_rows,
            summary=json.dumps(model.summary()),
            validation=json.dumps(validation),
            file=model.to_bytes(),
            seen_columns=seen.columns,
            seen=seen.marks.astype("<u4").tobytes(),
        )
        return StoredModel(**row._asdict())

    def seen(self, model_id: int) -> Seen:
        (row,) = self.database.run("model_seen", model_id=model_id)
        return Seen(row.seen_columns, np.frombuffer(bytes(row.seen), dtype="<u4"))

    def record(self, model_id: int, verdict: Verdict) -> None:
        """Keep the verdict, and if it is in favour let the model serve."""
        fields = asdict(verdict) | {"figures": json.dumps(verdict.figures)}
        self.database.run("add_verdict", campaign=self.campaign, model_id=model_id, **fields)

    def verdict(self, model_id: int | None = None) -> Verdict | None:
        """The latest on that model, or on any."""
        rows = self.database.run("find_verdict", campaign=self.campaign, model_id=model_id)
        return Verdict(**rows[0]._asdict()) if rows else None

    def serving(self) -> int | None:
        model_id: int | None = self.database.value("serving_model", campaign=self.campaign)
        return model_id

    def as_of(self, day: date) -> int | None:
        """The newest model trained for that day or an earlier one, and not refused."""
        model_id: int | None = self.database.value("model_as_of", campaign=self.campaign, business_date=day)
        return model_id

    def load(self, model_id: int) -> CampaignModel:
        return CampaignModel.from_bytes(bytes(self.database.value("model_file", model_id=model_id)))
