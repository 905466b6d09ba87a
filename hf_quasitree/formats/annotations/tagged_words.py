"""Tagged words: columns as in CoNLL, and folders with `seq.in`, `seq.out` and `label`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from statistics import median_low
from typing import Any

from ..rows import Row, Table, column_key
from ..text_files import TextFile, find_file

COLUMN_SUFFIXES = (".conll", ".iob2", ".iob", ".bio")
WORD_NAMES = ("word", "words", "token", "tokens", "form")
TAG = re.compile(r"O|[BIELUS]-\S.*")
_SEQUENCE_FILES = {"text": "seq.in", "tags": "seq.out", "intent": "label"}


def are_tags(cells: Sequence[Any]) -> bool:
    """Whether nearly all cells are tags such as O and B-date. Names such as E-mail and U-turn alone are no tags."""
    tags = [cell.strip() for cell in cells if isinstance(cell, str) and TAG.fullmatch(cell.strip())]
    prefixes = {tag[0] for tag in tags}
    return len(tags) > 0.9 * len(cells) and ("O" in prefixes or {"B", "I"} <= prefixes)


def are_words(cells: Sequence[Any]) -> bool:
    """Whether nearly all cells are single words."""
    return sum(" " in str(cell).strip() for cell in cells) <= 0.1 * len(cells)


def holds_tagged_columns(file: TextFile) -> bool:
    """Whether the file's lines have a word and a tag, with tabs or spaces between them, and no header above them."""
    lines = _first_lines(file)
    rows = list(map(_cells, lines))
    if not rows or ("\t" in lines[0] and _is_header(rows[0])):
        return False
    width = median_low(map(len, rows))
    columns = list(zip(*(cells for cells in rows if len(cells) == width), strict=True))
    has_commas = all(re.search("[,;]", line) and "\t" not in line for line in lines)
    has_ragged_rows = len(columns[0]) <= 0.9 * len(rows)
    if has_commas or has_ragged_rows or not are_words(columns[0]):
        return False
    sentences = re.split(r"\n\s*\n", file.head.strip())
    has_bare_tags = len(sentences) > 1 and any(2 * column.count("O") > len(column) for column in columns[1:])
    return has_bare_tags or any(map(are_tags, columns[1:]))


def column_table(file: TextFile) -> Table:
    """A row for each line that has a word. The columns have no names, so they are `column1`, `column2` and so on."""
    width = median_low([len(_cells(line)) for line in _first_lines(file)] or [1])
    keys = [f"column{number}" for number in range(1, width + 1)]

    def rows() -> Iterator[Row]:
        for number, line in file.raw_lines():
            cells = _cells(line)
            is_header = number == 1 and _is_header(cells)
            if line.strip() and not _is_note(line) and not is_header:
                yield Row(f"{file.path}, line {number}", dict(zip(keys, cells, strict=False)), file.problem(line))

    form = f"{file.encoding_name}, a word a line"
    return Table(str(file.path), form, {key: key for key in keys}, rows(), has_header=False)


def sequence_table(folder: Path, encoding: str | None) -> Table | None:
    """The table of a folder with a `seq.in` file, or else None.

    Line for line, `seq.in` has the words, any `seq.out` their tags, and any `label` the intent.
    """
    paths = {key: path for key, name in _SEQUENCE_FILES.items() if (path := find_file(folder, name))}
    if "text" not in paths:
        return None
    files = [TextFile.open(path, encoding) for path in paths.values()]

    def rows() -> Iterator[Row]:
        columns = [(line for _, line in file.lines()) for file in files]
        for number, lines in enumerate(zip_longest(*columns, fillvalue=""), 1):
            if "".join(lines).strip():
                cells: dict[str, Any] = dict(zip(paths, lines, strict=True))
                if "tags" in cells:
                    cells |= {"tokens": cells["text"].split(), "tags": cells["tags"].split()}
                yield Row(f"{paths['text']}, line {number}", cells)

    keys = [*paths, "tokens"] if "tags" in paths else paths
    form = ", ".join(_SEQUENCE_FILES[key] for key in paths)
    return Table(str(folder), form, {key: key for key in keys}, rows())


def _first_lines(file: TextFile) -> list[str]:
    lines = [line for line in file.head.splitlines()[:2000] if line.strip() and not _is_note(line)]
    return lines[:-1] if len(lines) > 50 else lines  # The last line may be cut off.


def _cells(line: str) -> list[str]:
    if "\t" in line.strip():
        return [cell.strip() for cell in line.rstrip().split("\t")]
    return re.split(" +", line.strip())


def _is_header(cells: list[str]) -> bool:
    names_words = any(column_key(cell) in (*WORD_NAMES, "text") for cell in cells)
    return names_words and not any(map(TAG.fullmatch, cells))


def _is_note(line: str) -> bool:
    """Whether the line is a comment or the start of a document. A hashtag with its tag is neither."""
    if not line.startswith("#"):
        return line.startswith("-DOCSTART-")
    return " = " in line or not any(map(TAG.fullmatch, _cells(line)[1:]))
