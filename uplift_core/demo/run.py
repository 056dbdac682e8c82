"""Has the real Airflow scheduler train and assign the demo's campaigns."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from uplift_core.demo.belongings import replace_last_demo
from uplift_core.demo.scenario import Scenario
from uplift_core.errors import UpliftError
from uplift_core.local import processes
from uplift_core.local.airflow import Airflow
from uplift_core.local.airflow_api import AirflowApi, Run
from uplift_core.local.files import ServiceError
from uplift_core.local.home import demo_site, embedded_postgres
from uplift_core.local.services import keep_up, prepare_database
from uplift_core.store import Database

logger = logging.getLogger(__name__)

STEPS = ("train", "assign")
PARSE_SECONDS = 120


@contextmanager
def run_demo(scenarios: Sequence[Scenario]) -> Iterator[Database]:
    """Run the DAGs, and lend their database to the block. Afterwards only what `uplift up` started still runs."""
    site, postgres = demo_site(), embedded_postgres()
    airflow = Airflow(site, postgres)
    with airflow.exclusive(), postgres.in_use():
        was_up = airflow.is_kept and not airflow.ended_services()
        with processes.cleaning_up(lambda: keep_up(airflow, postgres) if was_up else airflow.stop()):
            replace_last_demo(site, postgres, scenarios)
            # An interrupted run would otherwise resume, against the new tables.
            airflow.forget_runs()
            with Database(postgres.url(site.name)) as database:
                with airflow.starting():
                    prepare_database(site, postgres)
                    for scenario in scenarios:
                        for name, rows in scenario.tables.items():
                            logger.info("Loading %s rows into %s", f"{len(rows):,}", name)
                            database.load_table(name, rows)
                with airflow.api() as api:
                    _run_dags(airflow, api, [[f"{s.campaign.name}_{step}" for step in STEPS] for s in scenarios])
                yield database


def _run_dags(airflow: Airflow, api: AirflowApi, chains: list[list[str]]) -> None:
    """The chains run side by side; within one, each DAG follows the success of the one before."""
    wanted = {dag_id for chain in chains for dag_id in chain}
    if not processes.wait_until(lambda: wanted <= api.dag_ids(), PARSE_SECONDS, pause=0.25):
        raise ServiceError("\n".join(["Airflow did not find the campaigns' DAGs.", *api.import_errors()]))

    active: dict[Run, list[str]] = {}

    def start(chain: list[str]) -> None:
        if chain:
            logger.info("Running the DAG %s", chain[0])
            active[api.trigger(chain[0])] = chain[1:]

    for chain in chains:
        start(chain)
    while active:
        time.sleep(0.5)
        airflow.raise_if_ended()
        for run in list(active):
            if _has_succeeded(api, run):
                logger.info("The DAG %s succeeded", run.dag_id)
                start(active.pop(run))


def _has_succeeded(api: AirflowApi, run: Run) -> bool:
    state = api.state(run)
    if state == "success":
        return True
    if failure := api.failure(run):
        kind = UpliftError if failure.is_bad_input else ServiceError
        raise kind(f"The task {failure.task_id} of {run.dag_id} failed:\n{failure.reason}")
    if state == "failed":
        raise ServiceError(f"The DAG {run.dag_id} failed. `uplift up --demo` opens its logs.")
    return False
