SELECT to_regclass('uplift.alembic_version') IS NOT NULL
