import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.pipeline.shop import SETTINGS
from uplift_core.campaign.folder import CampaignFolder
from uplift_core.local.airflow import Airflow
from uplift_core.local.home import own_site
from uplift_core.local.processes import wait_until
from uplift_core.resources import bundled

PARSE = """
import json, runpy, sys
from datetime import UTC, datetime
from types import SimpleNamespace

factory = runpy.run_path(sys.argv[1])
heavy = sorted({"numba", "lightgbm", "pandas", "great_expectations", "uplift_core.store"} & set(sys.modules))

def day(chosen, logical_date):
    run = SimpleNamespace(logical_date=logical_date, run_after=datetime(2027, 3, 20, 23, 30, tzinfo=UTC))
    return str(factory["business_date"]({"params": {"business_date": chosen}, "dag_run": run}, "Europe/Berlin"))

logical = datetime(2027, 3, 1, 23, 30, tzinfo=UTC)
days = [day("2027-01-01", logical), day(None, logical), day(None, None)]
print(json.dumps([heavy, days, factory["database_url"]()]))
"""


@pytest.fixture
def campaigns(tmp_path, monkeypatch):
    folder = tmp_path / "campaigns"
    folder.mkdir()
    for file, changes in {
        # The sixth field is the second.
        "spring.yml": {"schedule": {"assign": "* * * * * */3"}, "source": {"audience": "shop.audience"}},
        "typo.yaml": {"name": "typo", "holdut": 0},
        "cron.yaml": {"name": "cron", "schedule": {"train": "0 0 31 2 *"}},
        "twin.yaml": {"name": "twin"},
        "twin copy.yaml": {"name": "twin"},
        ".#spring.yml": {},
    }.items():
        (folder / file).write_text(json.dumps(SETTINGS | changes))
    monkeypatch.setenv("UPLIFT_CAMPAIGNS", str(folder))
    return folder


def test_a_missing_folder_is_a_problem(tmp_path):
    (problem,) = CampaignFolder.read(tmp_path / "nowhere").problems
    assert "UPLIFT_CAMPAIGNS" in problem


def test_parsing_is_light_and_a_run_finds_its_day_and_connection(campaigns):
    connection = {"AIRFLOW_CONN_UPLIFT": "postgres://crm:p%40ss@127.0.0.1:5433/shop?sslmode=require"}
    command = [sys.executable, "-c", PARSE, bundled("dags") / "uplift_campaigns.py"]
    output = subprocess.check_output(command, env=os.environ | connection, text=True)
    heavy, days, url = json.loads(output.splitlines()[-1])
    assert heavy == []
    assert days == ["2027-01-01", "2027-03-02", "2027-03-21"]
    assert url.endswith("://crm:p%40ss@127.0.0.1:5433/shop?sslmode=require")


@pytest.fixture
def api(campaigns, trained, database_url, postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("UPLIFT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("UPLIFT_DB_URL", database_url)
    airflow = Airflow(own_site(), postgres)
    try:
        with airflow.exclusive(), airflow.starting():
            pass
        with airflow.api() as api:
            yield api
    finally:
        airflow.forget_runs()


def test_the_scheduler_runs_good_campaigns_beside_broken_ones(api, trained, sql):
    def eventually(condition):
        assert wait_until(condition, 180, pause=0.5)

    def tasks(dag, state):
        return api.get(f"/api/v2/dags/{dag}/dagRuns/~/taskInstances", state=state)["task_instances"]

    def unpause(dag):
        api._call("PATCH", f"/api/v2/dags/{dag}", json={"is_paused": False})

    eventually(lambda: api.import_errors() and api.dag_ids())
    (error,) = api.import_errors()
    for cause in ("typo.yaml: holdut:", "cron.yaml: schedule.train:", "twin copy.yaml and", "twin.yaml: name:"):
        assert cause in error
    dags = {dag["dag_id"]: (dag["has_import_errors"], dag["is_stale"]) for dag in api.get("/api/v2/dags")["dags"]}
    assert dags == {"spring_train": (False, False), "spring_assign": (False, False)}

    # By this clock every scheduled run is for a day that is over.
    trained.set_clock(datetime.now(UTC) + timedelta(days=2))
    unpause("spring_assign")
    eventually(lambda: tasks("spring_assign", "skipped"))
    assert sql("TABLE uplift.batches") == []

    trained.set_clock(None)
    unpause("spring_train")
    without_history = api.trigger("spring_train")
    eventually(lambda: tasks("spring_assign", "success") and api.state(without_history) == "failed")
    assert trained.count_offers("spring", "newsletter") == 2000
    assert tasks("spring_train", "failed")[0]["try_number"] == 1
    assert "source.history" in api.failure(without_history).reason
