"""Examples to predict or to score that are no training data: arguments, standard input, and a labelled file."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from pathlib import Path

from ..data.arguments import ReadingArguments
from ..data.corpora.sst import CLASSES, LABELS, as_binary
from ..data.examples import BadRows, Example
from ..data.labels import with_values
from ..data.reading import Reader, open_table
from ..formats.plain_texts import table_of_lines
from ..formats.rows import Table
from ..formats.text_files import TextFile, check_encoding, numbered_lines
from ..models.task import Task
from ..models.text_tree import Tree


def argument_examples(texts: Sequence[str], pairs: bool) -> list[Example]:
    if pairs and len(texts) % 2:
        raise ValueError(f"This model compares two texts, and {len(texts)} were given. Give them two by two.")
    return [Example(f"text {at + 1}", tuple(texts[at : at + 1 + pairs])) for at in range(0, len(texts), 1 + pairs)]


def standard_input(encoding: str | None, pairs: bool) -> Table:
    """Its lines. What a pipe holds cannot be looked at beforehand, so it is UTF-8 unless `encoding` says otherwise."""
    file = TextFile(Path("standard input"), check_encoding(encoding or "utf-8"))
    if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding=file.encoding, errors="surrogateescape")
    return table_of_lines(file, numbered_lines(sys.stdin, str(file.path)), pairs)


def labelled_examples(
    path: Path, task: Task, pairs: bool, arguments: ReadingArguments, bad_rows: BadRows
) -> list[Example]:
    """A file's examples, each with its label's value in a model's task."""
    reader = Reader(open_table(path, arguments, pairs), arguments, pairs, task)
    examples = [example._replace(cells=None) for example in bad_rows.without(reader)]
    first = examples[0].texts[0] if examples else None
    if task.labels == LABELS["binary"] and isinstance(first, Tree) and first.labels[0] in CLASSES["fine"]:
        examples = list(as_binary(examples))  # SST's own files.
    return with_values(examples, task, reader.label_column, bad_rows)
