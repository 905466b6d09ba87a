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
_FIXED_NAMES: tuple[str, str] = ("text", "text_pair")
"""The columns of texts in a table whose format fixes them."""
_PAIR_NAMES = (
    _FIXED_NAMES,
    ("question1", "question2"),
    ("sentence1", "sentence2"),
    ("sentence_a", "sentence_b"),
    ("text1", "text2"),
    ("premise", "hypothesis"),
    ("question", "sentence"),
)
_SECOND_TEXT = re.compile(r".*(answer|reply|response|context|passage|hypothesis|evidence|pair|2|_b)s?")
CLASS_NAMES = ("label", "labels", "is_duplicate", "entailment_judgment", "sentiment", "class", "category")
_EXPORTED_NAMES = ("annotations", "cats", "accept")
"""Where Label Studio, spaCy and Prodigy keep a row's labels, as a structure."""
SCORE_NAMES = ("score", "relatedness_score", "similarity")
_TOPIC = re.compile(r"((?:predicted_)*)topic")
_IDENTIFIER = re.compile(r"(.*_)?q?(id|idx|index|nr|no)\d?|unnamed:.*")
_BRACKETS = re.compile(r"\s*\(.*\(.*\)\s*", re.DOTALL)


class Wanted(NamedTuple):
    """Where a kind of label may be."""

    names: Sequence[str]
    """The usual names of the label's column."""
    several: bool | None = None
    """Whether there is a 0/1 column for each label, or None if only the table can tell."""
    is_guess: bool = False
    """Whether the kind is not known yet."""


def known_names(arguments: ReadingArguments) -> set[str]:
    """The names that mark a row as the header."""
    names = {*_TEXT_NAMES, *CLASS_NAMES, *SCORE_NAMES, "id", "tokens"}
    for pair in _PAIR_NAMES:
        names.update(pair)
    for named in (arguments.text_column, arguments.text_pair_column, arguments.label_column):
        if named:  # It may join several columns, as in `subject,body`, or name a field, as in `data.text`.
            column, _, _ = named.partition(".")
            names.update(map(column_key, (named, column, *named.split(","))))
    return names


class TextColumns(NamedTuple):
    """The keys of the columns that hold a row's text or pair. Either list may be empty."""

    texts: list[str]
    trees: list[str]


def find_texts(table: Table, arguments: ReadingArguments, pairs: bool | None) -> TextColumns:
    """The columns of raw texts and those of trees. With `pairs=None`, the table shows whether it holds pairs."""
    if table.is_fixed:
        names = [name for name in _FIXED_NAMES if name in table.columns]
        if pairs is not None and len(names) != _texts_in_a_row(pairs):
            held = "single texts" if pairs else "pairs"
            raise ValueError(f"{table.source} has {held}, which this model cannot read.")
        return TextColumns(names, trees=[])
    trees = [name for name in table.columns if _share(table, name, _is_tree) > 0.5]
    names = _named_texts(table, arguments, pairs) or _guess_texts(table, arguments, pairs, trees)
    written = [name.strip() for name in table.header.values()]
    for key in names:
        name = table.columns.get(key, key)
        if written.count(name) > 1:
            raise ValueError(f"{table.source} has two columns called {harmless(name)}. Rename one of them.")
    if set(names) <= set(trees):
        return TextColumns(texts=[], trees=names)
    if trees and len(trees) != len(names):
        logger.warning(f"{table.source}: ignoring the trees in {', '.join(trees)}. Name them as text columns.")
        return TextColumns(names, trees=[])
    return TextColumns(names, trees)


def find_labels(
    table: Table, named: str | None, wanted: Wanted, texts: Sequence[str], classes: Sequence[str]
) -> list[str]:
    """The column of labels, or a 0/1 column for each label. `classes` are the task's, if it is known."""
    if table.is_fixed:
        return ["label"]
    if named:
        names = [named] if _key(table, named) in table.columns else named.split(",")
        return [_present(table, name, "--label_column") for name in names]
    if wanted.several and len(classes) > 1 and set(map(column_key, classes)) <= set(table.columns):
        return list(map(column_key, classes))
    others = [name for name in table.columns if name not in texts and not _IDENTIFIER.fullmatch(name)]
    found = _usually_named_labels(table, wanted, others)
    if (topic := topic_column(table)) in others and "class" in wanted.names:
        found = [*(name for name in found if name not in SCORE_NAMES), topic]
    if not found:
        return _labels_by_content(table, wanted, others)
    may_be_a_classifiers_score = wanted.is_guess and len(texts) == 1 and found[0] in SCORE_NAMES
    if may_be_a_classifiers_score:
        found += [name for name in others if _holds_labels(table, name) and _share(table, name, _is_name) > 0.5]
    if len(found) == 1 or found[0] == "label" or not wanted.is_guess:
        return found[:1]
    raise _unclear_labels(table, wanted, found)


