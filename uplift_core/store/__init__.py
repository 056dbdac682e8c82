"""The only code that speaks SQL."""

from uplift_core.store.database import Database, DatabaseError, DatabaseUnavailableError

__all__ = ["Database", "DatabaseError", "DatabaseUnavailableError"]
