"""Tables as people save them: CSV and TSV in their dialects, JSON Lines and Parquet."""

from __future__ import annotations

import csv
import json
import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from .text_files import EncodingError, Lines, read_lines, refuse_pipe

logger = logging.getLogger(__name__)

Records = Iterator[tuple[int, list[str]]]
BIMPM_COLUMNS = ["is_duplicate", "question1", "question2", "id"]
_SAMPLE = 200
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


def column_key(name: str) -> str:
    """Headers match whatever their letter case and spacing."""
    return "_".join(name.lower().split())


def read_table(path: str | Path) -> Table:
    """Stream a table's rows. Delimited cells stay strings, so a text that reads "NA" or "null" stays a text."""
    refuse_pipe(path)
    with Path(path).open("rb") as file:
        if file.read(4) == b"PAR1":
            return table_of_records(str(path), _parquet_records(path))
    encoding = detect_encoding(path)
    first = next((line for _, line in read_lines(path, encoding=encoding) if line.strip()), "")
    if first.lstrip().startswith("{"):
        return _table(str(path), _json_rows(path, read_lines(path, encoding=encoding)))
    return _delimited_table(Path(path), encoding)


def table_of_records(source: str, records: Iterable[dict[str, Any]]) -> Table:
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


def _keyed(record: dict[str, Any]) -> dict[str, Any]:
    return {column_key(name): value for name, value in record.items()}


def _table(source: str, rows: Iterator[Row]) -> Table:
    sample = list(islice(rows, _SAMPLE))
    return Table(source, list(dict.fromkeys(name for row in sample for name in row.cells)), chain(sample, rows))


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


def _delimited_table(path: Path, encoding: str) -> Table:
    def records(delimiter: str, quoted: bool) -> Records:
        return _records(read_lines(path, encoding=encoding), delimiter, quoted)

    head = list(islice(read_lines(path, encoding=encoding), _SAMPLE))
    delimiter = max("\t,;|", key=lambda candidate: _agreement(head, candidate))
    quoted = delimiter != "\t" or _uses_quoting(records("\t", True), records("\t", False))
    rows = records(delimiter, quoted)
    sample = list(islice(rows, _SAMPLE))
    if not sample:
        raise ValueError(f"{path} is empty. Give a table with a header row.")
    if not sample[0][1]:
        raise ValueError(f"{path}, line {sample[0][0]}: {_BAD_QUOTES}. Fix the header.")
    if all(len(cells) == 4 and cells[0].strip() in ("0", "1") for _, cells in sample[:3]):
        columns = BIMPM_COLUMNS  # The one layout known to come with no header.
    else:
        filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in sample]
        titles = next(at for at, count in enumerate(filled) if count >= min(2, _mode(filter(None, filled))))
        if titles:
            logger.warning(f"{path}: taking line {sample[titles][0]} as the header, and what is above it as a title.")
        columns, sample = list(map(column_key, sample[titles][1])), sample[titles + 1 :]
        if repeated := [name for name, count in Counter(columns).items() if name and count > 1]:
            raise ValueError(
                f"{path}: the header names {repeated[0]!r} twice. Give the table one header row of distinct names."
            )
    width = max(at for at, name in enumerate(columns, 1) if name)

    def row(number: int, cells: list[str]) -> Row:
        fits = len(cells) >= width and not "".join(cells[width:]).strip()
        problem = None if fits else f"there are {len(cells)} cells, and the header has {width}"
        return Row(f"{path}, line {number}", dict(zip(columns, cells, strict=False)), problem if cells else _BAD_QUOTES)

    return Table(str(path), [name for name in columns if name], (row(*record) for record in chain(sample, rows)))


def _records(lines: Lines, delimiter: str, quoted: bool) -> Records:
    """The rows that are not empty, each with its first line's number. One whose quotes do not pair up has no cells."""
    taken: list[tuple[int, str]] = []
    put_back: deque[tuple[int, str]] = deque()

    def next_line() -> str | None:
        if (numbered := put_back.popleft() if put_back else next(lines, None)) is None:
            return None
        taken.append(numbered)
        return f"{numbered[1]}\n"

    while True:
        source = iter(next_line, None)
        reader = csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
        try:
            for cells in reader if quoted else (line[:-1].split(delimiter) for line in source):
                number, taken[:] = taken[0][0], []
                if any(map(str.strip, cells)) and not (number == 1 and cells[0].lower().startswith("sep=")):
                    yield number, cells
            return
        except csv.Error:  # The open quote may have swallowed good rows, so read on from the next line.
            yield taken[0][0], []
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()


def _agreement(lines: list[tuple[int, str]], delimiter: str) -> int:
    """How many rows this delimiter cuts into the usual number of cells, if a header could be one of them."""
    widths = [len(cells) for _, cells in _records(iter(lines), delimiter, quoted=delimiter != "\t") if cells]
    width = _mode(width for width in widths if width > 1)
    return widths.count(width) if width in widths[:5] and 3 * widths.count(width) >= len(widths) else 0


def _uses_quoting(quoted: Records, bare: Records) -> bool:
    """Quotes in a TSV are syntax only if they pair up throughout, and do not merge lines that are whole rows."""
    quoted_widths = Counter(len(cells) for _, cells in quoted)
    if quoted_widths[0]:
        return False
    bare_widths = Counter(len(cells) for _, cells in bare)
    width = _mode(bare_widths.elements())
    return (
        quoted_widths[width] >= bare_widths[width]
        or bare_widths.total() - bare_widths[width] > quoted_widths.total() - quoted_widths[width]
    )


def _mode(values: Iterable[int]) -> int:
    return next((value for value, _ in Counter(values).most_common(1)), 0)
