"""The audience to a batch: eligibility, validate, score, allocate, randomize, release."""

import hmac
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from uplift_core.campaign import Campaign
from uplift_core.data.checks import Results
from uplift_core.data.suites import check_audience_columns, check_audience_ids
from uplift_core.errors import UpliftError
from uplift_core.models import CampaignModel
from uplift_core.pipeline.days import resolve_day
from uplift_core.pipeline.decisions import Decisions, Lineup, Scores, decide
from uplift_core.pipeline.scratch import Spill, open_spill
from uplift_core.policy.budget import daily_limit
from uplift_core.policy.draws import Digests, Draws, digest_ids
from uplift_core.store import Database, batches
from uplift_core.store.batches import BatchSummary, DecisionChunk, NewBatch
from uplift_core.store.registry import Registry
from uplift_core.store.sources import open_source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Audience:
    size: int
    due: Digests
    validation: Results


def assign(database: Database, campaign: Campaign, business_date: date | None = None) -> BatchSummary:
    """Decide for everyone without an open episode. Today's batch is released; a past day's is a shadow.

    A day that has its batch already is left as it is.
    """
    with database.lock("assign", campaign.name):
        day, is_today = resolve_day(database, campaign, business_date)
        if summary := batches.find_batch(database, campaign.name, day):
            log.info("%s: %s has its batch already", campaign.name, day)
            return summary
        _make_batch(database, campaign, day, release=is_today)
        summary = batches.find_batch(database, campaign.name, day)
    assert summary is not None
    if is_today and not summary.released:
        log.warning("%s: %s ended during the run, so its batch is a shadow", campaign.name, day)
    return summary


def latest_batch(database: Database, campaign: Campaign) -> BatchSummary | None:
    """The campaign's newest released batch."""
    return batches.find_batch(database, campaign.name, None)


def _make_batch(database: Database, campaign: Campaign, day: date, release: bool) -> None:
    model_id, model = _choose_model(database, campaign, day, release)
    draws = Draws(database.draw_key(), campaign.name, day)
    limit = daily_limit(campaign.budget, day, batches.released_cost(database, campaign.name, before=day))
    owner = hmac.digest(draws.key, f"scratch {database.address} {campaign.name}".encode(), "sha256").hex()[:16]
    with open_spill(owner) as spill:
        audience = _extract_audience(database, campaign, model, day, spill)
        log.info("%s: scoring %s of %s customers", campaign.name, f"{len(audience.due):,}", f"{audience.size:,}")
        lineup = Lineup.of(audience.due, draws, campaign.holdout)
        decisions = decide(campaign, draws, audience.due, lineup, *_score(model, campaign, spill, lineup), limit)
        batch = NewBatch(
            campaign=campaign,
            day=day,
            model_id=model_id,
            features=model.features,
            explore_rate=decisions.explore_rate,
            explore_shares=decisions.explore_shares,
            budget=limit,
            planned_cost=decisions.planned_cost,
            audience=audience.size,
            cohorts=decisions.cohort_counts(),
            arms=decisions.arm_totals(campaign.arm_names),
            allocation=decisions.allocation,
            budget_curve=decisions.budget_curve,
            validation=audience.validation,
        )
        log.info("%s: writing the batch of %s", campaign.name, day)
        batches.write_batch(database, batch, _chunks(spill, decisions, draws, audience.due), release)


def _choose_model(database: Database, campaign: Campaign, day: date, release: bool) -> tuple[int, CampaignModel]:
    registry = Registry(database, campaign.name)
    model_id = (None if release else registry.as_of(day)) or registry.serving()
    if model_id is None:
        # The first training may be running right now.
        with database.lock("train", campaign.name):
            model_id = registry.serving()
    try:
        if model_id is None:
            raise UpliftError(f"Campaign {campaign.name!r} has no model yet. Run `uplift train {campaign.name}` first.")
        model = registry.load(model_id)
        model.check_serves(campaign)
    except UpliftError as error:
        if (verdict := registry.verdict()) is None or verdict.promoted:
            raise
        cause = f"Campaign {campaign.name!r} has no model that serves it." if model_id is None else error
        raise UpliftError(
            f"{cause} The model trained last was not promoted. {verdict.reason} "
            f"Add history, or change `model` or `features`, and run `uplift train {campaign.name}`."
        ) from None
    return model_id, model


def _extract_audience(
    database: Database, campaign: Campaign, model: CampaignModel, day: date, spill: Spill
) -> _Audience:
    """Validate the whole audience, and spill the id and features of those who are due, in that order."""
    open_batches = batches.open_batches(database, campaign, day)
    features = [feature.name for feature in model.features]
    digests, is_due, n_missing = [digest_ids([])], [np.zeros(0, dtype=bool)], 0
    with open_source(database, campaign, "audience", day) as source:
        validation = check_audience_columns(source.origin, campaign, model.features, source.kinds)
        for rows in source.stream_audience(campaign.columns.id, features, open_batches):
            n_missing += rows.column(0).null_count
            chunk = rows.filter(rows.column(0).is_valid()) if rows.column(0).null_count else rows
            ids, due = chunk.columns[:2]
            digests.append(digest_ids(ids.cast(pa.binary()).to_pylist()))
            is_due.append(due.to_numpy(zero_copy_only=False))
            if due.true_count:
                spill.add(chunk.remove_column(1).filter(due))
    everyone = np.concatenate(digests)
    validation += check_audience_ids(source.origin, campaign.columns.id, n_missing, everyone)
    return _Audience(len(everyone), everyone[np.concatenate(is_due)], validation)


def _score(model: CampaignModel, campaign: Campaign, spill: Spill, lineup: Lineup) -> tuple[Scores, Scores]:
    gain, cost = np.empty((2, len(lineup.place), len(campaign.arms)), dtype=np.float32)
    for rows, chunk in spill:
        expected = model.expect(chunk.remove_column(0).to_pandas())
        gain[lineup.place[rows]], cost[lineup.place[rows]] = expected.gain, expected.cost
    return gain, cost


def _chunks(spill: Spill, decisions: Decisions, draws: Draws, customers: Digests) -> Iterator[DecisionChunk]:
    for rows, chunk in spill:
        yield DecisionChunk(
            ids=chunk.column(0),
            features=chunk.remove_column(0),
            cohort=decisions.cohort[rows],
            arm=decisions.arm[rows],
            model_arm=decisions.model_arm[rows],
            expected_gain=decisions.expected_gain[rows],
            expected_cost=decisions.expected_cost[rows],
            codes=draws.codes(customers[rows]),
        )
