SELECT version_num FROM uplift.alembic_version
