import socket

import pytest

from tests.pipeline.shop import NOW
from uplift_core.store import Database, DatabaseError, DatabaseUnavailableError


def test_a_missing_schema_says_how_to_make_it(database_url):
    with pytest.raises(DatabaseError, match="uplift db upgrade"):
        Database(database_url).today("UTC")


def test_upgrade_keeps_the_key_and_leaves_airflows_version_table_alone(database_url, sql):
    sql("CREATE TABLE alembic_version AS SELECT 'airflow' AS version_num")
    database = Database(database_url)
    database.upgrade()
    key = database.draw_key()
    database.upgrade()
    assert database.draw_key() == key
    assert sql("TABLE public.alembic_version") == [("airflow",)]
    with pytest.raises(DatabaseError, match="real clock"):
        database.set_clock(NOW)


def test_a_newer_schema_is_refused(database, database_url, sql):
    sql("UPDATE uplift.alembic_version SET version_num = '9999_later'")
    with pytest.raises(DatabaseError, match="newer"):
        Database(database_url).upgrade()


def test_every_spelling_of_the_url_works(database, database_url):
    for scheme in ("postgres", "postgresql+psycopg", "postgresql+asyncpg"):
        assert Database(f"{scheme}://{database_url.partition('://')[2]}").today("UTC") == NOW.date()


@pytest.mark.parametrize(
    "url", ["postgresql://u:p@secret@127.0.0.1/x", "mysql://u:secret@127.0.0.1/x", "secret", "postgresql://u:secret"]
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(DatabaseError, match="URL is not usable") as caught:
        Database(url)
    assert "secret" not in str(caught.value)


def test_a_server_that_is_down_is_named_without_the_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(DatabaseUnavailableError, match=r"127\.0\.0\.1") as caught:
            Database(f"postgresql://u:secret@127.0.0.1:{closed.getsockname()[1]}/x").upgrade()
    assert "secret" not in str(caught.value)
