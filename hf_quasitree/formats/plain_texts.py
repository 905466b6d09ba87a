"""Texts that are in no table: one a line, fastText's labelled lines, and a folder with a folder for each class."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from .rows import Row, Table
from .text_files import Lines, TextFile

logger = logging.getLogger(__name__)

_FASTTEXT_LABEL = re.compile(r"(?<![^\s,;|])__label__(\S+?)(?:[,;|](?=__label__)|(?:\s*,)?(?:\s+|$))")
_LABELLED = {"text": "text", "label": "label"}


def table_of_lines(file: TextFile, lines: Lines, pairs: bool) -> Table:
    """A text a line, or two with a tab between. Blank lines at the very end are no rows. Nothing is read ahead."""
    names = ["text", "text_pair"][: 1 + pairs]

    def rows() -> Iterator[Row]:
        given = 0
        for number, line in lines:
            if not line.strip():
                continue
            for blank in range(given + 1, number):
                yield Row(f"{file.path}, line {blank}", {}, "the line is blank. Remove it.")
            given, problem = number, file.problem(line)
            texts = [text.strip() for text in line.split("\t")] if pairs else [line.rstrip()]
            if len(texts) != len(names):
                problem = f"this model compares two texts, and the line has {len(texts)}. Put one tab between them."
                texts = line.strip().split("\t", 1)
            yield Row(f"{file.path}, line {number}", dict(zip(names, texts, strict=False)), problem)

    form = f"{file.encoding_name}, a {'pair' if pairs else 'text'} a line"
    return Table(str(file.path), form, {name: name for name in names}, rows(), is_fixed=True)


def holds_fasttext(file: TextFile) -> bool:
    return bool(_FASTTEXT_LABEL.search(file.head.lstrip().partition("\n")[0]))


def fasttext_table(file: TextFile) -> Table:
    def row(number: int, line: str) -> Row:
        cells = {"text": _FASTTEXT_LABEL.sub("", line).strip(), "label": _FASTTEXT_LABEL.findall(line)}
        return Row(f"{file.path}, line {number}", cells, file.problem(line))

    rows = (row(number, line) for number, line in file.raw_lines() if line.strip())
    return Table(str(file.path), f"{file.encoding_name}, fastText lines", _LABELLED, rows, is_fixed=True)


def folder_table(folder: Path, encoding: str | None) -> Table:
    """A text a file. Its label is the name of the folder, just inside `folder`, that it lies in."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = sorted(path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts))
    texts = [path for path in files if path.suffix.lower() in ("", ".txt", ".text", ".md", ".eml")]
    texts = [path for path in texts if len(path.parts) > 1] or texts  # Beside the classes lie notes and licences.
    if not texts:
        raise FileNotFoundError(f"{folder} holds no .txt files. Name a file, or a folder with a folder for each class.")
    if others := sorted(set(files) - set(texts)):
        logger.warning(f"{folder}: leaving out {len(others):,} file(s) that are no class's texts, such as {others[0]}.")

    def row(path: Path) -> Row:
        file = TextFile.open(folder / path, encoding)
        text = "".join(line for _, line in file.raw_lines()).strip()
        cells = {"file": path.as_posix(), "text": text, "label": path.parts[0] if len(path.parts) > 1 else None}
        return Row(str(file.path), cells, file.problem(text))

    return Table(str(folder), "a text a file", {"file": "file", **_LABELLED}, map(row, texts), is_fixed=True)
