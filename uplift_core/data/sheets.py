"""Opens a CSV, Parquet or xlsx file as named columns of cells, without interpreting them."""

import codecs
import csv
import gzip
import io
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice, zip_longest
from pathlib import Path

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as parquet
from python_calamine import CalamineError, CalamineWorkbook

from uplift_core.errors import DataError

HEADER_WITHIN_LINES = 30
# Left to choose among all code pages, the detector takes short Western text for other scripts.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_DELIMITERS = [",", ";", "\t", "|"]


@dataclass
class Sheet:
    """`rows` is named "line" or "row", and holds the numbers by which the user finds each row."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    rows: pd.Index
    usual_decimal_mark: str | None


def fold(label: str) -> str:
    """What two spellings of one header or label have in common."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def matches(header: str, wanted: str) -> bool:
    return bool(fold(header)) and (fold(header) == fold(wanted) or fnmatchcase(fold(header), fold(wanted)))


def open_sheet(path: Path, wanted: Sequence[str]) -> Sheet:
    """`wanted` holds names or patterns of columns, which tell the header from a title above it."""
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if content.startswith(b"PAR1"):
            return _open_parquet(content, wanted)
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _open_workbook(content, wanted)
        return _open_csv(content, wanted)
    except IsADirectoryError:
        raise DataError("this is a folder. Name one CSV, Parquet or xlsx file.") from None
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException, CalamineError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise DataError(f"cannot read the file: {error.strerror}.") from None
        raise DataError(f"the file is damaged, cut short or not a table; export it again. ({error})") from None


def _open_parquet(content: bytes, wanted: Sequence[str]) -> Sheet:
    file = parquet.ParquetFile(pa.BufferReader(content))
    names = file.schema_arrow.names
    table = file.read([name for name in dict.fromkeys(names) if any(matches(name, each) for each in wanted)])
    unread = [name for name in names if name not in table.column_names]
    rows = pd.RangeIndex(1, file.metadata.num_rows + 1, name="row")
    return Sheet(table.column_names + unread, table.columns + [None] * len(unread), rows, ".")


def _open_workbook(content: bytes, wanted: Sequence[str]) -> Sheet:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    records = book.get_sheet_by_index(0).to_python(skip_empty_area=False)
    records = [[_workbook_text(cell) for cell in record] for record in records]
    header = _find_header(records[:HEADER_WITHIN_LINES], wanted)
    columns = [pa.chunked_array([cells[1:]], pa.string()) for cells in zip_longest(*records[header:])]
    rows = pd.RangeIndex(header + 2, len(records) + 1, name="row")
    return _without_empty_rows(Sheet(list(map(str, records[header])), columns, rows, "."))


def _workbook_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _open_csv(content: bytes, wanted: Sequence[str]) -> Sheet:
    decoded = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1, enable_fallback=False).best()
    if decoded is None:
        raise DataError("this is not text in a known encoding. Save it as CSV in UTF-8, or as Parquet.")
    if decoded.encoding != "utf_8":
        content = str(decoded).encode()
    del decoded
    content = content.removeprefix(codecs.BOM_UTF8)

    top = list(islice(_lines(content), 2 * HEADER_WITHIN_LINES))
    dialect = clevercsv.Detector().detect("".join(top), delimiters=_DELIMITERS)
    delimiter = (dialect.delimiter if dialect else None) or ","
    records = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
    ends_and_records = [(records.line_num, record) for record in islice(records, HEADER_WITHIN_LINES)]
    header_end, names = ends_and_records[_find_header([record for _, record in ends_and_records], wanted)]
    body = pa.py_buffer(content)[len("".join(top[:header_end]).encode()) :]
    if not body.size:
        return Sheet(names, [pa.chunked_array([], pa.string())] * len(names), pd.RangeIndex(0, name="line"), None)

    table, uneven = _parse(body, delimiter, len(names))
    lines = _first_lines(content, delimiter, header_end, table.num_rows + len(uneven))
    for row in uneven:
        if row.text.strip(delimiter + ' \t"\x1a'):
            raise DataError(
                f"line {lines[row.number - 1]} has {row.actual_columns} cells, and the header {len(names)}. "
                f"Complete or remove the line, or put quotes around cells that hold {delimiter!r}."
            )
    rows = pd.Index(np.delete(lines, [row.number - 1 for row in uneven]), name="line")
    return _without_empty_rows(Sheet(names, table.columns, rows, "." if delimiter == "," else None))


def _lines(content: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _parse(body: pa.Buffer, delimiter: str, n_columns: int) -> tuple[pa.Table, list[arrow_csv.InvalidRow]]:
    """Every cell as text, and apart from them the rows with too few or too many cells."""
    uneven: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    keys = [str(position) for position in range(n_columns)]
    table = arrow_csv.read_csv(
        pa.BufferReader(body),
        # With threads, Arrow cannot say which row was uneven.
        arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=8 << 20),
        arrow_csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    return table, uneven


def _first_lines(content: bytes, delimiter: str, header_end: int, n_records: int) -> Sequence[int]:
    """The line on which each record below the header starts."""
    n_lines = max(content.count(b"\n"), content.count(b"\r")) + (not content.endswith((b"\n", b"\r")))
    if n_lines == header_end + n_records:
        return range(header_end + 1, n_lines + 1)
    # Some cell spans lines. Arrow would let a quote that is never closed swallow the rows below it.
    records = csv.reader(islice(_lines(content), header_end, None), delimiter=delimiter, strict=True)
    starts = [header_end + 1]
    try:
        starts.extend(header_end + records.line_num + 1 for _ in records)
    except csv.Error:
        raise DataError(f'line {starts[-1]} opens a quote (") that does not close at the end of its cell.') from None
    return starts[:-1]


def _find_header(records: Sequence[Sequence[object]], wanted: Sequence[str]) -> int:
    """The first of the records that name most of the wanted columns; of those that name none, the widest."""
    filled = [[str(cell) for cell in record if str(cell).strip()] for record in records]
    if not any(filled):
        raise DataError("the file is empty. It needs a header and one row per customer.")
    named = [sum(any(matches(cell, name) for cell in cells) for name in wanted) for cells in filled]
    ranks = named if any(named) else [len(cells) for cells in filled]
    return ranks.index(max(ranks))


def _without_empty_rows(sheet: Sheet) -> Sheet:
    empty = np.arange(len(sheet.rows))
    for column in sheet.columns:
        if empty.size:
            blank = pc.equal(pc.utf8_trim_whitespace(column.take(empty)), "").fill_null(True)
            empty = empty[blank.to_numpy()]
    if empty.size:
        kept = np.ones(len(sheet.rows), dtype=bool)
        kept[empty] = False
        sheet.rows = sheet.rows[kept]
        sheet.columns = [column.filter(kept) for column in sheet.columns]
    return sheet
