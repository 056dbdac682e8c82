"""Reads a column of text as numbers or dates. A column has one spelling, and an open question is never guessed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Cells = Any  # pa.ChunkedArray, which has no type stubs

_MISSING = pa.array(["na", "n/a", "#n/a", "#nv", "<na>", "nan", "nat", "null", "none", "\\n"])
_TRUE = pa.array(["true", "t", "yes", "y", "wahr", "ja", "vrai", "oui"])
_FALSE = pa.array(["false", "f", "no", "n", "falsch", "nein", "faux", "non"])

_CURRENCY = r"(?:US|[ACR])?\p{Sc}|EUR|USD|GBP|CHF|CAD|AUD|JPY|INR|PLN|SEK|NOK|DKK|CZK|zł|Kč|kr\.?"
_GAP = r"[\p{Zs}'\x{2019}]"
_WHOLE = r"\d+|[1-9]\d{{0,2}}(?:(?:{group}\d{{2}})*(?:{group}\d{{3}})+|(?:{gap}\d{{3}})+)"
_NUMBER = {
    mark: rf"^[+-]?(?:(?:{_WHOLE.format(group=group, gap=_GAP)})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?$"
    for mark, group in ((".", ","), (",", r"\."))
}
_INFINITY = r"(?i:^[+-]?inf(?:inity)?$)"
_RANGE = r"^(?:[<>≤≥]=? ?\d+|\d+ ?\+|\d+ ?- ?\d+)$"
_FEW_VALUES = 20

_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_SHAPE = (
    r"(?i)^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){1,2}"
    rf"|(?:[a-z]+,? )?(?:{_DAY}[ -]?{_MONTH}|{_MONTH} {_DAY}),?[ -]?(?:\d\d){{1,2}}|{_DAY} \pL+\.? (?:19|20)\d\d)"
    r"(?:(?:T|,? +)\d\d?:\d\d.*)?$"
)
_YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})"
_TIME = r"(?:(?:T|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?: ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?)?$"
# Narrower than the shape: pandas would swap a month above 12 with the day, and guess a century or a time zone.
_READABLE_DATE = rf"(?i)^(?:\d{{4}}[-/.](?:0?[1-9]|1[0-2])[-/.]\d\d?|[^:]*\pL{{3}}[^:]*\d{{4}}){_TIME}"


@dataclass
class Misfit(Exception):
    """The cell at `position` cannot be read; `reason` follows its value in the message."""

    position: int
    reason: str


def as_text(cells: Cells) -> Cells:
    """Trimmed, with only blank cells missing: `NA` may be a category."""
    # Quotes that the CSV parser left: after the space in `1, "Web"`, and in Excel's ="007".
    if _any(pc.match_substring(cells, '"')):
        cells = pc.replace_substring_regex(cells, r'^(?: +|=)"([^"]*)" *$', r"\1")
    trimmed = pc.utf8_trim_whitespace(pc.ascii_rtrim(cells, "\0"))
    return without(trimmed, pc.equal(trimmed, ""))


def plain_numbers(cells: Cells) -> Mapping[str, Cells] | None:
    """The quick way through for a column as programs write it; the result is that of `as_numbers`."""
    with suppress(pa.ArrowInvalid):
        pc.cast(cells[:100], pa.float64())  # a failing cast is slow, as it goes on to the end
        numbers = pc.cast(cells, pa.float64())
        if not _any(pc.match_substring(cells[:100], ".")) and not _any(pc.match_substring(cells, ".")):
            return {".": numbers, ",": numbers}
        if any(_any(pc.invert(_like(part, _NUMBER[","]))) for part in (cells[:100], cells)):
            return {".": numbers}
    return None


def looks_like_codes(cells: Cells) -> bool:
    """Postcodes and the like: digits padded with zeros to one length. A stray 05 among amounts is no code."""
    if not _any(_like(cells.filter(pc.starts_with(cells, "0")), r"^0\d+$")):
        return False
    lengths = pc.binary_length(cells.filter(pc.ascii_is_decimal(cells)))
    return len(lengths.unique()) == 1 and not _any(_like(cells, r"\d[.,]\d"))


def refuse_rounded_ids(text: Cells) -> None:
    rounded = _like(text, r"^\d[.,]\d+[eE]\+\d+$")
    _refuse(rounded, "is an id that lost digits as a number. Export the column as text, or skip the spreadsheet.")


def guess_kind(text: Cells) -> str:
    """A column that is mostly numbers or dates counts as such, so that its bad cells are refused."""
    counted = pc.value_counts(_without_missing_marks(text).drop_null())
    values, counts = counted.field("values"), counted.field("counts")
    truth = _truth_values(values)
    if not truth.null_count and len(truth.unique()) == 2:
        return "number"
    if not len(values) or looks_like_codes(values):
        return "category"
    numbers = _like(_bare_numbers(values), "|".join([*_NUMBER.values(), _INFINITY]))
    others = values.filter(pc.invert(numbers))
    if len(values) <= _FEW_VALUES and pc.all(_like(others, _RANGE)).as_py():
        return "category"  # such as 0, 1, 2, 3+
    for kind, fits in (("date", _like(values, _DATE_SHAPE)), ("number", numbers)):
        n_values, n_cells = pc.sum(fits).as_py(), pc.sum(counts.filter(fits), min_count=0).as_py()
        if n_cells >= 0.8 * pc.sum(counts).as_py() or n_values > max(_FEW_VALUES, len(values) / 2):
            return kind
    return "category"


def as_numbers(text: Cells) -> Mapping[str, Cells]:
    """The column's values under each decimal mark that fits all of its cells."""
    text = _without_missing_marks(text)
    if plain := plain_numbers(text):
        return plain
    truth = _truth_values(text)
    if truth.null_count == text.null_count:
        return {".": truth, ",": truth}
    bare = _bare_numbers(text)
    misfits = {mark: pc.invert(_like(bare, f"{pattern}|{_INFINITY}")) for mark, pattern in _NUMBER.items()}
    _refuse(pc.and_(*misfits.values()), "is not a number. Correct it or leave the cell empty.")
    if all(map(_any, misfits.values())):
        rarer = min(misfits.values(), key=lambda cells: pc.sum(cells).as_py())
        _refuse(rarer, "has another decimal mark than the rest of the column. Use one throughout.")
    currencies = pc.struct_field(pc.extract_regex(text, f"(?P<sign>{_CURRENCY})"), "sign")
    if len(signs := currencies.drop_null().unique()) > 1:
        _refuse(pc.not_equal(currencies, signs[0]), f"is not in {signs[0]} like the cells above. Use one currency.")
    if percent := _any(pc.ends_with(text, "%")):
        _refuse(_like(text, r"[1-9][^%]*$"), "lacks the % that other cells have. Write all of them alike.")

    def read(mark: str) -> Cells:
        digits = pc.replace_substring(pc.replace_substring_regex(bare, rf"[^\w{mark}+-]", ""), mark, ".")
        # Shifting the exponent gives the very float that the share's own spelling would.
        return pc.cast(pc.replace_substring_regex(digits, r"^([^eE]*)$", r"\1e-2") if percent else digits, pa.float64())

    return {mark: read(mark) for mark, cells in misfits.items() if not _any(cells)}


