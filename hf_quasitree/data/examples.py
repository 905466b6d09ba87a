"""Labelled examples, and how a table's rows become them."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from ..models.tree import Tree
from ..models.words import split_sentences
from .tables import Row, Table, column_key

logger = logging.getLogger(__name__)

Text = str | list[str] | Tree
"""Raw text, the words of one sentence, or a ready-made tree."""

_TEXT_COLUMNS = ("text", "sentence", "review", "question")
_PAIR_COLUMNS = (
    *(("text", "text_pair"), ("question1", "question2"), ("sentence1", "sentence2"), ("sentence_a", "sentence_b")),
    *(("text1", "text2"), ("premise", "hypothesis")),
)
_CLASS_COLUMNS = ("label", "is_duplicate", "entailment_judgment", "sentiment", "class")
_SCORE_COLUMNS = ("score", "relatedness_score", "label")


class Example(NamedTuple):
    place: str
    texts: tuple[Text, ...]
    label: float
    phrases: Sequence[tuple[int, int, int]] = ()
    """The start, end and class of each labelled run of words."""


@dataclass(frozen=True)
class Corpus:
    """A task's data. Its splits are read lazily, and once."""

    name: str
    label_names: Sequence[str]
    """Empty where the label is a score."""
    pairs: bool
    splits: Mapping[str, Iterable[Example]]
    has_trees: bool = False


@dataclass(frozen=True)
class Columns:
    """The columns that a user named. Those left out are found by their usual names."""

    text: str | None = None
    text_pair: str | None = None
    label: str | None = None

    def find_texts(self, table: Table, pairs: bool) -> list[str]:
        if not pairs:
            return [_find(table, self.text, _TEXT_COLUMNS, "--text_column")]
        usual = next((pair for pair in _PAIR_COLUMNS if set(pair) <= set(table.columns)), ("text", "text_pair"))
        return [
            _find(table, self.text, usual[:1], "--text_column"),
            _find(table, self.text_pair, usual[1:], "--text_pair_column"),
        ]

    def find_labels(self, table: Table, is_score: bool) -> str:
        return _find(table, self.label, _SCORE_COLUMNS if is_score else _CLASS_COLUMNS, "--label_column")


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
    text_columns, label_column = columns.find_texts(table, pairs), columns.find_labels(table, not label_names)
    for row in table.rows:
        try:
            texts = row_texts(row, text_columns)
            label = find_label(row.cells.get(label_column), tuple(label_names))
        except ValueError as error:
            forgiven = skip_empty and isinstance(error, EmptyTextError)
            (BadRows(skip=True) if forgiven else bad_rows).report(row.place, str(error))
        else:
            yield Example(row.place, texts, label)


def find_label(cell: Any, label_names: tuple[str, ...]) -> float:
    """The class with this name or number or, with no `label_names`, the score."""
    value = "" if cell is None else str(cell).strip()
    label = _classes(label_names).get(column_key(value).removesuffix(".0")) if label_names else _score(value)
    if label is None:
        raise ValueError(
            f'label "{value}" is not ' + (f"one of {', '.join(label_names)}" if label_names else "a number")
        )
    return label


@cache
def _classes(label_names: tuple[str, ...]) -> dict[str, int]:
    by_number = {str(number): number for number in range(len(label_names))}
    return by_number | {column_key(name): number for number, name in enumerate(label_names)}


def as_string(text: Text) -> str:
    return text if isinstance(text, str) else " ".join(text if isinstance(text, list) else text.words)


class EmptyTextError(ValueError):
    """A cell that should hold a text has no word in it."""


def row_texts(row: Row, columns: Sequence[str]) -> tuple[str, ...]:
    if row.problem:
        raise ValueError(row.problem)
    texts = tuple("" if row.cells.get(name) is None else str(row.cells[name]).strip() for name in columns)
    for name, text in zip(columns, texts, strict=True):
        if not text[:1].isalnum() and not any(split_sentences(text, max_words=1)):
            raise EmptyTextError(f"{name} is empty")
    return texts


def _score(value: str) -> float | None:
    try:
        score = float(value.replace(",", "."))
    except ValueError:
        return None
    return score if math.isfinite(score) else None


def _find(table: Table, chosen: Any, usual: Sequence[str], flag: str) -> str:
    wanted = [column_key(chosen)] if chosen else usual
    if found := next((name for name in wanted if name in table.columns), None):
        return found
    raise ValueError(
        f"{table.source} has no column {' or '.join(wanted)}: its header has {', '.join(table.columns)[:200]}. "
        f"Name the column with {flag}."
    )
