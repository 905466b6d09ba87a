"""How each kind of label is read from a table."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...formats.annotations.label_studio import standing_annotations
from ...formats.rows import Table, as_number, column_key
from ...tasks.classes import Classes
from ...tasks.heads import UNKNOWN_INTENT, Heads, Labels
from ...tasks.score import Score
from ...tasks.several_labels import SeveralLabels
from ...tasks.spans import Marks, Span, Spans
from ...tasks.task import Task
from ...text.padding import IGNORED
from ..arguments import ReadingArguments
from ..columns import CLASS_NAMES, SCORE_NAMES, Wanted, known_names
from ..examples import BadRows, Example
from .cells import LabelColumn, Written, label_key, label_text, name_lists, never_apart, separator
from .classes import UNLABELLED, class_numbers, commonest_spellings, is_placeholder, name_classes
from .guessing import are_scores, are_several, check_commas, refuse_contradictions
from .spans import span_table, without_spans
from .word_rows import sentence_table
from .written_spans import ROLE_MARK

logger = logging.getLogger(__name__)


class LabelReader(ABC):
    wanted: ClassVar[Wanted]

    @abstractmethod
    def heads(self, counts: Counter[Written], column: LabelColumn) -> Heads:
        """The heads that can learn these labels. `counts` says how often each occurs in training."""

    @abstractmethod
    def values(self, labels: Collection[Written], heads: Heads, column: LabelColumn) -> dict[Written, Any]:
        """For each label, its value, or the text of its problem, or None if it marks an unlabelled row."""

    def as_labels(self, values: Sequence[Any], heads: Heads) -> Labels:
        """Sorts some rows' values by the head that they are for."""
        return Labels(np.array(values, heads.task.label_dtype))

    def reshape(self, table: Table, arguments: ReadingArguments) -> Table:
        """The table with this kind of label in a column."""
        return without_spans(table, arguments)

    def check_guess(self, texts: np.ndarray, codes: np.ndarray, column: LabelColumn) -> None:  # noqa: B027
        """Raises if rows with these hashes of texts, and these codes of labels, speak against this kind after all."""

    def check_scale(self, labels: Collection[str], task: Task, column: LabelColumn) -> None:  # noqa: B027
        """Raises if the labels of a file to score may not mean what the model's do."""

    def merge_copies(self, texts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From each row's hashes and label, the numbers of the rows to keep, and their labels."""
        return np.arange(len(labels)), labels


class _Names(LabelReader):
    """Labels that are names, or the numbers of names."""

    makes: ClassVar[type[Task]]

    def heads(self, counts: Counter[Written], column: LabelColumn) -> Heads:
        texts = _texts(counts)
        mark = self._mark(texts, column, column.classes)
        names = name_lists(counts, mark, set(map(label_key, column.classes)) or never_apart(texts, mark))
        sizes: Counter[str] = Counter()
        for label, count in counts.items():
            sizes.update(dict.fromkeys(names[label], count))
        return Heads(self.makes(tuple(column.classes) or name_classes(sizes, counts.total(), column.source)))

    def values(self, labels: Collection[Written], heads: Heads, column: LabelColumn) -> dict[Written, Any]:
        task = heads.task
        mark = self._mark(_texts(labels), column, task.labels)
        names = name_lists(labels, mark, set(map(label_key, task.labels)))
        numbers = class_numbers({label_key(name) for listed in names.values() for name in listed}, task, column)

        def value(listed: list[str]) -> Any:
            found = [numbers.get(label_key(name)) for name in listed]
            if listed == [UNLABELLED] and numbers.get(UNLABELLED, 0) is None:
                return None
            if found == [None] and is_placeholder(listed[0], task.labels):
                return None
            if None in found:
                return _not_one_of(listed[found.index(None)], task.labels)
            return self._value(found, task, column)

        return {label: value(names[label]) for label in labels}

    def _mark(self, texts: Collection[str], column: LabelColumn, classes: Sequence[str]) -> str | None:
        """What stands between the names in a cell."""
        return None

    @abstractmethod
    def _value(self, numbers: list[Any], task: Task, column: LabelColumn) -> Any:
        """Of a row that has the labels with these numbers."""


class _Classes(_Names):
    makes = Classes
    wanted = Wanted(CLASS_NAMES)

    def check_guess(self, texts: np.ndarray, codes: np.ndarray, column: LabelColumn) -> None:
        refuse_contradictions(texts, codes, column)

    def check_scale(self, labels: Collection[str], task: Task, column: LabelColumn) -> None:
        """0 and 1 may be the first two of five classes, but more likely they are negative and positive."""
        is_scale = any(set(labels) == set(map(str, range(start, start + len(labels)))) for start in (0, 1))
        if is_scale and 1 < len(labels) < len(task.labels) and set(labels).isdisjoint(task.labels):
            first, second, *_ = numbers = sorted(labels, key=int)
            raise ValueError(
                f"{column.source} has the labels {first} to {numbers[-1]}, and the model {len(task.labels)} classes: "
                f"{', '.join(task.labels[:20])}. Say what each stands for: --labels {first}=NAME {second}=NAME ..."
            )

    def _value(self, numbers: list[Any], task: Task, column: LabelColumn) -> int | str:
        if len(set(numbers)) == 1:
            return numbers[0]
        return f"there are {len(numbers)} labels, and this task takes one" if numbers else f"there is no {column.name}"


class _SeveralLabels(_Names):
    makes = SeveralLabels
    wanted = Wanted(CLASS_NAMES, several=True)

    def merge_copies(self, texts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each row has just one label, a text's first row gets those of all its rows."""
        if labels.sum(axis=1).max() > 1:
            return super().merge_copies(texts, labels)
        _, firsts, numbers = np.unique(texts, axis=0, return_index=True, return_inverse=True)
        merged = np.zeros_like(labels)
        np.maximum.at(merged, firsts[numbers.ravel()], labels)
        return np.sort(firsts), merged[np.sort(firsts)]

    def _mark(self, texts: Collection[str], column: LabelColumn, classes: Sequence[str]) -> str | None:
        return separator(texts, column, classes)

    def _value(self, numbers: list[Any], task: Task, column: LabelColumn) -> list[float]:
        present = set(numbers)
        return [float(number in present) for number in range(len(task.labels))]


class _Score(LabelReader):
    wanted = Wanted((*SCORE_NAMES, "label"), several=False)

    def heads(self, counts: Counter[Written], column: LabelColumn) -> Heads:
        check_commas(_texts(counts), column)
        return Heads(Score())

    def values(self, labels: Collection[Written], heads: Heads, column: LabelColumn) -> dict[Written, Any]:
        def value(label: Written) -> float | str:
            if (number := as_number(label)) is not None:
                return number
            return f'label "{label}" is not a number' if label else f"there is no {column.name}"

        return {label: value(label) for label in labels}


class _IntentAndSpans(NamedTuple):
    """The value of a tagger's label."""

    intent: int
    spans: tuple[Span, ...]


class _Spans(LabelReader):
    wanted = Wanted(("label",))

    def reshape(self, table: Table, arguments: ReadingArguments) -> Table:
        if found := span_table(table, arguments, is_wanted=True):
            return found
        raise ValueError(
            f"{table.source} has no labels on words in its first rows. Give a word and its tag on each line, the "
            "columns tokens and ner_tags, spans with start, end and label, or marks such as [Friday](date)."
        )

    def heads(self, counts: Counter[Any], column: LabelColumn) -> Heads:
        rows: list[Marks] = list(counts.elements())
        types = commonest_spellings(span.label for marks in rows for span in marks.spans)
        if not types:
            raise ValueError(f"{column.source} has no span to learn from. Give rows that have some.")
        written = [marks.intent for marks in rows if marks.intent]
        names = set(written)
        placeholders = {name for name in names if is_placeholder(name, names)}
        found = commonest_spellings(name for name in written if name not in placeholders)
        intents = tuple(column.classes or sorted(found.values()))
        return Heads(Classes(intents) if len(intents) > 1 else None, Spans.of(sorted(types.values())))

    def values(self, labels: Collection[Any], heads: Heads, column: LabelColumn) -> dict[Written, Any]:
        """A type or an intent that the model lacks counts as missed, unless `--labels` listed the intents.

        A role that the model lacks is dropped from its type.
        """
        assert heads.spans is not None
        types = commonest_spellings(heads.spans.types)
        intents = {label_key(name): number for number, name in enumerate(heads.labels)}

        def type_name(label: str) -> str:
            without_role = label.partition(ROLE_MARK)[0]
            return types.get(label_key(label)) or types.get(label_key(without_role), label)

        def intent_number(label: str | None) -> int:
            if not (label and intents):
                return IGNORED
            return intents.get(label_key(label), IGNORED if is_placeholder(label, heads.labels) else UNKNOWN_INTENT)

        def value(marks: Marks) -> _IntentAndSpans | str:
            intent = intent_number(marks.intent)
            if intent == UNKNOWN_INTENT and column.classes:
                return _not_one_of(str(marks.intent), heads.labels)
            return _IntentAndSpans(intent, tuple(span._replace(label=type_name(span.label)) for span in marks.spans))

        return {marks: value(marks) for marks in labels}

    def as_labels(self, values: Sequence[_IntentAndSpans], heads: Heads) -> Labels:
        return Labels(np.array([value.intent for value in values], np.int64), [value.spans for value in values])


READERS: dict[str, LabelReader] = {
    Classes.kind: _Classes(),
    SeveralLabels.kind: _SeveralLabels(),
    Score.kind: _Score(),
    Spans.kind: _Spans(),
}


def submitted_annotations(table: Table, arguments: ReadingArguments, kind: str) -> Table | None:
    """If the table is from Label Studio, its annotations that stand. Beside spans, a named column may be of intents."""
    named = column_key(arguments.label_column) if arguments.label_column else None
    found = standing_annotations(table, named, known_names(arguments))
    if not found and named and kind == Spans.kind:
        return standing_annotations(table, None, known_names(arguments))
    return found


def reshaped(table: Table, arguments: ReadingArguments, kind: str) -> Table:
    """`kind` is a task's, or "auto"."""
    wants_tags = None if kind == "auto" else kind == Spans.kind
    table = sentence_table(table, arguments, wants_tags) or table
    if kind != "auto":
        return READERS[kind].reshape(table, arguments)
    return span_table(table, arguments, is_wanted=False) or table


def has_labels_on_words(table: Table, arguments: ReadingArguments) -> bool:
    table = submitted_annotations(table, arguments, Spans.kind) or table
    table = sentence_table(table, arguments, True) or table
    return bool(span_table(table, arguments, is_wanted=True))


def wanted_columns(kind: str, label_separator: str | None = None) -> Wanted:
    """`kind` is a task's, or "auto"."""
    if kind != "auto":
        return READERS[kind].wanted
    return _SeveralLabels.wanted if label_separator else Wanted(CLASS_NAMES + SCORE_NAMES, is_guess=True)


def choose_heads(counts: Counter[Written], column: LabelColumn, kind: str) -> Heads:
    """The heads for the training labels. `kind` is the user's choice, or "auto"."""
    texts = _texts(counts)
    lists = [label for label in counts if not isinstance(label, str)]
    if not (texts or any(lists)):
        raise ValueError(f"{column.source} has no rows to train on. Give a table or trees with labels.")
    if any(isinstance(label, Marks) for label in lists):
        kind = Spans.kind
    elif kind == "auto" and are_several(texts, lists, column):
        kind = SeveralLabels.kind
    elif kind == "auto":
        kind = Score.kind if are_scores(texts, counts.total(), column) else Classes.kind
    return READERS[kind].heads(counts, column)


def with_values(examples: Sequence[Example], heads: Heads, column: LabelColumn, bad_rows: BadRows) -> list[Example]:
    """The examples that have a label, with its value in place of its text."""
    values = READERS[heads.kind].values({example.label for example in examples}, heads, column)
    for example in examples:
        if isinstance(problem := values[example.label], str):
            bad_rows.report(example.place, problem)
    report_unlabelled([(example.place, example.label) for example in examples if values[example.label] is None])
    valued = (example._replace(label=values[example.label]) for example in examples)
    return [example for example in valued if not isinstance(example.label, str | None)]


def report_unlabelled(rows: Iterable[tuple[str, Written]]) -> None:
    """`rows` has the place and the label of each row that is left out."""
    places: defaultdict[str, list[str]] = defaultdict(list)
    for place, label in rows:
        places[label_text(label if isinstance(label, str) else label[0])].append(place)
    for name, own in places.items():
        logger.warning(f"{len(own):,} row(s) have the label {name}, and are left out as unlabelled. First: {own[0]}.")


def _not_one_of(label: str, names: Sequence[str]) -> str:
    shown = [*names[:20], "..."] if len(names) > 20 else names
    return f'label "{label[:80]}" is not one of {", ".join(shown)}'


def _texts(labels: Collection[Written]) -> set[str]:
    return {label for label in labels if isinstance(label, str) and label}