def as_dates(text: Cells) -> Mapping[str, Cells]:
    """The column's moments, in UTC, under each order of day and month that fits all of its cells."""
    text = _without_missing_marks(text)
    values = text.drop_null().unique()
    positions = pc.index_in(text, values)
    # Nobody puts the month first between dots.
    spelled = pc.replace_substring_regex(values, r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})", r"\3-\2-\1")
    spelled = pc.replace_substring_regex(spelled, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    first = _parse_dates(pc.replace_substring_regex(spelled, _YEAR_LAST, r"\3-\2-\1")).take(positions)
    readings = {"day first": first, "month first": first}
    if _any(_like(spelled, _YEAR_LAST)):
        month_first = pc.replace_substring_regex(spelled, _YEAR_LAST, r"\3-\1-\2")
        readings["month first"] = _parse_dates(month_first).take(positions)
    best = min(readings.values(), key=lambda dates: dates.null_count)
    _refuse(
        pc.and_(best.is_null(), text.is_valid()),
        "is not a date with a four-digit year, spelled like the rest of the column. Write it as 2027-01-31.",
    )
    return {order: dates for order, dates in readings.items() if dates.null_count == text.null_count}


def _parse_dates(values: Cells) -> Cells:
    readable = without(values, pc.invert(_like(values, _READABLE_DATE)))
    moments = pd.to_datetime(readable.to_pandas(), format="mixed", utc=True, errors="coerce")
    return pc.cast(pa.array(moments), pa.timestamp("us"), safe=False)


def _bare_numbers(text: Cells) -> Cells:
    """Without currency and percent signs, and with a plain minus in front of what is negative."""
    for pattern, replacement in (
        (r"[\x{2212}\x{2013}]", "-"),
        (rf"^([(+-]?)\p{{Zs}}*(?:{_CURRENCY})\p{{Zs}}*|\p{{Zs}}*(?:{_CURRENCY}|%)(\)?)$", r"\1\2"),
        (r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _truth_values(text: Cells) -> Cells:
    lower = pc.utf8_lower(text)
    true = pc.is_in(lower, _TRUE)
    return without(pc.cast(true, pa.float64()), pc.invert(pc.or_(true, pc.is_in(lower, _FALSE))))


def _without_missing_marks(text: Cells) -> Cells:
    return without(text, pc.is_in(pc.ascii_lower(text), _MISSING))


def without(cells: Cells, unwanted: Cells) -> Cells:
    return pc.if_else(unwanted, pa.scalar(None, cells.type), cells) if _any(unwanted) else cells


def _like(text: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(text, pattern)


def _any(flags: Cells) -> bool:
    return bool(pc.any(flags).as_py())


def _refuse(misfits: Cells, reason: str) -> None:
    if _any(misfits):
        raise Misfit(pc.index(misfits, True).as_py(), reason)
