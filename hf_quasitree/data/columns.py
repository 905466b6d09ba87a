"""Which columns of a table hold the texts, their trees and the labels.

A column is the one that the user named, or else the one with a usual name, or else the one that holds such things.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..formats.rows import Table, as_number, column_key, count_words, harmless, is_filled, is_sentence
from ..formats.structures import structure
from ..text.tree import Tree
from .arguments import ReadingArguments
from .labels.cells import YES_OR_NO, label_text

logger = logging.getLogger(__name__)

_TEXT_NAMES = ("text", "sentence", "review", "question")
_PAIR_NAMES = (
    *(("text", "text_pair"), ("question1", "question2"), ("sentence1", "sentence2"), ("sentence_a", "sentence_b")),
    *(("text1", "text2"), ("premise", "hypothesis"), ("question", "sentence")),
)
_SECOND_TEXT = re.compile(r".*(answer|reply|response|context|passage|hypothesis|evidence|pair|2|_b)s?")
CLASS_NAMES = ("label", "labels", "is_duplicate", "entailment_judgment", "sentiment", "class", "category")
_EXPORTED_NAMES = ("annotations", "cats", "accept")
"""Where Label Studio, spaCy and Prodigy keep a row's labels, as a structure."""
SCORE_NAMES = ("score", "relatedness_score", "similarity")
_IDENTIFIER = re.compile(r"(.*_)?q?(id|idx|index|nr|no)\d?|unnamed:.*")
_BRACKETS = re.compile(r"\s*\(.*\(.*\)\s*", re.DOTALL)


class Wanted(NamedTuple):
    """Where a kind of label may be."""

    names: Sequence[str]
    """The usual names of its column."""
    several: bool | None = None
    """Whether it comes as a 0/1 column for each label: yes, no, or None if only the table can tell."""
    is_guess: bool = False
    """Whether the kind is not known yet."""


def known_names(arguments: ReadingArguments) -> set[str]:
    """The names that mark a row as the header."""
    named = (arguments.text_column, arguments.text_pair_column, arguments.label_column)
    usual = {*_TEXT_NAMES, *CLASS_NAMES, *SCORE_NAMES, "id", "tokens", *(name for pair in _PAIR_NAMES for name in pair)}
    return usual | {
        column_key(part) for name in named if name for part in (name, *name.split(","), name.partition(".")[0])
    }


def find_texts(table: Table, arguments: ReadingArguments, pairs: bool | None) -> tuple[list[str], list[str]]:
    """The columns of raw texts and those of trees: one or two of either, or of both. With `pairs=None` they tell."""
    if table.is_fixed:
        names = [name for name in _PAIR_NAMES[0] if name in table.columns]
        if pairs is not None and len(names) != 1 + pairs:
            raise ValueError(
                f"{table.source} has {'single texts' if pairs else 'pairs'}, which this model cannot read."
            )
        return names, []
    trees = [name for name in table.columns if _share(table, name, _is_tree) > 0.5]
    names = _named_texts(table, arguments, pairs) or _guess_texts(table, arguments, pairs, trees)
    written = [name.strip() for name in table.header.values()]
    if repeated := [name for key in names if written.count(name := table.columns.get(key, key)) > 1]:
        raise ValueError(f"{table.source} has two columns called {harmless(repeated[0])}. Rename one of them.")
    if set(names) <= set(trees):
        return [], names
    if trees and len(trees) != len(names):
        logger.warning(f"{table.source}: ignoring the trees in {', '.join(trees)}. Name them as text columns.")
        return names, []
    return names, trees


def find_labels(
    table: Table, named: str | None, wanted: Wanted, texts: Sequence[str], classes: Sequence[str]
) -> list[str]:
    """One column, or a 0/1 column for each label. `classes` are the task's, if it is known."""
    if table.is_fixed:
        return ["label"]
    if named:
        names = [named] if _key(table, named) in table.columns else named.split(",")
        return [_present(table, name, "--label_column") for name in names]
    if wanted.several and len(classes) > 1 and set(map(column_key, classes)) <= set(table.columns):
        return list(map(column_key, classes))
    others = [name for name in table.columns if name not in texts and not _IDENTIFIER.fullmatch(name)]
    found = [name for name in wanted.names if name in others]
    found = found or [name for name in _EXPORTED_NAMES if name in others and _share(table, name, _is_structure) > 0.5]
    found = found or ["intent"] * ("intent" in others and "class" in wanted.names)
    if wanted.is_guess and len(texts) == 1 and found and found[0] in SCORE_NAMES:  # It may be a classifier's own score.
        found += [name for name in others if _holds_labels(table, name) and _share(table, name, _is_name) > 0.5]
    if found and (len(found) == 1 or found[0] == "label" or not wanted.is_guess):
        return found[:1]
    if not found:
        flags = [
            name for name in others if _share(table, name, lambda cell: label_text(cell).lower() in YES_OR_NO) == 1
        ]
        found = [name for name in others if name in flags or _holds_labels(table, name)]
        if len(found) == 1:
            return found
        if len(flags) > 1 and (wanted.several or (wanted.several is None and len(found) == len(flags) > 2)):
            return flags
    problem = f"{' or '.join(found)} could be the labels" if found else f"there is no column {wanted.names[0]}"
    several = ", or several 0/1 columns as a,b,c" * (len(found) > 1)
    raise ValueError(f"{table.source}: {problem}. {_header(table)} Name the column with --label_column{several}.")


def filled_cells(table: Table, name: str) -> list[Any]:
    return [cell for row in table.sample if not row.problem and is_filled(cell := row.cell(name))]


