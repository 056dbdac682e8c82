"""Commands that run a campaign on Postgres."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from uplift_core.cli.budgets import print_budgets

if TYPE_CHECKING:
    from uplift_core.campaign import Campaign
    from uplift_core.pipeline import BatchSummary
    from uplift_core.store import Database

app = typer.Typer()
db = typer.Typer(help="Look after the schema `uplift` in Postgres.", no_args_is_help=True)
app.add_typer(db, name="db")

Name = Annotated[str, typer.Argument(help="The campaign's `name`, in a file under UPLIFT_CAMPAIGNS.")]
Day = Annotated[
    datetime | None,
    typer.Option("--date", formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The business date, if not today."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@db.command()
def upgrade() -> None:
    """Create the schema, or bring it up to date."""
    with _database() as database:
        database.upgrade()
    print(f"The schema `uplift` at {database.address} is up to date.")


@app.command()
def train(name: Name, day: Day = None, as_json: AsJson = False) -> None:
    """Fit a campaign's model, and let it serve unless it is credibly worse. One for a past date is only stored."""
    campaign = _campaign(name)
    with _database() as database:
        from uplift_core import pipeline

        summary = pipeline.train(database, campaign, _date(day))
    if as_json:
        print(json.dumps(summary.as_dict()))
        return
    origin = "is reused, as nothing has changed" if summary.reused else "was trained"
    if summary.serving:
        role = "It serves the campaign."
    elif summary.verdict is None or summary.verdict.promoted:
        role = "It is for a past date, so it does not serve."
    else:
        kept = summary.serving_model_id
        role = f"It is not promoted; {f'model {kept} stays' if kept else 'the campaign has no model'}."
    print(f"{name}: model {summary.model_id} ({summary.model}, {summary.n_rows:,} rows) {origin}. {role}")
    if summary.verdict:
        print(summary.verdict.reason)


@app.command()
def assign(name: Name, day: Day = None, as_json: AsJson = False) -> None:
    """Release today's offers, once. A past date writes a shadow batch, which no customer sees."""
    campaign = _campaign(name)
    with _database() as database:
        from uplift_core import pipeline

        summary = pipeline.assign(database, campaign, _date(day))
    if as_json:
        print(json.dumps(summary.as_dict()))
    else:
        print_batch(summary)


def print_batch(summary: "BatchSummary") -> None:
    """Offers per arm with their expected gain over control and cost, and the size of each cohort."""
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)

    def say(line: str) -> None:
        console.print(line, soft_wrap=True)

    state = "released" if summary.released else "shadow batch, not released"
    say(f"{summary.campaign}, {summary.business_date}: {state}")
    if not summary.customers:
        say(f"Nobody is due: the audience has {summary.audience:,} customers, none without an open episode.")
        return
    gain, cost = sum(arm.expected_gain for arm in summary.arms), sum(arm.expected_cost for arm in summary.arms)
    table = Table(
        Column("Arm", "Total", overflow="fold"),
        Column("Customers", f"{summary.customers:,}", justify="right"),
        Column("Expected gain", f"{gain:,.2f}", justify="right"),
        Column("Expected cost", f"{cost:,.2f}", justify="right"),
        show_footer=True,
    )
    for arm in summary.arms:
        table.add_row(arm.arm, f"{arm.customers:,}", f"{arm.expected_gain:,.2f}", f"{arm.expected_cost:,.2f}")
    console.print(table)
    cohorts = ", ".join(f"{cohort} {count:,}" for cohort, count in summary.cohorts.items())
    say(f"Cohorts: {cohorts}. Not due: {summary.audience - summary.customers:,}.")
    if summary.budget is not None:
        say(
            f"Budget {summary.budget:,.2f}; expected cost before the draw {summary.planned_cost:,.2f}; "
            f"random slice {summary.explore_rate:.1%}."
        )
    print_budgets(summary.allocation.gain, summary.allocation.upper_bound, summary.budget_curve, summary.budget)


def _date(day: datetime | None) -> date | None:
    return day.date() if day else None


def _campaign(name: str) -> "Campaign":
    from uplift_core.campaign.folder import CampaignFolder
    from uplift_core.local import default_campaign_folder

    return CampaignFolder.read(default_campaign_folder()).get(name)


@contextmanager
def _database() -> Iterator["Database"]:
    from uplift_core.local import embedded_database
    from uplift_core.store import Database

    named = os.environ.get("UPLIFT_DB_URL")
    with nullcontext(named) if named else embedded_database() as url, Database(url) as database:
        yield database
