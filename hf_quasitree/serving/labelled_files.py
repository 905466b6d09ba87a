"""A labelled file as examples to score a finished model on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.arguments import ReadingArguments
from ..data.columns import CLASS_NAMES, SCORE_NAMES, filled_cells
from ..data.examples import BadRows, Example, as_string
from ..data.labels.cells import label_key, label_text, name_lists, written_label
from ..data.labels.readers import READERS, has_labels_on_words, with_values
from ..data.labels.sst import CLASSES, LABELS, as_binary
from ..data.reading import Reader, open_table
from ..formats.rows import as_number
from ..tasks.heads import Heads
from ..tasks.spans import Marks
from ..text.tree import Tree


def heads_to_score(path: Path, heads: Heads, arguments: ReadingArguments) -> Heads:
    """Those of a model's heads that the file has labels for. A file of intents alone can score a tagger's intents."""
    if heads.text and heads.spans and not has_labels_on_words(open_table(path, arguments, False), arguments):
        return Heads(heads.text)
    return heads


def read_renames(renames: Sequence[str]) -> dict[str, str]:
    """From such as "0=negative", each model's name by the key of the label that it stands for."""
    return {label_key(written): name for written, _, name in (rename.partition("=") for rename in renames)}


def has_labels(path: Path, heads: Heads, pairs: bool, arguments: ReadingArguments, renames: Sequence[str]) -> bool:
    """Whether the file has labels for these heads. A column that names none of them, such as a channel, is not that."""
    try:
        if heads.spans and has_labels_on_words(open_table(path, arguments, pairs), arguments):
            return True
        reader = Reader(open_table(path, arguments, pairs), arguments, pairs, heads.task)
        column = reader.label_column
        written = [*column.classes, *map(written_label, filled_cells(reader.table, column.name))]
    except ValueError:  # It has no column of labels. Any other fault shows when its texts are read.
        return False
    known = {*map(label_key, heads.labels), *read_renames(renames)}
    takes_numbers = column.name in (*CLASS_NAMES, *SCORE_NAMES)
    keys = {key for label in written for key in _keys(label)}
    return any(key in known or (takes_numbers and as_number(key) is not None) for key in keys)


def labelled_examples(
    path: Path,
    heads: Heads,
    pairs: bool,
    arguments: ReadingArguments,
    bad_rows: BadRows,
    renames: Sequence[str] = (),
    off_topic: Sequence[str] | None = None,
) -> list[Example]:
    """A file's examples, each with its label's value for a model's heads. `renames` are such as "0=negative".

    Those with an `off_topic` label come last, and have the label None. If that list is empty, it means any label that
    the model lacks.
    """
    reader = Reader(open_table(path, arguments, pairs), arguments, pairs, heads.kind if heads.spans else heads.task)
    names = read_renames(renames)
    examples = [
        example._replace(cells=None, label=_renamed(example.label, names)) for example in bad_rows.without(reader)
    ]
    if off_topic is None:
        return _with_values(examples, heads, reader, bad_rows)

    named = set(map(label_key, off_topic))
    known = {label_key(name) for name in heads.labels if name != heads.none_label}
    on_topic = []
    others = []
    for example in examples:
        keys = _keys(example.label)
        is_off_topic = keys <= named if named else keys.isdisjoint(known)
        if keys and is_off_topic:
            others.append(example._replace(label=None))
        else:
            on_topic.append(example)
    if not (others and heads.class_names):
        raise ValueError(
            f"{path} has no row with an off-topic label. Name one of its labels, or leave out --off_topic."
        )
    return _with_values(on_topic, heads, reader, bad_rows) + others


def _renamed(label: Any, names: Mapping[str, str]) -> Any:
    if not names:
        return label
    if isinstance(label, Marks):
        return replace(label, intent=_renamed(label.intent, names))
    return names.get(label_key(label_text(label)), label)


def _keys(label: Any) -> set[str]:
    """The classes that a row's label names. For a tagger's row, that is its intent."""
    written = label.intent or "" if isinstance(label, Marks) else label
    return {label_key(name) for name in name_lists([written], "|")[written]}


def _with_values(examples: list[Example], heads: Heads, reader: Reader, bad_rows: BadRows) -> list[Example]:
    if heads.spans:
        return with_values(examples, heads, reader.label_column, bad_rows)
    first = examples[0].texts[0] if examples else None
    if heads.labels == LABELS["binary"] and isinstance(first, Tree) and first.labels[0] in CLASSES["fine"]:
        examples = list(as_binary(examples))  # SST's own files.
    elif not isinstance(first, Tree):
        written = {label_text(example.label) for example in examples}
        READERS[heads.kind].check_scale(written, heads.task, reader.label_column)
    examples = with_values(examples, heads, reader.label_column, bad_rows)
    if not examples:
        return examples
    texts = np.array([hash(tuple(map(as_string, example.texts))) for example in examples])
    kept, labels = READERS[heads.kind].merge_copies(texts, np.array([example.label for example in examples]))
    return [examples[number]._replace(label=label) for number, label in zip(kept, labels.tolist(), strict=True)]
