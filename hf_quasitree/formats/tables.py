"""Tables as people save them: CSV and TSV in their dialects, xlsx, JSON Lines and Parquet."""

from __future__ import annotations

import json
import logging
import math
import unicodedata
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..models.text_words import split_sentences
from .delimited import SAMPLE, Records, mode, read_records
from .text_files import EncodingError, Lines, read_lines, refuse_pipe
from .workbooks import is_workbook, workbook_records

logger = logging.getLogger(__name__)

BIMPM_COLUMNS = ["is_duplicate", "question1", "question2", "id"]
_BAD_QUOTES = 'the quotes do not pair up (a quote inside a cell is written ""), or a cell is enormous'


class Row(NamedTuple):
    place: str
    cells: dict[str, Any]
    problem: str | None = None
    """Why the row cannot be used, so that the caller can choose between stopping and skipping it."""


class Table(NamedTuple):
    source: str
    columns: list[str]
    rows: Iterator[Row]
    sample: list[Row]
    """The first of `rows`, to look at without using them up."""


def column_key(name: str) -> str:
    """Headers and labels match whatever their letter case, spacing and Unicode form."""
    return "_".join(unicodedata.normalize("NFKC", name).lower().split())


def as_number(cell: Any) -> float | None:
    """A finite number, with a decimal point or comma."""
    try:
        number = float(str(cell).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def is_sentence(text: str) -> bool:
    """Whether this is too long for a name. In a script without spaces, each character counts as a word."""
    enough = 4 if " " in text.strip() else 7
    return sum(len(sentence.words) for sentence in split_sentences(text, enough)) >= enough


def read_table(path: str | Path) -> Table:
    """Stream a table's rows. Delimited cells stay strings, so a text that reads "NA" or "null" stays a text."""
    refuse_pipe(path)
    with Path(path).open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return table_of_records(str(path), _parquet_records(path))
    if magic == b"\xd0\xcf\x11\xe0":
        raise ValueError(f"{path} is an old or password-protected workbook. Save it as plain xlsx or CSV.")
    if is_workbook(path):
        return _table_of_cells(str(path), workbook_records(path), "row")
    encoding = detect_encoding(path)
    first = next((line for _, line in read_lines(path, encoding=encoding) if line.strip()), "").strip()
    if first == "[" or first.startswith("[{"):
        raise ValueError(f"{path} is one JSON array. Save it as JSON Lines, with one object on each line.")
    if first.startswith("{"):
        return _table(str(path), _json_rows(path, read_lines(path, encoding=encoding)))
    return _table_of_cells(str(path), read_records(path, encoding), "line")


def table_of_records(source: str, records: Iterable[Mapping[Any, Any]]) -> Table:
    return _table(source, (Row(f"{source}, row {number}", _keyed(row)) for number, row in enumerate(records, 1)))


def detect_encoding(path: str | Path, default: str | None = None) -> str:
    """UTF-8 where the whole file is that. Otherwise Windows-1252, unless that would garble it: then `default`."""
    try:
        deque(read_lines(path), maxlen=0)
    except EncodingError:
        for _, line in read_lines(path, encoding="latin-1", check=False):
            raw = line.encode("latin-1", errors="replace")
            holds_utf8 = not raw.decode(errors="ignore").isascii()
            if holds_utf8 or b"\0" in raw or sum(byte > 127 for byte in raw) > 4 + len(raw) // 3:
                if default:
                    return default
                raise
        logger.warning(f"{path} is not UTF-8: reading it as Windows-1252.")
        return "cp1252"
    return "utf-8-sig"


def _keyed(record: Mapping[Any, Any]) -> dict[str, Any]:
    """NaN is how pandas writes an empty cell."""
    return {
        column_key(str(name)): None if isinstance(value, float) and math.isnan(value) else value
        for name, value in record.items()
    }


def _table(source: str, rows: Iterator[Row], columns: Iterable[str] = ()) -> Table:
    sample = list(islice(rows, SAMPLE))
    names = dict.fromkeys(chain(columns, (name for row in sample for name in row.cells)))
    return Table(source, list(filter(None, names)), chain(sample, rows), sample)


def _parquet_records(path: str | Path) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet

    try:
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches():
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"{path}: the Parquet file is damaged ({error}). Fetch or save it again.") from error


def _json_rows(path: str | Path, lines: Lines) -> Iterator[Row]:
    for number, line in lines:
        if line.strip():
            place = f"{path}, line {number}"
            try:
                yield Row(place, _keyed(json.loads(line)))
            except (ValueError, AttributeError, RecursionError):
                yield Row(place, {}, "this is not a JSON object on one line")


def _table_of_cells(source: str, records: Records, unit: str) -> Table:
    sample = list(islice(records, SAMPLE))
    if not sample:
        raise ValueError(f"{source} is empty. Give a table with a header row.")
    if not sample[0][1]:
        raise ValueError(f"{source}, {unit} {sample[0][0]}: {_BAD_QUOTES}. Fix the header.")
    columns, sample = _take_header(source, sample, unit)
    width = max(at for at, name in enumerate(columns, 1) if name)

    def row(number: int, cells: list[str]) -> Row:
        fits = len(cells) >= width and not "".join(cells[width:]).strip()
        problem = None if fits else f"there are {len(cells)} cells, and the header has {width}"
        named = dict(zip(columns, cells, strict=False))
        return Row(f"{source}, {unit} {number}", named, problem if cells else _BAD_QUOTES)

    return _table(source, (row(*record) for record in chain(sample, records)), columns)


def _take_header(
    source: str, sample: list[tuple[int, list[str]]], unit: str
) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The names of the columns, and the records below them."""
    if all(len(cells) == 4 and cells[0].strip() in ("0", "1") for _, cells in sample[:3]) and sample[0][1][1] != "1":
        return BIMPM_COLUMNS, sample
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in sample]
    usual = mode(filter(None, filled))
    titles = next(at for at, count in enumerate(filled) if count >= min(2, usual))
    if mode(len(cells) for _, cells in sample) > len(sample[titles][1]):  # A title with a comma in it.
        titles = next((at for at, count in enumerate(filled[:5]) if count >= usual), titles)
    (number, header), below = sample[titles], sample[titles + 1 :]
    if _is_data(header, [cells for _, cells in below]):
        logger.warning(f"{source} has no header: calling its columns column1 to column{len(header)}.")
        return [f"column{at}" for at in range(1, len(header) + 1)], sample
    if titles:
        logger.warning(f"{source}: taking {unit} {number} as the header, and what is above it as a title.")
    columns = list(map(column_key, header))
    if repeated := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise ValueError(
            f"{source}: the header names {repeated[0]!r} twice. Give the table one header row of distinct names."
        )
    return columns, below


def _is_data(first: list[str], others: list[list[str]]) -> bool:
    """Whether a first row holds a sentence, and a number or label like those below it."""
    columns = zip(first, *(cells for cells in others if len(cells) == len(first) and cells != first), strict=True)
    return any(map(is_sentence, first)) and any(
        top in below or (below and all(as_number(cell) is not None for cell in (top, *below)))
        for top, *below in columns
        if top.strip()
    )