def topic_column(table: Table) -> str:
    """The column that `hf-quasitree topics` added last, which it wrote with a score. It is "" if there is none."""
    prefixes = [match[1] for name in table.columns if (match := _TOPIC.fullmatch(name))]
    with_scores = [prefix for prefix in prefixes if f"{prefix}score" in table.columns]
    return f"{max(with_scores, key=len)}topic" if with_scores else ""


def filled_cells(table: Table, name: str) -> list[Any]:
    return [cell for row in table.sample if not row.problem and is_filled(cell := row.cell(name))]


def _usually_named_labels(table: Table, wanted: Wanted, candidates: list[str]) -> list[str]:
    if usual := [name for name in wanted.names if name in candidates]:
        return usual
    exported = [name for name in _EXPORTED_NAMES if name in candidates and _share(table, name, _is_structure) > 0.5]
    if exported:
        return exported
    may_be_classes = "class" in wanted.names
    return ["intent"] if may_be_classes and "intent" in candidates else []


def _labels_by_content(table: Table, wanted: Wanted, candidates: list[str]) -> list[str]:
    """The only column whose cells look like labels, or else the 0/1 columns of several labels."""
    flags = [name for name in candidates if _share(table, name, _is_yes_or_no) == 1]
    found = [name for name in candidates if name in flags or _holds_labels(table, name)]
    if len(found) == 1:
        return found
    if wanted.several and len(flags) > 1:
        return flags
    are_all_flags = len(found) == len(flags)
    if wanted.several is None and are_all_flags and len(flags) > 2:
        return flags
    raise _unclear_labels(table, wanted, found)


def _unclear_labels(table: Table, wanted: Wanted, found: list[str]) -> ValueError:
    problem = f"{' or '.join(found)} could be the labels" if found else f"there is no column {wanted.names[0]}"
    several = ", or several 0/1 columns as a,b,c" if len(found) > 1 else ""
    return ValueError(f"{table.source}: {problem}. {_header(table)} Name the column with --label_column{several}.")


def _texts_in_a_row(pairs: bool | None) -> int:
    return 2 if pairs else 1


def _named_texts(table: Table, arguments: ReadingArguments, pairs: bool | None) -> list[str]:
    """The columns of texts that the user named or that have usual names. The list is empty if there are none."""
    first = arguments.text_column
    second = arguments.text_pair_column
    usual_pair = next((pair for pair in _PAIR_NAMES if set(pair) <= set(table.columns)), ())
    names_suggest_pairs = bool(second) or (bool(usual_pair) and not first)
    if pairs or (pairs is None and names_suggest_pairs):
        if not (usual_pair or first or second):
            return []
        usual_first, usual_second = usual_pair or (_usual_text(table), "text_pair")
        return [
            _present(table, first or usual_first, "--text_column"),
            _present(table, second or usual_second, "--text_pair_column"),
        ]
    if first:
        return [_present(table, first, "--text_column")]
    name = _usual_text(table)
    if name not in table.columns:
        return []
    others = [other for other in table.columns if other != name and _holds_texts(table, other)]
    wordy = [other for other in others if _share(table, other, _is_sentence) > 0.25]
    if others and filled_cells(table, name) and _share(table, name, lambda cell: count_words(str(cell))) < 0.1:
        return []  # The column has no words, as where `review` is the review's number.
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
    """The columns whose cells look like texts, where no name shows which they are."""
    taken = (*trees, *CLASS_NAMES, column_key(arguments.label_column or ""))
    found = [name for name in table.columns if name not in taken and _holds_texts(table, name)] or trees
    if not found:
        found = [name for name in table.nested_keys if _holds_texts(table, name)]
        found = [name for name in found if name.rpartition(".")[2] in _TEXT_NAMES] or found
    if not found and len(table.columns) == 1:
        found = [name for name in table.columns if name not in taken and _share(table, name, _is_number) < 0.5]
    # "title" and "body" may be one text or two, but "Frage 1" and "Frage 2" are a pair, even if one is empty.
    sides = list(found)
    if len(found) == 1:
        sides += [name for name in table.columns if not filled_cells(table, name)]
    are_named_as_a_pair = len(sides) == 2 and _differ_by_one(*sides)
    # Without a header, all names differ by one, as column1 and column2 do. Both columns must then hold sentences.
    are_alike = table.has_header or all(_share(table, name, _is_sentence) > 0.5 for name in sides)
    if pairs is not False and are_named_as_a_pair and are_alike:
        return sorted(sides)
    if len(found) == _texts_in_a_row(pairs):
        return found
    usual = "text and text_pair" if pairs else "text"
    problem = f"texts are in {', '.join(found)}" if len(found) > 1 else f"there is no column {usual}"
    raise ValueError(
        f"{table.source}: {problem}. {_header(table)} "
        "Name the column with --text_column, or several to join as a,b, and a pair's second with --text_pair_column."
    )


