"""Labelled examples, and how a table's rows become them."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..formats.tables import Table
from ..models.text_tree import Tree, TreeKind
from .columns import Columns, EmptyTextError
from .labels import find_label

logger = logging.getLogger(__name__)

Text = str | list[str] | Tree
"""Raw text, the words of one sentence, or a ready-made tree."""


class Example(NamedTuple):
    place: str
    texts: tuple[Text, ...]
    label: float
    phrases: Sequence[tuple[int, int, int]] = ()
    """The start, end and class of each labelled run of words."""


class Outline(NamedTuple):
    """What the defaults for a user's own data depend on."""

    pairs: bool
    rows: int
    class_sizes: Sequence[int]
    """Empty where the label is a score."""
    tree: TreeKind | None
    """The kind of its own trees."""
    language: str


@dataclass(frozen=True)
class Corpus:
    """A task's data. Its splits are read lazily, and once."""

    name: str
    label_names: Sequence[str]
    """Empty where the label is a score."""
    pairs: bool
    splits: Mapping[str, Iterable[Example]]
    has_trees: bool = False
    outline: Outline | None = None


@dataclass
class BadRows:
    """Stops at a bad row or, if told to skip them, reports each one."""

    skip: bool = False
    count: int = field(default=0, init=False)

    def report(self, place: str, problem: str) -> None:
        if not self.skip:
            raise ValueError(f"{place}: {problem}. Fix the row, or pass --skip_bad_rows.")
        self.count += 1
        logger.warning(f"{place}: {problem}. Row skipped.")


def table_examples(
    table: Table,
    label_names: Sequence[str],
    *,
    pairs: bool,
    columns: Columns,
    bad_rows: BadRows,
    skip_empty: bool = False,
) -> Iterator[Example]:
    """`skip_empty` skips rows with an empty text, with a warning, whatever `bad_rows` says."""
    text_columns = columns.find_texts(table, pairs)
    label_column = columns.find_labels(table, not label_names, text_columns)
    for row in table.rows:
        try:
            texts = text_columns.read(row)
            label = find_label(row.cells.get(label_column), tuple(label_names))
        except ValueError as error:
            forgiven = skip_empty and isinstance(error, EmptyTextError)
            (BadRows(skip=True) if forgiven else bad_rows).report(row.place, str(error))
        else:
            yield Example(row.place, texts, label)


def as_string(text: Text) -> str:
    return text if isinstance(text, str) else " ".join(text if isinstance(text, list) else text.words)
