"""The statements in sql/queries, and safe spellings of names."""

from functools import cache

from uplift_core.resources import bundled


@cache
def statement(name: str) -> str:
    return (bundled("sql") / "queries" / f"{name}.sql").read_text(encoding="utf-8")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
