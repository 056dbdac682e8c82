"""For each campaign file in UPLIFT_CAMPAIGNS, the Airflow DAGs `<name>_train` and `<name>_assign`.

Only order, schedules and retries live here. Files that cannot be used are reported by uplift_campaign_errors.py.
"""

import os
from datetime import date, timedelta
from typing import Any, Literal
from zoneinfo import ZoneInfo

from airflow.sdk import DAG, CronTriggerTimetable, Param, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from uplift_core.campaign import Campaign
from uplift_core.campaign.folder import CampaignFolder
from uplift_core.errors import UpliftError
from uplift_core.local import default_campaign_folder

Step = Literal["train", "assign"]

DESCRIPTIONS: dict[Step, str] = {
    "train": "Validate the history, fit a model, and let it serve unless it is credibly worse.",
    "assign": "Validate and score the audience, and release the day's offers.",
}


def business_date(context: Any, timezone: str) -> date:
    """The run's parameter, else the local day of its logical date, else of when it was triggered."""
    if chosen := context["params"].get("business_date"):
        return date.fromisoformat(chosen)
    run = context["dag_run"]
    day: date = (run.logical_date or run.run_after).astimezone(ZoneInfo(timezone)).date()
    return date(day.year, day.month, day.day)


def database_url() -> str:
    if url := os.environ.get("UPLIFT_DB_URL"):
        return url

    from airflow.providers.postgres.hooks.postgres import PostgresHook
    from airflow.sdk.exceptions import AirflowNotFoundException

    hook = PostgresHook(postgres_conn_id="uplift")
    try:
        url_without_extras = hook.sqlalchemy_url
    except AirflowNotFoundException:
        raise UpliftError("No database is named. Set UPLIFT_DB_URL, or add the Postgres connection `uplift`.") from None
    # The hook's URL leaves out the connection's extras, sslmode among them.
    extras = {key: str(value) for key, value in hook.connection.extra_dejson.items()}
    options = {key: value for key, value in extras.items() if key not in hook.ignored_extra_options}
    return str(url_without_extras.update_query_dict(options).render_as_string(hide_password=False))


def run_step(step: Step, campaign: Campaign) -> dict[str, Any]:
    # Deferred, so that parsing never loads pandas, numba or Great Expectations.
    from uplift_core.store import Database, DatabaseUnavailableError

    context = get_current_context()
    day = business_date(context, campaign.timezone)
    try:
        with Database(database_url()) as database:
            if context["dag_run"].run_type == "scheduled" and day < database.today(campaign.timezone):
                raise AirflowSkipException(f"This run was due on {day}, which is over.")

            from uplift_core import pipeline

            run = pipeline.train if step == "train" else pipeline.assign
            return run(database, campaign, day).as_dict()
    except DatabaseUnavailableError:
        raise
    except UpliftError as error:
        raise AirflowFailException(str(error)) from None


def build_dag(campaign: Campaign, step: Step) -> DAG:
    cron = getattr(campaign.schedule, step)
    with DAG(
        f"{campaign.name}_{step}",
        description=DESCRIPTIONS[step],
        # Unpausing waits for the next scheduled time.
        schedule=CronTriggerTimetable(cron, timezone=campaign.timezone, run_immediately=timedelta(0)),
        catchup=False,
        max_active_runs=1,
        params={
            "business_date": Param(
                None,
                type=["null", "string"],
                format="date",
                description="Leave empty for the run's own day. A past day releases nothing.",
            )
        },
        tags={"uplift", campaign.name},
    ) as dag:

        @task(task_id=step, retries=2, retry_delay=timedelta(minutes=5), multiple_outputs=False)
        def run() -> dict[str, Any]:
            return run_step(step, campaign)

        run()
    return dag


# A DAG that is opened with `with` registers itself.
for _campaign in CampaignFolder.read(default_campaign_folder()).campaigns.values():
    for _step in DESCRIPTIONS:
        build_dag(_campaign, _step)
