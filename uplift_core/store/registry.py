"""Stored models, and which one serves each campaign."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any

from uplift_core.models import CampaignModel
from uplift_core.store.database import Database


@dataclass(frozen=True)
class StoredModel:
    model_id: int
    name: str
    n_rows: int


@dataclass(frozen=True)
class Registry:
    """The models of one campaign."""

    database: Database
    campaign: str

    def find(self, fingerprint: str) -> StoredModel | None:
        rows = self.database.run("find_model", campaign=self.campaign, fingerprint=fingerprint)
        return StoredModel(**rows[0]._asdict()) if rows else None

    def add(self, model: CampaignModel, day: date, fingerprint: str, validation: list[dict[str, Any]]) -> StoredModel:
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
        )
        return StoredModel(**row._asdict())

    def promote(self, model_id: int) -> None:
        self.database.run("promote_model", campaign=self.campaign, model_id=model_id)

    def serving(self) -> int | None:
        model_id: int | None = self.database.value("serving_model", campaign=self.campaign)
        return model_id

    def as_of(self, day: date) -> int | None:
        """The newest model trained for that day or an earlier one."""
        model_id: int | None = self.database.value("model_as_of", campaign=self.campaign, business_date=day)
        return model_id

    def load(self, model_id: int) -> CampaignModel:
        return CampaignModel.from_bytes(bytes(self.database.value("model_file", model_id=model_id)))
