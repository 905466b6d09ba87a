"""Cutting the lines of a CSV or TSV file into cells, in whatever dialect it was saved."""

from __future__ import annotations

import csv
import io
import logging
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from itertools import islice
from statistics import mode
from typing import Any

from .rows import SAMPLE, as_number, column_key
from .text_files import LONGEST_LINE, Lines, TextFile

logger = logging.getLogger(__name__)

Cells = Iterator[tuple[int, list[str], str]]
"""For each row, the number of its first line, its cells, and any problem."""
ONE_COLUMN = "\x1f"
DELIMITERS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", ONE_COLUMN: "one column"}
_SEP_LINE = re.compile(r'"?sep=(.)"?\s*[\r\n]', re.IGNORECASE)  # Excel's own way to name the delimiter.
_BAD_QUOTES = 'the quotes do not pair up (a quote inside a cell is written "")'


def find_delimiter(file: TextFile, known: Collection[str]) -> str:
    """CleverCSV's choice. Left to choose the quotes too, it cuts at tabs inside quoted cells."""
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    if named := _SEP_LINE.match(file.head):
        return named[1]
    head = file.head.replace("\0", "")
    dialects = [SimpleDialect(mark, '"', "") for mark in DELIMITERS if mark in head or mark == ONE_COLUMN]
    scores = ConsistencyDetector().compute_consistency_scores(head[: csv.field_size_limit()], dialects)
    delimiter = str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)
    return ONE_COLUMN if _is_punctuation(delimiter, head, known) else delimiter


def read_cells(file: TextFile, delimiter: str) -> Cells:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    quoted = delimiter not in ("\t", ONE_COLUMN) or _uses_quoting(file, delimiter)
    spaced = delimiter != "\t" and _has_spaces_before_quotes(file, delimiter)
    lines = islice(file.raw_lines(), bool(_SEP_LINE.match(file.head)), None)
    has_warned = False
    for number, cells, text in _cut(lines, delimiter, quoted, spaced):
        if cells and not has_warned and _looks_like_rows(text, delimiter, len(cells)):
            has_warned = len(cells) == 1  # In a lone column, any text of several lines looks like that.
            logger.warning(
                f"{file.path}, line {number}: a quoted cell holds what look like {len(text.splitlines())} rows. "
                "If they are rows, remove the stray quotes at its start and end."
            )
        problem = file.problem(text) or (_BAD_QUOTES if cells is None else "")
        yield number, text.rstrip("\r\n").split(delimiter) if cells is None else cells, problem


def _cut(
    lines: Lines, delimiter: str, quoted: bool, spaced: bool = False
) -> Iterator[tuple[int, list[str] | None, str]]:
    """Each row's first line's number, its cells, and its text. If its quotes do not pair up, its cells are None."""
    taken: list[tuple[int, str]] = []
    put_back: deque[tuple[int, str]] = deque()

    def next_line() -> str | None:
        if (numbered := put_back.popleft() if put_back else next(lines, None)) is None:
            return None
        taken.append(numbered)
        return numbered[1]

    dialect: dict[str, Any] = {"delimiter": delimiter, "quoting": csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE}
    while True:
        try:
            for cells in csv.reader(iter(next_line, None), strict=True, skipinitialspace=spaced, **dialect):
                yield taken[0][0], cells, "".join([line for _, line in taken])
                taken.clear()
            return
        except csv.Error:  # The open quote may have swallowed good rows, so read on from the next line.
            yield taken[0][0], None, taken[0][1]
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()


def _is_punctuation(delimiter: str, head: str, known: Collection[str]) -> bool:
    """Whether the file is one column of texts, in some of which this mark occurs."""
    lines = enumerate(io.StringIO(head, newline=""))
    rows = [cells for _, cells, _ in islice(_cut(lines, delimiter, delimiter != "\t"), SAMPLE) if cells]
    if delimiter == ONE_COLUMN or not rows:
        return False
    if any(len(cells) > 1 and set(map(column_key, cells)) & set(known) for cells in rows[:5]):
        return False
    if len(rows[0]) == 1 and column_key(rows[0][0]) in known and "".join(head.splitlines()[1:2]):
        return True  # With a blank line below it, that would be a title.
    wide = [cells for cells in rows if len(cells) > 1]
    if 2 * len(wide) < len(rows):
        return True
    has_labels = any(
        all(as_number(cell) is not None or len(cell.split()) == 1 for cell in column[1:]) and len(column) > 2
        for column in zip(*wide, strict=False)
    )
    is_prose = 10 * sum(cells[1].startswith(" ") for cells in wide) > 9 * len(wide)
    return delimiter != "\t" and is_prose and not has_labels


def _has_spaces_before_quotes(file: TextFile, delimiter: str) -> bool:
    """Whether rows are typed as `1, "Good, yes"`. Only then are the spaces after a delimiter no part of the cell."""
    mark = re.escape(delimiter)
    spaced_quote = re.compile(rf'{mark} +"[^"{mark}\r\n]')
    if spaced_quote.search(file.head):
        return True
    has_spaced_header = re.match(rf'[^"\n]*{mark} ', file.head)
    return bool(has_spaced_header) and any(spaced_quote.search(line) for _, line in file.raw_lines())


def _uses_quoting(file: TextFile, delimiter: str) -> bool:
    """Many TSV files have no quoting. Quotes are syntax only if they pair up throughout, and merge no whole rows."""
    if not any('"' in line for _, line in file.raw_lines()):
        return False
    quoted, bare = (
        Counter(len(cells or ()) for _, cells, _ in _cut(file.raw_lines(), delimiter, way) if cells != [])
        for way in (True, False)
    )
    if quoted[0]:
        return False
    width = mode(quoted.elements())
    merges_rows = bare.total() > quoted.total() and bare.total() - bare[width] <= quoted.total() - quoted[width]
    return width == 1 or not merges_rows


def _looks_like_rows(text: str, delimiter: str, width: int) -> bool:
    """Whether every line of a row could be a row itself. A comma with a space after it is punctuation."""
    lines = text.split("\n")[:-1] if text.endswith("\n") else text.split("\n")
    counts = (line.count(delimiter) - line.count(f"{delimiter} ") for line in lines if line.strip())
    return len(lines) > 1 and min(counts) >= width - 1
