"""Cutting the lines of a CSV or TSV file into cells, in whatever dialect it was saved."""

from __future__ import annotations

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from .text_files import Lines, read_lines

Records = Iterator[tuple[int, list[str]]]
SAMPLE = 200
"""The rows that a guess about a table rests on."""


def read_records(path: str | Path, encoding: str) -> Records:
    def records(delimiter: str, quoted: bool) -> Records:
        return _records(read_lines(path, encoding=encoding), delimiter, quoted)

    head = list(islice(read_lines(path, encoding=encoding), SAMPLE))
    delimiter = max("\t,;|", key=lambda candidate: _agreement(head, candidate))
    return records(delimiter, delimiter != "\t" or _uses_quoting(records("\t", True), records("\t", False)))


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
    width = mode(width for width in widths if width > 1)
    return widths.count(width) if width in widths[:5] and 3 * widths.count(width) >= len(widths) else 0


def _uses_quoting(quoted: Records, bare: Records) -> bool:
    """Quotes in a TSV are syntax only if they pair up throughout, and do not merge lines that are whole rows."""
    quoted_widths = Counter(len(cells) for _, cells in quoted)
    if quoted_widths[0]:
        return False
    bare_widths = Counter(len(cells) for _, cells in bare)
    width = mode(bare_widths.elements())
    return (
        quoted_widths[width] >= bare_widths[width]
        or bare_widths.total() - bare_widths[width] > quoted_widths.total() - quoted_widths[width]
    )


def mode(values: Iterable[int]) -> int:
    return next((value for value, _ in Counter(values).most_common(1)), 0)
