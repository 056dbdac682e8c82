"""Writes a day's decisions as one batch, and reads back what batches hold."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from uplift_core.campaign import Campaign
from uplift_core.data.features import Feature
from uplift_core.policy.curve import CurvePoint
from uplift_core.store.database import Database
from uplift_core.store.statements import statement

COHORTS = ("model", "explore", "holdout")


@dataclass(frozen=True)
class ArmTotal:
    arm: str
    customers: int
    expected_gain: float
    expected_cost: float


@dataclass(frozen=True)
class Optimality:
    """The batch's expected gain before the draw, and the most that other choices of the model could have made it."""

    gain: float
    upper_bound: float
    gap: float


@dataclass(frozen=True)
class BatchSummary:
    """What a batch holds, without any customer's id."""

    campaign: str
    business_date: date
    released: bool
    batch_id: int
    model_id: int
    explore_rate: float
    budget: float | None
    planned_cost: float
    audience: int
    cohorts: dict[str, int]
    arms: tuple[ArmTotal, ...]
    allocation: Optimality
    budget_curve: list[CurvePoint]

    @property
    def customers(self) -> int:
        return sum(self.cohorts.values())

    def as_dict(self) -> dict[str, Any]:
        """For JSON and XCom."""
        return asdict(self) | {
            "business_date": self.business_date.isoformat(),
            "customers": self.customers,
            "arms": [asdict(arm) for arm in self.arms],
        }


@dataclass(frozen=True)
class NewBatch:
    """What all of a batch's decisions share."""

    campaign: Campaign
    day: date
    model_id: int
    features: Sequence[Feature]
    explore_rate: float
    explore_shares: list[float]
    budget: float | None
    planned_cost: float
    audience: int
    cohorts: dict[str, int]
    arms: list[ArmTotal]
    allocation: Optimality
    budget_curve: list[CurvePoint]
    validation: list[dict[str, Any]]

    @property
    def number_names(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind == "number"]

    @property
    def label_names(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind != "number"]


@dataclass(frozen=True)
class DecisionChunk:
    """Aligned columns. Arms index `campaign.arm_names`, and cohorts index COHORTS."""

    ids: pa.Array
    features: pa.RecordBatch
    cohort: np.ndarray
    arm: np.ndarray
    model_arm: np.ndarray
    expected_gain: np.ndarray
    expected_cost: np.ndarray
    codes: np.ndarray


def find_batch(database: Database, campaign_name: str, day: date | None) -> BatchSummary | None:
    """The batch of that day, or without a day the latest released one."""
    rows = database.run("find_batch", campaign=campaign_name, business_date=day)
    if not rows:
        return None
    fields = rows[0]._asdict()
    totals = fields.pop("totals")
    return BatchSummary(
        **fields,
        audience=totals["audience"],
        cohorts={cohort: totals["cohorts"][cohort] for cohort in COHORTS},
        arms=tuple(ArmTotal(**arm) for arm in totals["arms"]),
        allocation=Optimality(**totals["allocation"]),
        budget_curve=[CurvePoint(**point) for point in totals["budget_curve"]],
    )


def open_batches(database: Database, campaign: Campaign, day: date) -> list[int]:
    rows = database.run("open_batches", campaign=campaign.name, business_date=day, timezone=campaign.timezone)
    return [row.batch_id for row in rows]


def released_cost(database: Database, campaign_name: str, before: date) -> float:
    return float(database.value("released_cost", campaign=campaign_name, business_date=before))


def write_batch(database: Database, batch: NewBatch, chunks: Iterable[DecisionChunk], release: bool) -> None:
    """Begin, fill and seal the batch in one transaction, so that no reader sees a part of it."""
    with database.arrow_transaction() as cursor:
        cursor.execute(statement("begin_batch"), (json.dumps(_batch_row(batch)),))
        ((batch_id,),) = cursor.fetchall()
        for chunk in chunks:
            cursor.adbc_ingest("decisions", _decision_rows(batch, batch_id, chunk), "append", db_schema_name="uplift")
        cursor.execute(statement("seal_batch"), (batch_id, release))
        cursor.execute(statement("analyze_decisions"))


def _batch_row(batch: NewBatch) -> dict[str, Any]:
    campaign, arms = batch.campaign, batch.campaign.arms.values()
    return {
        "campaign": campaign.name,
        "business_date": batch.day.isoformat(),
        "channel": campaign.channel,
        "timezone": campaign.timezone,
        "outcome_days": campaign.outcome_days,
        "model_id": batch.model_id,
        "control": campaign.control_index + 1,
        "arm_names": campaign.arm_names,
        "arm_percents": [_term(arm.percent) for arm in arms],
        "arm_amounts": [_term(arm.amount) for arm in arms],
        "arm_min_baskets": [_term(arm.min_basket) for arm in arms],
        "arm_explore_shares": batch.explore_shares,
        "explore_rate": batch.explore_rate,
        "budget": batch.budget,
        "planned_cost": batch.planned_cost,
        "expected_cost": sum(arm.expected_cost for arm in batch.arms),
        "number_names": batch.number_names,
        "label_names": batch.label_names,
        "totals": {
            "audience": batch.audience,
            "cohorts": batch.cohorts,
            "arms": [asdict(arm) for arm in batch.arms],
            "allocation": asdict(batch.allocation),
            "budget_curve": [asdict(point) for point in batch.budget_curve],
        },
        "validation": batch.validation,
        "settings": campaign.model_dump(mode="json"),
    }


def _term(value: float) -> str | None:
    """As a template would print it: 10 and not 10.0, and null where the coupon has no such term."""
    return np.format_float_positional(value, trim="-") if value else None


def _decision_rows(batch: NewBatch, batch_id: int, chunk: DecisionChunk) -> pa.RecordBatch:
    n_rows = len(chunk.ids)
    has_coupon = np.array([arm.has_discount for arm in batch.campaign.arms.values()])
    is_offer = chunk.arm != batch.campaign.control_index
    has_code = is_offer if batch.campaign.channel == "ecoupon" else has_coupon[chunk.arm]
    return pa.record_batch(
        {
            "batch_id": np.full(n_rows, batch_id, dtype=np.int32),
            "cohort": pa.array(COHORTS).take(chunk.cohort),
            # Postgres counts an array's positions from 1.
            "arm": pa.array(chunk.arm + 1, pa.int16()),
            "model_arm": pa.array(chunk.model_arm + 1, pa.int16(), mask=chunk.cohort == COHORTS.index("holdout")),
            "expected_gain": pa.array(chunk.expected_gain, pa.float32()),
            "expected_cost": pa.array(chunk.expected_cost, pa.float32()),
            "customer_id": chunk.ids,
            "code": pa.array(chunk.codes, mask=~has_code).cast(pa.string()),
            "numbers": _as_lists(chunk.features.select(batch.number_names).columns, pa.float64(), n_rows),
            "labels": _as_lists(chunk.features.select(batch.label_names).columns, pa.string(), n_rows),
        }
    )


def _as_lists(columns: list[pa.Array], type_: pa.DataType, n_rows: int) -> pa.ListArray:
    """One list a row, holding that row's value of each column."""
    by_column = pa.concat_arrays([pa.array([], type_), *(column.cast(type_) for column in columns)])
    by_row = np.arange(len(by_column), dtype=np.int32).reshape(len(columns), n_rows).T.ravel()
    return pa.ListArray.from_arrays(np.arange(n_rows + 1, dtype=np.int32) * len(columns), by_column.take(by_row))
