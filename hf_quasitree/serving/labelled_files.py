"""A labelled file as examples to score a finished model on."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..data.arguments import ReadingArguments
from ..data.examples import BadRows, Example, as_string
from ..data.labels.cells import label_key, label_text, name_lists
from ..data.labels.readers import READERS, with_values
from ..data.labels.sst import CLASSES, LABELS, as_binary
from ..data.reading import Reader, open_table
from ..tasks.task import Task
from ..text.tree import Tree


def labelled_examples(
    path: Path,
    task: Task,
    pairs: bool,
    arguments: ReadingArguments,
    bad_rows: BadRows,
    renames: Sequence[str] = (),
    off_topic: Sequence[str] | None = None,
) -> list[Example]:
    """A file's examples, each with its label's value in a model's task. `renames` are such as "0=negative".

    Those with an `off_topic` label come last, and have the label None. If that is empty, it is any that the task lacks.
    """
    reader = Reader(open_table(path, arguments, pairs), arguments, pairs, task)
    names = {label_key(written): name for written, _, name in (rename.partition("=") for rename in renames)}
    examples = [
        example._replace(
            cells=None, label=names.get(label_key(label_text(example.label)), example.label) if names else example.label
        )
        for example in bad_rows.without(reader)
    ]
    if off_topic is None:
        return _with_values(examples, task, reader, bad_rows)
    named, known = set(map(label_key, off_topic)), {label_key(name) for name in task.labels if name != task.none_label}
    parts: tuple[list[Example], list[Example]] = [], []
    for example in examples:
        keys = {label_key(name) for name in name_lists([example.label], "|")[example.label]}
        parts[bool(keys) and (keys <= named if named else keys.isdisjoint(known))].append(example)
    if not (parts[1] and task.class_names):
        raise ValueError(
            f"{path} has no row with an off-topic label. Name one of its labels, or leave out --off_topic."
        )
    return _with_values(parts[0], task, reader, bad_rows) + [example._replace(label=None) for example in parts[1]]


def _with_values(examples: list[Example], task: Task, reader: Reader, bad_rows: BadRows) -> list[Example]:
    first = examples[0].texts[0] if examples else None
    if task.labels == LABELS["binary"] and isinstance(first, Tree) and first.labels[0] in CLASSES["fine"]:
        examples = list(as_binary(examples))  # SST's own files.
    elif not isinstance(first, Tree):
        READERS[task.kind].check_scale({label_text(example.label) for example in examples}, task, reader.label_column)
    examples = with_values(examples, task, reader.label_column, bad_rows)
    if not examples:
        return examples
    texts = np.array([hash(tuple(map(as_string, example.texts))) for example in examples])
    kept, labels = READERS[task.kind].merge_copies(texts, np.array([example.label for example in examples]))
    return [examples[number]._replace(label=label) for number, label in zip(kept, labels.tolist(), strict=True)]
