import pandas as pd
import pytest

from tests.local.helpers import query
from uplift_core.campaign import Campaign
from uplift_core.demo.belongings import replace_last_demo
from uplift_core.demo.scenario import from_files
from uplift_core.errors import UpliftError
from uplift_core.local.home import Site

CAMPAIGN = """
name: {name}
margin: 45%
control: "no"
arms: {{"no": , "010": {{percent: 10}}}}
features: ["spend_*"]
source: {{history: live.test, audience: live.audience, orders: live.orders}}
"""


@pytest.fixture
def site(tmp_path, database_url):
    return Site(database_url.rpartition("/")[2], tmp_path, tmp_path / "campaigns")


@pytest.fixture
def scenario(tmp_path):
    def build(name):
        rows = pd.DataFrame({"arm": ["no", "010"] * 2, "revenue": [0, 5, 8, 0], "spend_a": [1, 2, 3, 4], "visit": 1})
        rows.to_csv(tmp_path / "test.csv", index=False)
        (tmp_path / "mine.yaml").write_text(CAMPAIGN.format(name=name))
        return from_files(tmp_path / "test.csv", tmp_path / "mine.yaml")

    return build


def test_a_users_experiment_keeps_its_campaign_but_not_its_sources_and_the_audience_has_no_outcomes(
    site, postgres, scenario
):
    autumn = scenario("autumn")
    replace_last_demo(site, postgres, [autumn])

    written = Campaign.from_file(site.campaigns / "autumn.yaml")
    assert written == autumn.campaign
    assert written.arm_names == ["no", "010"]
    assert written.source.orders is None
    assert list(autumn.tables[written.source.audience].columns) == ["customer_id", "spend_a"]


def test_only_what_the_last_demo_made_is_removed(site, postgres, scenario, database_url):
    replace_last_demo(site, postgres, [scenario("autumn")])
    postgres.create_database(site.name)
    query(database_url, "CREATE SCHEMA experiment; CREATE TABLE experiment.history (id int)")
    (site.campaigns / "copy.yaml").write_bytes((site.campaigns / "autumn.yaml").read_bytes())

    replace_last_demo(site, postgres, [scenario("spring")])

    postgres.create_database(site.name)
    assert postgres.tables(site.name) == set()
    assert {path.name for path in site.campaigns.iterdir()} == {"copy.yaml", "spring.yaml"}


def test_an_edited_campaign_file_is_not_overwritten(site, postgres, scenario):
    replace_last_demo(site, postgres, [scenario("autumn")])
    (site.campaigns / "autumn.yaml").write_text("# mine")

    with pytest.raises(UpliftError, match="has your changes"):
        replace_last_demo(site, postgres, [scenario("autumn")])
    assert (site.campaigns / "autumn.yaml").read_text() == "# mine"


def test_a_users_table_in_the_demos_database_is_not_dropped(site, postgres, scenario, database_url):
    query(database_url, 'CREATE TABLE "My orders" AS SELECT 7 AS id')

    with pytest.raises(UpliftError, match="My orders"):
        replace_last_demo(site, postgres, [scenario("autumn")])
    assert query(database_url, 'SELECT id FROM "My orders"') == [(7,)]
