"""Runs expectations with Great Expectations, and keeps customers' values out of what it reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.core import ExpectColumnToExist
from great_expectations.expectations.expectation import ColumnMapExpectation

from uplift_core.errors import DataError

Results = list[dict[str, Any]]

# Raw results quote values from the data, so only these counts leave this module.
_SAFE_FIELDS = ("element_count", "unexpected_count")
_MAX_LISTED = 20


@dataclass(frozen=True)
class Check:
    name: str
    column: str
    expectation: ColumnMapExpectation | ExpectColumnToExist
    failure: str
    """What was found and what to do. `{count}` stands for the number of rows that failed."""


def run_checks(origin: str, frame: pd.DataFrame, checks: Sequence[Check]) -> Results:
    """The results if every check passes; otherwise a DataError that lists the failures."""
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    asset = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("uplift").add_dataframe_asset("rows")
    # Great Expectations would take the columns `id` and `Id` for one.
    aliases = {name: f"column_{place}" for place, name in enumerate(frame.columns)}
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame.rename(columns=aliases)})
    # Results come back in any order, so each expectation carries its place.
    numbered = [
        check.expectation.copy(update={"column": aliases.get(check.expectation.column, "absent"), "meta": {"place": i}})
        for i, check in enumerate(checks)
    ]
    report = batch.validate(
        gx.ExpectationSuite("uplift", numbered), result_format={"result_format": "BASIC", "partial_unexpected_count": 0}
    )
    outcomes = {one.expectation_config.meta["place"]: one for one in report.results}  # type: ignore[union-attr]

    results, failures = [], []
    for place, check in enumerate(checks):
        counts = {key: int(value) for key, value in outcomes[place].result.items() if key in _SAFE_FIELDS}
        kind = check.expectation.expectation_type
        results.append({"check": check.name, "column": check.column, "expectation": kind, **counts})
        if not outcomes[place].success:
            found = check.failure.replace("{count}", f"{counts.get('unexpected_count', len(frame)):,}")
            failures.append(f"  {check.name}, column {check.column!r}: {found}")
    if failures:
        heading = f"{origin} failed {len(failures)} of {len(checks)} checks, so nothing was written:"
        raise DataError("\n".join([heading, *failures[:_MAX_LISTED]]))
    return results
