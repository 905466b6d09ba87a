"""Examples to predict that are in no file: arguments, and standard input."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from pathlib import Path

from ..data.examples import Example
from ..formats.plain_texts import table_of_lines
from ..formats.rows import Table
from ..formats.text_files import TextFile, check_encoding, numbered_lines


def argument_examples(texts: Sequence[str], pairs: bool) -> list[Example]:
    if pairs and len(texts) % 2:
        raise ValueError(f"This model compares two texts, and {len(texts)} were given. Give them two by two.")
    size = 2 if pairs else 1
    return [Example(f"text {at + 1}", tuple(texts[at : at + size])) for at in range(0, len(texts), size)]


def standard_input(encoding: str | None, pairs: bool) -> Table:
    """The lines of standard input. A pipe cannot be looked into beforehand, so `encoding` defaults to UTF-8."""
    file = TextFile(Path("standard input"), check_encoding(encoding or "utf-8"))
    if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding=file.encoding, errors="surrogateescape")
    return table_of_lines(file, numbered_lines(sys.stdin), pairs)