def _present(table: Table, name: str, flag: str) -> str:
    """The key for a name that the user gave with `flag`. Raises ValueError if the table has no such column."""
    if _key(table, name) in table.columns:
        return _key(table, name)
    keys = [_key(table, part) for part in name.split(",")]
    if missing := [key for key in keys if key not in table.columns and key not in table.nested_keys]:
        raise ValueError(f"{table.source} has no column {missing[0]}. {_header(table)} Name the column with {flag}.")
    return ",".join(keys)


def _key(table: Table, name: str) -> str:
    """A column's key. Where two names differ only in case or spacing, each is its own key."""
    return name if name in table.columns else column_key(name)


def _header(table: Table) -> str:
    names = harmless(", ".join(table.columns.values()))[:200]
    form = f" ({table.form})" if table.form else ""
    return f"Its columns are {names}{form}."


def _share(table: Table, name: str, holds: Callable[[Any], Any]) -> float:
    """The share of the column's filled cells, among the first rows, of which `holds` is true."""
    cells = filled_cells(table, name)
    return sum(bool(holds(cell)) for cell in cells) / max(1, len(cells))


def _is_tree(cell: Any) -> bool:
    return isinstance(cell, Tree) or (isinstance(cell, str) and bool(_BRACKETS.fullmatch(cell)))


def _is_structure(cell: Any) -> bool:
    return isinstance(structure(cell), list | dict)


def _is_yes_or_no(cell: Any) -> bool:
    return label_text(cell).lower() in YES_OR_NO


def _is_number(cell: Any) -> bool:
    return as_number(cell) is not None


def _is_name(cell: Any) -> bool:
    return not _is_number(cell) and count_words(str(cell)) > 0


def _is_sentence(cell: Any) -> bool:
    return isinstance(cell, str) and is_sentence(cell) and not _is_structure(cell)


def _is_phrase(cell: Any) -> bool:
    is_spaced = isinstance(cell, str) and (" " in cell.strip() or not cell.isascii())
    return is_spaced and count_words(cell) > 1 and not (cell.startswith(("http", "<http")) or _is_structure(cell))


def _holds_texts(table: Table, name: str) -> bool:
    """Whether the column holds sentences, or phrases that seldom repeat."""
    if _share(table, name, _is_phrase) <= 0.25:
        return False
    cells = list(map(str, filled_cells(table, name)))
    return 2 * len(set(cells)) > len(cells) or _share(table, name, _is_sentence) > 0.25 or len(set(cells)) > 100


def _holds_labels(table: Table, name: str) -> bool:
    """Whether the column's values repeat, or are mostly fractions."""
    cells = list(map(str, filled_cells(table, name)))
    is_score = _share(table, name, lambda cell: (as_number(cell) or 0) % 1) > 0.5
    return bool(cells) and (2 * len(set(cells)) <= len(cells) or is_score)


def _differ_by_one(first: str, second: str) -> bool:
    return len(first) == len(second) and sum(a != b for a, b in zip(first, second, strict=True)) == 1
