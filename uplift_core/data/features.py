"""What a model remembers of each feature column, and how it reads that column again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from uplift_core.errors import DataError

MAX_FEATURES = 5000
MAX_CATEGORIES = 62  # one more code holds all the others, and one the missing values
# Rarer values teach nothing, and might identify a person in the model file.
_MIN_CATEGORY_ROWS = 5
_SECONDS_PER_DAY = 86_400
_NUMBER_TYPES = {"boolean", "decimal", "floating", "integer", "mixed-integer-float"}
_DATE_TYPES = {"date", "datetime", "datetime64"}

Kind = Literal["number", "date", "category"]


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    categories: tuple[str, ...] = ()

    def numbers(self, column: pd.Series) -> NDArray[np.floating[Any]]:
        """The column as floats: dates in days, categories as codes, NaN where a value is missing."""
        if self.kind == "category":
            codes, labels = factorize_as_text(column)
            known = pd.Index(self.categories, dtype="str").get_indexer(labels)
            return np.append(np.where(known < 0, len(self.categories), known), np.nan).astype(np.float32)[codes]
        if self.kind == "date":
            return _days(column, self.name)
        return column.to_numpy() if column.dtype in (np.float32, np.float64) else as_numbers(column, self.name)


def as_table(features: Any) -> pd.DataFrame:
    """A frame with text column names, sharing the memory of a frame or a two-dimensional array."""
    if not isinstance(features, pd.DataFrame):
        if np.ndim(features) != 2:
            raise DataError(f"The features must be a table of rows and columns, not {np.ndim(features)}-dimensional.")
        features = pd.DataFrame(features, copy=False)
    table: pd.DataFrame = features.set_axis([str(name) for name in features.columns], axis="columns")
    if table.columns.has_duplicates:
        raise DataError(f"The column {table.columns[table.columns.duplicated()][0]!r} appears twice. Rename one.")
    return table


def learn_features(table: pd.DataFrame) -> tuple[Feature, ...]:
    if not 1 <= table.shape[1] <= MAX_FEATURES:
        raise DataError(f"There are {table.shape[1]:,} features; a model takes 1 to {MAX_FEATURES:,}.")
    return tuple(_learn_feature(str(name), column) for name, column in table.items())


def require_columns(table: pd.DataFrame, names: Sequence[str], role: str) -> None:
    if missing := [name for name in names if name not in table.columns]:
        raise DataError(f"The data lacks the {role} column{'s' * (len(missing) > 1)} {', '.join(map(repr, missing))}.")


def factorize_as_text(column: pd.Series) -> tuple[NDArray[np.intp], pd.Index]:
    """Codes (-1 where missing) and their labels. 5 and 5.0 share a label: one gap makes a column float."""
    codes, values = pd.factorize(column)
    if not types.is_string_dtype(values):
        values = pd.Index([int(v) if isinstance(v, float) and v.is_integer() else v for v in values], dtype=object)
    merged, labels = pd.factorize(values.astype("str"))
    return np.append(merged, -1)[codes], labels


def as_numbers(column: pd.Series, name: str) -> NDArray[np.float64]:
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds() / _SECONDS_PER_DAY
    elif types.is_datetime64_any_dtype(column):
        refuse_rows(column.notna(), name, "a date instead of a number")
        column = pd.Series(np.nan, index=column.index)
    elif not types.is_numeric_dtype(column):
        parsed = pd.to_numeric(column.astype(object), errors="coerce")
        refuse_rows(parsed.isna() & column.notna(), name, "something that is not a number")
        column = parsed
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def refuse_rows(faulty: pd.Series, column: str, fault: str, remedy: str = "") -> None:
    if count := int(faulty.sum()):
        first = f"{'line' if faulty.index.name == 'line' else 'row'} {faulty.idxmax()}"
        where = first if count == 1 else f"{count:,} rows, first in {first}"
        raise DataError(f"Column {column!r} has {fault} in {where}. {remedy}".rstrip())


def _learn_feature(name: str, column: pd.Series) -> Feature:
    if column.isna().all() and not types.is_numeric_dtype(column):
        return Feature(name, "category")  # which accepts whatever the column holds later
    holds = types.infer_dtype(column, skipna=True)
    if holds in _NUMBER_TYPES or types.is_timedelta64_dtype(column):
        return Feature(name, "number")
    if holds in _DATE_TYPES:
        return Feature(name, "date")
    try:
        codes, labels = factorize_as_text(column)
    except (TypeError, NotImplementedError):
        raise DataError(f"Column {name!r} holds lists or objects; a feature is a number, date or text.") from None
    counts = pd.Series(np.bincount(codes[codes >= 0]), index=labels).sort_index()
    common = counts[counts >= _MIN_CATEGORY_ROWS].nlargest(MAX_CATEGORIES)
    return Feature(name, "category", tuple(sorted(common.index)))


def _days(column: pd.Series, name: str) -> NDArray[np.float64]:
    if types.is_numeric_dtype(column):
        refuse_rows(column.notna(), name, "a number instead of a date")
    instants = pd.to_datetime(column, errors="coerce", format="ISO8601", utc=True)
    refuse_rows(instants.isna() & column.notna(), name, "something that is not a date such as 2027-01-31")
    return as_numbers(instants - pd.Timestamp(0, unit="s", tz="UTC"), name)
