"""Which columns of a table hold the texts, their trees and the labels."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..formats.brackets import are_labelled, read_brackets
from ..formats.tables import Row, Table, as_number, column_key, is_sentence
from ..models.text_tree import Tree
from ..models.text_words import normalize, split_sentences

logger = logging.getLogger(__name__)

_TEXT_NAMES = ("text", "sentence", "review", "question")
_PAIR_NAMES = (
    *(("text", "text_pair"), ("question1", "question2"), ("sentence1", "sentence2"), ("sentence_a", "sentence_b")),
    *(("text1", "text2"), ("premise", "hypothesis"), ("question", "sentence")),
)
CLASS_NAMES = ("label", "labels", "is_duplicate", "entailment_judgment", "sentiment", "class", "category")
SCORE_NAMES = ("score", "relatedness_score", "similarity")
_IDENTIFIER = re.compile(r"(.*_)?q?(id|idx|index|nr|no)\d?|unnamed:.*")
_BRACKETS = re.compile(r"\s*\(.*\(.*\)\s*", re.DOTALL)


class EmptyTextError(ValueError):
    """A cell that should hold a text has no word in it."""


class TextColumns(NamedTuple):
    """One of each for single texts, and two for pairs. Either kind may be missing."""

    texts: Sequence[str]
    trees: Sequence[str]
    labelled: bool
    """Whether the trees' brackets open with a label."""

    def read(self, row: Row) -> tuple[str | Tree, ...]:
        if row.problem:
            raise ValueError(row.problem)
        texts = tuple(_text(name, row.cells.get(name)) for name in self.texts)
        trees = tuple(_tree(name, row.cells.get(name), self.labelled) for name in self.trees)
        for name, text, tree in zip(self.trees, texts, trees, strict=False):
            if _letters(text) != _letters(" ".join(tree.words)):
                raise ValueError(f"the words of {name} are not those of its text")
        return trees or texts


@dataclass(frozen=True)
class Columns:
    """The columns that a user named. The others are found by their usual names, or else by what they hold."""

    text: str | None = None
    text_pair: str | None = None
    label: str | None = None

    def find_texts(self, table: Table, pairs: bool | None) -> TextColumns:
        """With `pairs=None`, the table tells."""
        trees = [name for name in table.columns if _most(table, name, _is_tree)]
        names = self._named_texts(table, pairs) or self._guess_texts(table, pairs, trees)
        if set(names) <= set(trees):
            names, trees = [], names
        elif trees and len(trees) != len(names):
            logger.warning(f"{table.source}: ignoring the trees in {', '.join(trees)}. Name them as text columns.")
            trees = []
        brackets = [cell for name in trees for cell in _cells(table, name) if isinstance(cell, str)]
        return TextColumns(names, trees, are_labelled(brackets))

    def find_labels(self, table: Table, is_score: bool | None, texts: TextColumns | None = None) -> str:
        """With `is_score=None`, either kind will do. Only given the `texts` is a column found by what it holds."""
        if self.label:
            return _present(table, self.label, "--label_column")
        usual = (*SCORE_NAMES, "label") if is_score else CLASS_NAMES + (SCORE_NAMES if is_score is None else ())
        found = [name for name in usual if name in table.columns]
        if found and (len(found) == 1 or found[0] == "label" or is_score is not None):
            return found[0]
        if texts and not found:
            others = (name for name in table.columns if name not in (*texts.texts, *texts.trees))
            if len(found := [name for name in others if _holds_labels(table, name)]) == 1:
                logger.info(f"{table.source}: taking the labels from {found[0]}.")
                return found[0]
        problem = f"{' or '.join(found)} could be the labels" if found else f"there is no column {usual[0]}"
        raise ValueError(f"{table.source}: {problem}. {_header(table)} Name the column with --label_column.")

    def _named_texts(self, table: Table, pairs: bool | None) -> list[str]:
        usual = next((pair for pair in _PAIR_NAMES if set(pair) <= set(table.columns)), ())
        if pairs is None:
            pairs = bool(self.text_pair or (usual and not self.text))
        if not pairs:
            first = self.text or next((name for name in _TEXT_NAMES if name in table.columns), None)
            return [_present(table, first, "--text_column")] if first else []
        if not (usual or self.text or self.text_pair):
            return []
        first, second = usual or _PAIR_NAMES[0]
        return [
            _present(table, self.text or first, "--text_column"),
            _present(table, self.text_pair or second, "--text_pair_column"),
        ]

    def _guess_texts(self, table: Table, pairs: bool | None, trees: list[str]) -> list[str]:
        others = (name for name in table.columns if name not in trees and name != column_key(self.label or ""))
        found = [name for name in others if _holds_texts(table, name)] or trees
        # "title" and "body" may be one text or two, but "Frage 1" and "Frage 2" are a pair, even if one is empty.
        sides = found + [name for name in table.columns if not _cells(table, name)] * (len(found) == 1)
        if pairs is not False and found and len(sides) == 2 and _differ_by_one(*sides):
            found, pairs = sorted(sides), True
        if len(found) == 1 + bool(pairs):
            logger.info(f"{table.source}: taking the texts from {' and '.join(found)}.")
            return found
        usual = "text and text_pair" if pairs else "text"
        problem = f"texts are in {', '.join(found)}" if len(found) > 1 else f"there is no column {usual}"
        raise ValueError(
            f"{table.source}: {problem}. {_header(table)} "
            "Name the column with --text_column, and a pair's second with --text_pair_column."
        )


