import psycopg2


def test_a_database_starts_empty(database_url):
    connection = psycopg2.connect(database_url)
    cursor = connection.cursor()
    cursor.execute("select count(*) from pg_stat_user_tables")
    assert cursor.fetchone() == (0,)
