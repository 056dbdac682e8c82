from tests.pipeline.conftest import database, sql

__all__ = ["database", "sql"]