def _named_texts(table: Table, arguments: ReadingArguments, pairs: bool | None) -> list[str]:
    first, second = arguments.text_column, arguments.text_pair_column
    usual_pair = next((pair for pair in _PAIR_NAMES if set(pair) <= set(table.columns)), ())
    if pairs or (pairs is None and (second or (usual_pair and not first))):
        if not (usual_pair or first or second):
            return []
        usual_first, usual_second = usual_pair or (_usual_text(table), "text_pair")
        first = _present(table, first or usual_first, "--text_column")
        return [first, _present(table, second or usual_second, "--text_pair_column")]
    if first:
        return [_present(table, first, "--text_column")]
    if (name := _usual_text(table)) not in table.columns:
        return []
    others = [other for other in table.columns if other != name and _holds_texts(table, other)]
    wordy = [other for other in others if _share(table, other, _is_sentence) > 0.25]
    if others and filled_cells(table, name) and _share(table, name, lambda cell: count_words(str(cell))) < 0.1:
        return []  # As where `review` is the review's number.
    if wordy and filled_cells(table, name) and _share(table, name, _is_phrase) < 0.1:
        raise ValueError(f"{table.source}: {name} has single words, and {wordy[0]} sentences. Pass --text_column.")
    seconds = [other for other in wordy if name == "question" or _SECOND_TEXT.fullmatch(other)]
    if pairs is None and seconds:
        raise ValueError(
            f"{table.source}: {name} and {seconds[0]} may be a pair. For pairs, pass --text_pair_column {seconds[0]}. "
            f"For single texts, pass --text_column {name}."
        )
    return [name]


def _usual_text(table: Table) -> str:
    return next((name for name in _TEXT_NAMES if name in table.columns), _TEXT_NAMES[0])


def _guess_texts(table: Table, arguments: ReadingArguments, pairs: bool | None, trees: list[str]) -> list[str]:
    taken = (*trees, *CLASS_NAMES, column_key(arguments.label_column or ""))
    found = [name for name in table.columns if name not in taken and _holds_texts(table, name)] or trees
    if not found:
        found = [name for name in table.nested_keys if _holds_texts(table, name)]
        found = [name for name in found if name.rpartition(".")[2] in _TEXT_NAMES] or found
    if not found and len(table.columns) == 1:
        found = [name for name in table.columns if name not in taken and _share(table, name, as_number) < 0.5]
    # "title" and "body" may be one text or two, but "Frage 1" and "Frage 2" are a pair, even if one is empty.
    sides = found + [name for name in table.columns if not filled_cells(table, name)] * (len(found) == 1)
    are_alike = table.has_header or all(_share(table, name, _is_sentence) > 0.5 for name in sides)
    if pairs is not False and found and len(sides) == 2 and _differ_by_one(*sides) and are_alike:
        found, pairs = sorted(sides), True
    if len(found) == 1 + bool(pairs):
        return found
    usual = "text and text_pair" if pairs else "text"
    problem = f"texts are in {', '.join(found)}" if len(found) > 1 else f"there is no column {usual}"
    raise ValueError(
        f"{table.source}: {problem}. {_header(table)} "
        "Name the column with --text_column, or several to join as a,b, and a pair's second with --text_pair_column."
    )


def _present(table: Table, name: str, flag: str) -> str:
    if _key(table, name) in table.columns:
        return _key(table, name)
    keys = [_key(table, part) for part in name.split(",")]
    if missing := [key for key in keys if key not in table.columns and key not in table.nested_keys]:
        raise ValueError(f"{table.source} has no column {missing[0]}. {_header(table)} Name the column with {flag}.")
    return ",".join(keys)


def _key(table: Table, name: str) -> str:
    """Where two names differ only in case or spacing, each is its own key."""
    return name if name in table.columns else column_key(name)


def _header(table: Table) -> str:
    names = harmless(", ".join(table.columns.values()))[:200]
    return f"Its columns are {names}{f' ({table.form})' if table.form else ''}."


def _share(table: Table, name: str, holds: Callable[[Any], Any]) -> float:
    cells = filled_cells(table, name)
    return sum(bool(holds(cell)) for cell in cells) / max(1, len(cells))


def _is_tree(cell: Any) -> bool:
    return isinstance(cell, Tree) or (isinstance(cell, str) and bool(_BRACKETS.fullmatch(cell)))


def _is_structure(cell: Any) -> bool:
    return isinstance(structure(cell), list | dict)


def _is_name(cell: Any) -> bool:
    return as_number(cell) is None and count_words(str(cell)) > 0


def _is_sentence(cell: Any) -> bool:
    return isinstance(cell, str) and is_sentence(cell) and not _is_structure(cell)


def _is_phrase(cell: Any) -> bool:
    is_spaced = isinstance(cell, str) and (" " in cell.strip() or not cell.isascii())
    return is_spaced and count_words(cell) > 1 and not (cell.startswith(("http", "<http")) or _is_structure(cell))


def _holds_texts(table: Table, name: str) -> bool:
    """Sentences, or phrases that seldom repeat."""
    if _share(table, name, _is_phrase) <= 0.25:
        return False
    cells = list(map(str, filled_cells(table, name)))
    return 2 * len(set(cells)) > len(cells) or _share(table, name, _is_sentence) > 0.25 or len(set(cells)) > 100


def _holds_labels(table: Table, name: str) -> bool:
    cells = list(map(str, filled_cells(table, name)))
    is_score = _share(table, name, lambda cell: (as_number(cell) or 0) % 1) > 0.5
    return bool(cells) and (2 * len(set(cells)) <= len(cells) or is_score)


def _differ_by_one(first: str, second: str) -> bool:
    return len(first) == len(second) and sum(a != b for a, b in zip(first, second, strict=True)) == 1