def _present(table: Table, name: str, flag: str) -> str:
    if column_key(name) not in table.columns:
        raise ValueError(f"{table.source} has no column {name}. {_header(table)} Name the column with {flag}.")
    return column_key(name)


def _header(table: Table) -> str:
    return f"Its header has {', '.join(table.columns)[:200]}."


def _cells(table: Table, name: str) -> list[Any]:
    return [cell for row in table.sample if (cell := row.cells.get(name)) is not None and str(cell).strip()]


def _most(table: Table, name: str, holds: Any) -> bool:
    cells = _cells(table, name)
    return 2 * sum(map(holds, cells)) > len(cells)


def _is_tree(cell: Any) -> bool:
    return isinstance(cell, Tree) or (isinstance(cell, str) and bool(_BRACKETS.fullmatch(cell)))


def _holds_texts(table: Table, name: str) -> bool:
    def has_words(cell: Any) -> bool:
        words = [word for sentence in split_sentences(str(cell), 20) for word in sentence.words if word.isalpha()]
        return isinstance(cell, str) and len(words) > 1 and "://" not in cell[:10]

    cells = list(map(str, _cells(table, name)))
    varies = len(set(cells)) > min(20, len(cells) // 2) or any(map(is_sentence, cells))
    # A "name" that is a sentence is the first row of a file with no header, and would be lost.
    return varies and _most(table, name, has_words) and not is_sentence(name.replace("_", " "))


def _holds_labels(table: Table, name: str) -> bool:
    cells = list(map(str, _cells(table, name)))
    repeats = 2 * len(set(cells)) <= len(cells)
    is_score = _most(table, name, lambda cell: bool((as_number(cell) or 0) % 1))
    return bool(cells) and (repeats or is_score) and not _IDENTIFIER.fullmatch(name)


def _differ_by_one(first: str, second: str) -> bool:
    return len(first) == len(second) and sum(a != b for a, b in zip(first, second, strict=True)) == 1


def _text(name: str, cell: Any) -> str:
    if isinstance(cell, list | dict):
        raise ValueError(f"{name} is a {type(cell).__name__}, not a text")
    text = "" if cell is None else str(cell).strip()
    if not text[:1].isalnum() and not any(split_sentences(text, max_words=1)):
        raise EmptyTextError(f"{name} is empty")
    return text


def _tree(name: str, cell: Any, labelled: bool) -> Tree:
    if isinstance(cell, Tree):
        return cell
    entries = read_brackets(enumerate(_text(name, cell).split("\n"), 1), name, labelled)
    try:
        return Tree.join([entry.unwrap() for entry in entries])
    except ValueError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def _letters(text: str) -> list[str]:
    return list(filter(str.isalnum, normalize(text, lower=True)))
