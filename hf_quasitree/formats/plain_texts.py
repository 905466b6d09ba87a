"""Texts that are in no table: one a line, fastText's labelled lines, and a folder with a folder for each class."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from .mail_files import MAIL_COLUMNS, MAIL_SUFFIXES, is_mail, mail_rows
from .rows import SAMPLE, Row, Table
from .text_files import Lines, TextFile

logger = logging.getLogger(__name__)

_FASTTEXT_LABELS = re.compile(r"(?<![^\s,;|])(__label__\S+?)(?:\s*,)?(?:\s+|$)")
"""A run of labels with no space in it, and what separates it from the text."""
_LEADING_LABELS = re.compile(r"\s*__label__[^\s,;|]+([,;|]__label__[^\s,;|]+)*,?(\s|$)")
_LABELLED = {"text": "text", "label": "label"}


def table_of_lines(file: TextFile, lines: Lines, pairs: bool) -> Table:
    """A table with a text for each line, or a pair with a tab between.

    Blank lines at the very end are no rows. Nothing is read ahead.
    """
    names = ["text", "text_pair"] if pairs else ["text"]

    def rows() -> Iterator[Row]:
        last_filled = 0
        for number, line in lines:
            if not line.strip():
                continue
            for blank in range(last_filled + 1, number):
                yield Row(f"{file.path}, line {blank}", {}, "the line is blank. Remove it.")
            last_filled = number
            problem = file.problem(line)
            texts = [text.strip() for text in line.split("\t")] if pairs else [line.rstrip()]
            if len(texts) != len(names):
                problem = f"this model compares two texts, and the line has {len(texts)}. Put one tab between them."
                texts = line.strip().split("\t", 1)
            yield Row(f"{file.path}, line {number}", dict(zip(names, texts, strict=False)), problem)

    form = f"{file.encoding_name}, a {'pair' if pairs else 'text'} a line"
    return Table(str(file.path), form, {name: name for name in names}, rows(), is_fixed=True)


def holds_fasttext(file: TextFile) -> bool:
    """Whether most of the file's first lines have a label."""
    lines = _first_lines(file)
    return 2 * sum(bool(_FASTTEXT_LABELS.search(line)) for line in lines) > len(lines)


def leading_labels(file: TextFile) -> list[bool]:
    """For each of the file's first lines, whether it starts with labels and then a space. The list is never empty."""
    return [bool(_LEADING_LABELS.match(line)) for line in _first_lines(file)] or [False]


def _first_lines(file: TextFile) -> list[str]:
    whole_lines = file.head.rpartition("\n")[0] or file.head
    return [line for line in whole_lines.splitlines()[:SAMPLE] if line.strip()]


def fasttext_labels(text: str) -> list[str]:
    """The labels in a line. They may follow each other with a space, a mark or nothing between them."""
    names = (name for run in _FASTTEXT_LABELS.findall(text) for name in re.split("[,;|]?__label__", run))
    return list(filter(None, names))


def fasttext_table(file: TextFile) -> Table:
    def row(number: int, line: str) -> Row:
        cells = {"text": _FASTTEXT_LABELS.sub("", line).strip(), "label": fasttext_labels(line)}
        return Row(f"{file.path}, line {number}", cells, file.problem(line))

    rows = (row(number, line) for number, line in file.raw_lines() if line.strip())
    return Table(str(file.path), f"{file.encoding_name}, fastText lines", _LABELLED, rows, is_fixed=True)


def visible_files(folder: Path, hidden: tuple[str, ...] = (".", "__MACOSX")) -> list[Path]:
    """The folder's files at any depth, in order, each by its path inside the folder.

    Files and folders whose names start with one of `hidden` are left out.
    Linked folders are read too, and a folder that several paths lead to is entered once.
    """
    files: list[Path] = []
    entered: set[Path] = set()
    for name, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        parent = Path(name)
        if parent.resolve() in entered:
            folders.clear()
            continue
        entered.add(parent.resolve())
        visible = (inner for inner in folders if not inner.startswith(hidden))
        folders[:] = sorted(visible, key=lambda inner: ((parent / inner).is_symlink(), inner))
        files += [(parent / file).relative_to(folder) for file in names if not file.startswith(hidden)]
    return sorted(files)


def _raise(error: OSError) -> None:
    raise error


def folder_table(folder: Path, encoding: str | None) -> Table:
    """A table with a row for each text file and for each mail.

    Its label is the name of the folder, just inside `folder`, that it lies in, or else the name of its mailbox.
    """
    files = visible_files(folder)
    texts = [path for path in files if path.suffix.lower() in ("", ".txt", ".text", ".md", *MAIL_SUFFIXES)]
    texts = [path for path in texts if path.name != "table_of_contents"]  # Apple Mail's, beside a mailbox.
    if labelled := list(filter(_label_of, texts)):  # The files beside the classes' folders are notes and licences.
        texts = labelled
    if not texts:
        raise FileNotFoundError(f"{folder} holds no .txt files. Name a file, or a folder with a folder for each class.")
    if others := sorted(set(files) - set(texts)):
        logger.warning(f"{folder}: leaving out {len(others):,} file(s) that are no class's texts, such as {others[0]}.")

    def rows_of(path: Path) -> Iterator[Row]:
        rows = mail_rows(folder / path, encoding) if is_mail(path) else [_whole_file(folder / path, encoding)]
        for row in rows:
            yield row._replace(cells={"file": path.as_posix(), **row.cells, "label": _label_of(path)})

    names = ["file", *(MAIL_COLUMNS if any(map(is_mail, texts)) else ["text"]), "label"]
    rows = chain.from_iterable(map(rows_of, texts))
    return Table(str(folder), "a text a file", {name: name for name in names}, rows, is_fixed=True)


def _label_of(path: Path) -> str | None:
    """From a file's path inside the folder."""
    top = path.parts[0]
    if top.lower().endswith(".mbox"):
        return top[: -len(".mbox")]
    return top if len(path.parts) > 1 else None


def _whole_file(path: Path, encoding: str | None) -> Row:
    file = TextFile.open(path, encoding)
    text = "".join(line for _, line in file.raw_lines()).strip()
    return Row(str(file.path), {"text": text}, file.problem(text))
