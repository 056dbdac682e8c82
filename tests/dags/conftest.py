from tests.pipeline.conftest import database, sql, trained

__all__ = ["database", "sql", "trained"]
