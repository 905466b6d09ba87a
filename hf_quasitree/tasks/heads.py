"""The kinds of label, by name and from a checkpoint's config."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .classes import Classes
from .score import Score
from .several_labels import SeveralLabels
from .spans import Spans
from .task import Task

KINDS: dict[str, type[Task]] = {task.kind: task for task in (Classes, SeveralLabels, Score, Spans)}


def make_task(kind: str, labels: Sequence[str] = ()) -> Task:
    """A score needs no `labels`."""
    if kind not in KINDS:
        raise ValueError(f"The task is {kind!r}; it must be one of {', '.join(KINDS)}.")
    return KINDS[kind](tuple(labels) or Score().labels)


def task_of(config: Mapping[str, Any]) -> Task:
    """From the contents of a `config.json`, or `vars(model.config)`."""
    names = {int(number): name for number, name in (config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}).items()}
    labels = tuple(names[number] for number in range(len(names)))
    if config.get("tags_words"):
        scale, (offset, *_) = config.get("logit_scale", 1.0), config.get("logit_offsets") or [0.0]
        return Spans(labels, None, tuple(config.get("intents") or ()), scale, offset)
    if config.get("problem_type") == SeveralLabels.problem_type:
        return SeveralLabels(labels)
    none_label = config.get("none_label")
    return Score(labels) if len(labels) == 1 else Classes(labels, none_label if none_label in labels else None)


def has_head(architectures: Iterable[str] | None) -> bool:
    """Whether a config with these `architectures` is a classifier's."""
    return all(name.endswith(("ForSequenceClassification", "ForTokenClassification")) for name in architectures or ())
