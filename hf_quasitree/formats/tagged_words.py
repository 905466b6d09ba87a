"""Tagged words: columns as in CoNLL, and folders with `seq.in` and `seq.out`. Both give `tokens` and `tags`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby, zip_longest
from pathlib import Path

from .rows import Row, Table
from .text_files import TextFile, find_file

_TAG = re.compile(r"O|[BIELUS]-\S+")
_COLUMNS = {"tokens": "tokens", "tags": "tags"}


def column_table(file: TextFile) -> Table | None:
    """A word on each line, and an empty line between sentences. None for a file of any other shape."""
    lines = [_cells(line) for line in file.head.splitlines()[:2000] if line.strip() and not _is_note(line)]
    lines = lines[:-1] if len(lines) > 50 else lines  # It may be cut off.
    width = sorted(map(len, lines))[len(lines) // 2] if lines else 0
    columns = list(zip(*(cells for cells in lines if len(cells) == width), strict=True))
    tagged = [at for at in range(1, width) if sum(map(bool, map(_TAG.fullmatch, columns[at]))) > 0.9 * len(lines)]
    word = int(width > 2 and all(map(str.isdigit, columns[0])))
    if not tagged or sum(" " in cell for cell in columns[word]) > 0.1 * len(lines):
        return None
    tag = max(tagged, key=lambda at: (set(columns[at]) != {"O"}, at if word == 0 else -at))

    def rows() -> Iterator[Row]:
        for is_filled, group in groupby(file.raw_lines(), key=lambda numbered: bool(numbered[1].strip())):
            if is_filled and (sentence := [(number, line) for number, line in group if not _is_note(line)]):
                yield _sentence(file, sentence, word, tag)

    return Table(str(file.path), f"{file.encoding_name}, a word a line", dict(_COLUMNS), rows())


def sequence_table(folder: Path, encoding: str | None) -> Table | None:
    """Line for line, `seq.in` has the words, `seq.out` their tags, and any `label` the intent."""
    paths = {
        name: find_file(folder, file) for name, file in (("tokens", "seq.in"), ("tags", "seq.out"), ("intent", "label"))
    }
    if not (paths["tokens"] and paths["tags"]):
        return None
    files = {name: TextFile.open(path, encoding) for name, path in paths.items() if path}

    def rows() -> Iterator[Row]:
        lines = zip_longest(*((line for _, line in file.lines()) for file in files.values()), fillvalue="")
        for number, (words, tags, *intent) in enumerate(lines, 1):
            cells = dict(zip(files, [words.split(), tags.split(), *intent], strict=True))
            if words.strip() or tags.strip():
                yield Row(f"{paths['tokens']}, line {number}", cells)

    return Table(str(folder), "seq.in and seq.out", {name: name for name in files}, rows())


def _sentence(file: TextFile, lines: list[tuple[int, str]], word: int, tag: int) -> Row:
    rows = [_cells(line) for _, line in lines]
    for (number, line), cells in zip(lines, rows, strict=True):
        has_tag = len(cells) > tag and _TAG.fullmatch(cells[tag])
        if problem := file.problem(line) or ("" if has_tag else f"column {tag + 1} has no tag such as O or B-date"):
            return Row(f"{file.path}, line {number}", {}, problem)
    words, tags = ([cells[at] for cells in rows] for at in (word, tag))
    return Row(f"{file.path}, line {lines[0][0]}", {"tokens": words, "tags": tags})


def _cells(line: str) -> list[str]:
    return (
        [cell.strip() for cell in line.rstrip().split("\t")] if "\t" in line.strip() else re.split(" +", line.strip())
    )


def _is_note(line: str) -> bool:
    """A hashtag is no comment."""
    is_comment = line.startswith("#") and (" = " in line or not any(map(_TAG.fullmatch, _cells(line)[1:])))
    return is_comment or line.startswith("-DOCSTART-")
