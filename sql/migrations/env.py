"""Alembic's entry point. `uplift db upgrade` hands it an open transaction."""

from alembic import context

# A version table of our own, because the database may also be Airflow's.
context.configure(connection=context.config.attributes["connection"], version_table_schema="uplift")
context.run_migrations()
