"""Reads experiments and customers from files. docs/files.md lists the forms that are understood."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Protocol

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uplift_core.campaign import Campaign
from uplift_core.data import cells
from uplift_core.data.cells import Cells, Misfit
from uplift_core.data.sheets import Sheet, fold, open_sheet
from uplift_core.errors import DataError

_ROLE_KINDS = {"revenue": "number", "propensity": "number", "redeemed": "number", "date": "date"}
_AMBIGUOUS = {
    "number": "could have a decimal mark or a thousands separator. Save the file without thousands separators, "
    "and with commas between cells and decimal points.",
    "date": "could have the day or the month first. Write dates as 2027-01-31.",
}


class TrainedFeature(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def categories(self) -> Sequence[str]: ...


@dataclass(frozen=True)
class _Wanted:
    """A column to read: its kind, if known, and the spellings that its labels should take."""

    kind: str | None = None
    labels: Sequence[str] = ()


def read_experiment(path: str | PathLike[str], campaign: Campaign) -> pd.DataFrame:
    """The role columns and allowed features, indexed by line (CSV) or row (Parquet, xlsx)."""
    roles = campaign.columns.named
    wanted = {name: _Wanted(_ROLE_KINDS.get(role, "category")) for role, name in roles.items()}
    wanted[campaign.columns.arm] = _Wanted("category", campaign.arm_names)
    with _naming(path):
        sheet = _open(path, [*wanted, *campaign.features])
        wanted |= dict.fromkeys(campaign.select_features(sheet.names), _Wanted())
        return _read(sheet, wanted, campaign.columns.id)


def read_customers(path: str | PathLike[str], campaign: Campaign, features: Iterable[TrainedFeature]) -> pd.DataFrame:
    """The id and a model's features, each of the kind that it had in training; indexed like an experiment."""
    wanted = {campaign.columns.id: _Wanted("category")}
    wanted |= {feature.name: _Wanted(feature.kind, feature.categories) for feature in features}
    with _naming(path):
        return _read(_open(path, list(wanted)), wanted, campaign.columns.id)


@contextmanager
def _naming(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def _open(path: str | PathLike[str], wanted: list[str]) -> Sheet:
    """With headers respelled as they are wanted."""
    sheet = open_sheet(Path(path), wanted)
    names = [name.strip() for name in sheet.names]
    sheet.names = _respell(names, wanted)
    return sheet


def _respell(found: Sequence[str], known: Sequence[str]) -> list[str]:
    """Swap each label for the one known label that differs from it only in case and spaces."""
    spellings: dict[str, set[str]] = {}
    for label in known:
        spellings.setdefault(fold(label), set()).add(label)
    only = {key: labels.pop() for key, labels in spellings.items() if len(labels) == 1}
    return [only.get(fold(label), label) for label in found]


def _read(sheet: Sheet, wanted: Mapping[str, _Wanted], id_column: str) -> pd.DataFrame:
    if id_column not in sheet.names:
        sheet.names.append(id_column)
        sheet.columns.append(pa.chunked_array([range(1, len(sheet.rows) + 1)], pa.int64()))
    _check_header(sheet, wanted)
    raw = {name: sheet.columns[sheet.names.index(name)] for name in wanted}
    sheet.columns.clear()

    def misfit_error(name: str, misfit: Misfit) -> DataError:
        value = str(raw[name][misfit.position].as_py())[:60]
        return DataError(f"column {name!r}, {sheet.rows.name} {sheet.rows[misfit.position]}: {value!r} {misfit.reason}")

    columns: dict[str, Cells] = {}
    undecided: dict[str, Mapping[str, Cells]] = {}
    seen: set[str] = set()
    for name, want in wanted.items():
        try:
            readings = _readings(name, raw[name], want)
        except Misfit as misfit:
            raise misfit_error(name, misfit) from None
        first, *others = readings.values()
        if not others:
            seen.update(readings)
        if others and others[0] is not first and not others[0].equals(first):
            undecided[name] = readings
        else:
            columns[name] = first.to_pandas()
            del raw[name]

    # What one column leaves open, such as 1.234 or 01/02/2027, the file's other columns may settle.
    for name, readings in undecided.items():
        shown = seen & set(readings)
        if len(shown) == 1:
            columns[name] = readings[shown.pop()].to_pandas()
        elif sheet.usual_decimal_mark in readings and not pc.any(pc.match_substring(raw[name], ",")).as_py():
            columns[name] = readings["."].to_pandas()
        else:
            position = pc.index(pc.not_equal(*readings.values()), True).as_py()
            raise misfit_error(name, Misfit(position, _AMBIGUOUS["number" if "." in readings else "date"]))
    return pd.DataFrame({name: columns[name] for name in wanted}, copy=False).set_axis(sheet.rows)


def _check_header(sheet: Sheet, wanted: Iterable[str]) -> None:
    if missing := [name for name in wanted if name not in sheet.names]:
        found = ", ".join(repr(name[:40]) for name in sheet.names[:30])
        raise DataError(f"no column named {', '.join(map(repr, missing))}. The header has {found}.")
    for name in wanted:
        if sheet.names.count(name) > 1:
            raise DataError(f"{sheet.names.count(name)} columns are named {name!r}. Rename or remove all but one.")
    if sheet.rows.empty:
        raise DataError("there are no rows below the header.")


def _readings(name: str, column: Cells, want: _Wanted) -> Mapping[str, Cells]:
    """The column's values under each convention that fits it."""
    stored = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if want.kind in (None, "number") and (
        pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_boolean(stored)
    ):
        return {"stored": pc.cast(column, pa.float64(), safe=False)}
    if want.kind in (None, "date") and (pa.types.is_timestamp(stored) or pa.types.is_date(stored)):
        return {"stored": pc.cast(column, pa.timestamp("us"), safe=False)}
    try:
        column = pc.cast(column, pa.string())
    except pa.ArrowException:
        raise DataError(f"column {name!r} holds {stored}, and needs one number, date or text per row.") from None
    could_be_number = want.kind == "number" or (want.kind is None and not cells.looks_like_codes(column))
    if could_be_number and column.null_count < len(column) and (plain := cells.plain_numbers(column)):
        return plain
    text = cells.as_text(column)
    kind = want.kind or cells.guess_kind(text)
    if kind == "number":
        return cells.as_numbers(text)
    if kind == "date":
        return cells.as_dates(text)
    if want.labels:
        found = text.drop_null().unique()
        text = pa.array(_respell(found.to_pylist(), want.labels), pa.string()).take(pc.index_in(text, found))
    return {"text": text}
