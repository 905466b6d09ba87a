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

from .rows import SAMPLE, as_number, column_key
from .text_files import LONGEST_LINE, Lines, TextFile

logger = logging.getLogger(__name__)

Cells = Iterator[tuple[int, list[str], str]]
"""For each row, the number of its first line, its cells, and any problem."""
ONE_COLUMN = "\x1f"
"""The delimiter of a file with a single column: a character that texts do not contain."""
DELIMITERS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", ONE_COLUMN: "one column"}
_SEP_LINE = re.compile(r'"?sep=(.)"?\s*[\r\n]', re.IGNORECASE)  # Excel names the delimiter in such a first line.
_BAD_QUOTES = 'the quotes do not pair up (a quote inside a cell is written "")'


def find_delimiter(file: TextFile, known: Collection[str]) -> str:
    """The delimiter that a `sep=` line names, or else the one that CleverCSV scores best.

    CleverCSV is told the quote character. Left to choose that too, it cuts at tabs inside quoted cells.
    """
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
    lines = file.raw_lines()
    if _SEP_LINE.match(file.head):
        lines = islice(lines, 1, None)
    warns = True
    for number, cells, text in _cut(lines, delimiter, quoted, spaced):
        if cells is None:
            yield number, text.rstrip("\r\n").split(delimiter), file.problem(text) or _BAD_QUOTES
            continue
        if cells and warns and _looks_like_rows(text, delimiter, len(cells)):
            # In a lone column, any text of several lines looks like rows, so one warning is enough there.
            warns = len(cells) > 1
            logger.warning(
                f"{file.path}, line {number}: a quoted cell holds what look like {len(text.splitlines())} rows. "
                "If they are rows, remove the stray quotes at its start and end."
            )
        yield number, cells, file.problem(text)


def _cut(
    lines: Lines, delimiter: str, quoted: bool, spaced: bool = False
) -> Iterator[tuple[int, list[str] | None, str]]:
    """Each row's first line's number, its cells, and its text. If its quotes do not pair up, its cells are None."""
    taken: list[tuple[int, str]] = []
    put_back: deque[tuple[int, str]] = deque()

    def next_line() -> str | None:
        numbered = put_back.popleft() if put_back else next(lines, None)
        if numbered is None:
            return None
        taken.append(numbered)
        return numbered[1]

    while True:
        reader = csv.reader(
            iter(next_line, None),
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=spaced,
            strict=True,
        )
        try:
            for cells in reader:
                yield taken[0][0], cells, "".join([line for _, line in taken])
                taken.clear()
            return
        except csv.Error:  # The open quote may have swallowed good rows, so read on from the next line.
            yield taken[0][0], None, taken[0][1]
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()


def _is_punctuation(delimiter: str, head: str, known: Collection[str]) -> bool:
    """Whether the file is one column of texts, in some of which the supposed delimiter occurs."""
    lines = enumerate(io.StringIO(head, newline=""))
    rows = [cells for _, cells, _ in islice(_cut(lines, delimiter, quoted=delimiter != "\t"), SAMPLE) if cells]
    if delimiter == ONE_COLUMN or not rows:
        return False
    has_wide_header = any(len(cells) > 1 and set(map(column_key, cells)) & set(known) for cells in rows[:5])
    if has_wide_header:
        return False
    starts_with_one_name = len(rows[0]) == 1 and column_key(rows[0][0]) in known
    has_second_line = any(head.splitlines()[1:2])
    if starts_with_one_name and has_second_line:  # Above a blank line, the name would be a title and no header.
        return True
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
    """Whether quotes are syntax, as in many TSV files they are not. They must pair up, and merge no whole rows."""
    if not any('"' in line for _, line in file.raw_lines()):
        return False
    quoted = _count_widths(file, delimiter, quoted=True)
    bare = _count_widths(file, delimiter, quoted=False)
    has_unpaired_quotes = quoted[0] > 0
    if has_unpaired_quotes:
        return False
    width = mode(quoted.elements())
    quoted_misfits = quoted.total() - quoted[width]
    bare_misfits = bare.total() - bare[width]
    merges_rows = bare.total() > quoted.total() and bare_misfits <= quoted_misfits
    return width == 1 or not merges_rows


def _count_widths(file: TextFile, delimiter: str, *, quoted: bool) -> Counter[int]:
    """How many rows have each number of cells. A row whose quotes do not pair up has 0, and a blank line is no row."""
    return Counter(len(cells or ()) for _, cells, _ in _cut(file.raw_lines(), delimiter, quoted) if cells != [])


def _looks_like_rows(text: str, delimiter: str, width: int) -> bool:
    """Whether every line of a row could be a row itself. A comma with a space after it is punctuation.

    In a lone column any line could, so there a blank line shows that the text is a message with paragraphs.
    """
    lines = text.removesuffix("\n").split("\n")
    if width == 1 and not all(map(str.strip, lines)):
        return False
    counts = (line.count(delimiter) - line.count(f"{delimiter} ") for line in lines if line.strip())
    return len(lines) > 1 and min(counts) >= width - 1
