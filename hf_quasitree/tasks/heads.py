"""A model's heads: at most one for whole texts, and at most one for spans."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .classes import Classes
from .score import Score
from .several_labels import SeveralLabels
from .spans import Entity, Span, Spans
from .task import Answer, Likeliest, Task

TEXT_KINDS: dict[str, type[Task]] = {task.kind: task for task in (Classes, SeveralLabels, Score)}
KINDS = (*TEXT_KINDS, Spans.kind)
"""The values of `--task`."""

UNKNOWN_INTENT = -1
"""The label of a dev or test row whose intent the model lacks. It counts as missed."""


class Outputs(NamedTuple):
    """What a model made of some rows."""

    logits: np.ndarray
    """`[rows, labels]`. It has no columns for a tagger with no intents."""
    entities: Sequence[list[Entity]] = ()
    """For a tagger, each row's spans."""

    @classmethod
    def join(cls, parts: Sequence[Outputs]) -> Outputs:
        entities = [own for part in parts for own in part.entities]
        return cls(np.concatenate([part.logits for part in parts]), entities)


class Labels(NamedTuple):
    """What some rows are labelled with, for each head."""

    text: np.ndarray
    """In the form that the `Task` describes. A tagger's row that has no intent has `IGNORED`."""
    spans: Sequence[tuple[Span, ...]] = ()
    """For a tagger, each row's spans."""

    def take(self, numbers: np.ndarray) -> Labels:
        spans = [self.spans[number] for number in numbers.tolist()] if self.spans else []
        return Labels(self.text[numbers], spans)

    @classmethod
    def join(cls, parts: Sequence[Labels]) -> Labels:
        return cls(np.concatenate([part.text for part in parts]), [own for part in parts for own in part.spans])


@dataclass(frozen=True)
class Heads:
    """A classifier has only `text`. A tagger has `spans` and, if it has intents, `text` too. A base has neither."""

    text: Task | None = None
    spans: Spans | None = None

    def __bool__(self) -> bool:
        return bool(self.text or self.spans)

    @property
    def task(self) -> Task:
        """The head for whole texts, for a use that cannot do without one."""
        if not self.text:
            raise ValueError("This model labels words and has no intents, so a whole text has no label. Use predict.")
        return self.text

    @property
    def kind(self) -> str:
        """The value of `--task` that trains these heads."""
        return self.spans.kind if self.spans else self.task.kind

    @property
    def labels(self) -> tuple[str, ...]:
        """The name of each logit for a whole text."""
        return self.text.labels if self.text else ()

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.text.class_names if self.text else ()

    @property
    def none_label(self) -> str | None:
        return self.text.none_label if self.text else None

    def config_fields(self) -> dict[str, Any]:
        """The arguments that give a config these heads. `heads_of` is the reverse."""
        if not self.spans:
            return self.task.config_fields()
        return {**self.spans.config_fields(), "intents": list(self.labels), "none_label": self.none_label}

    def with_none(self, name: str) -> Heads:
        if not self.text:
            raise ValueError("--none_label is an intent, and this data has no intents. Add some, or leave it out.")
        return replace(self, text=self.text.with_none(name))

    def class_sizes(self, labels: Labels) -> list[int]:
        """How many rows have each of `class_names`."""
        return self.text.class_sizes(labels.text[self.text.is_known(labels.text)]).tolist() if self.text else []

    def strata(self, labels: Labels) -> np.ndarray:
        """`[rows]`: a group for each row. A tagger's rows with no intent are grouped by whether they have spans."""
        if not self.spans:
            return self.task.strata(labels.text)
        has_spans = np.array([bool(spans) for spans in labels.spans])
        groups = np.where(labels.text >= 0, labels.text + 2, has_spans)
        return np.unique(groups, return_inverse=True)[1]

    @property
    def answer_fields(self) -> tuple[str, ...]:
        of_text = self.text.answer_fields if self.text else ()
        return (*of_text, "entities") if self.spans else of_text

    def answers(self, outputs: Outputs, min_score: float | None, likeliest: Likeliest | None = None) -> list[Answer]:
        """What `predict` gives for each row. Spans whose score is below `min_score` are left out."""
        if not self.text:
            answers: list[Answer] = [{} for _ in outputs.entities]
        elif likeliest:
            answers = self.text.quick_answers(outputs.logits, min_score, likeliest)
        else:
            answers = self.text.answers(outputs.logits, min_score)
        if self.spans:
            for answer, entities in zip(answers, outputs.entities, strict=True):
                answer["entities"] = _at_least(entities, min_score) if min_score else entities
        return answers

    def given(self, answer: Answer) -> list[str]:
        """The labels that an answer gives, to the text and to its spans."""
        of_text = self.text.given(answer) if self.text else []
        return of_text + [entity["label"] for entity in answer.get("entities", ())]

    def keeps(self, answer: Answer, labels: Collection[str], min_score: float | None) -> bool:
        """Whether a filter for these labels lets through a row whose answer was made with this `min_score`."""
        if self.text and self.text.keeps(answer, labels, min_score):
            return True
        return any(entity["label"] in labels for entity in answer.get("entities", ()))

    def check_min_score(self, min_score: float | None) -> None:
        if min_score is None:
            return
        if self._gives_a_number:
            raise ValueError(
                "min_score is for models that give labels, and this one gives a number. "
                "Leave it out, or filter with --keep_labels score."
            )
        if not 0 <= min_score <= 1:
            raise ValueError(f"min_score is {min_score:g}; it must be from 0 to 1, such as 0.9.")

    def check_filter(self, labels: Sequence[str], min_score: float | None) -> None:
        """Raises unless these are usable arguments for `keeps`. A filter on a number may ask for any minimum."""
        choices = self.labels + (self.spans.types if self.spans else ())
        if unknown := [name for name in labels if name not in choices]:
            raise ValueError(f'The model has no label "{unknown[0]}". Choose from {", ".join(choices)}.')
        if not (labels and self._gives_a_number):
            self.check_min_score(min_score)

    @property
    def _gives_a_number(self) -> bool:
        return not (self.spans or self.class_names)


def make_task(kind: str, labels: Sequence[str] = ()) -> Task:
    """The head for whole texts that `--task` names. A score needs no `labels`."""
    if kind not in TEXT_KINDS:
        raise ValueError(f"The task is {kind!r}; it must be one of {', '.join(TEXT_KINDS)}.")
    return TEXT_KINDS[kind](tuple(labels) or Score().labels)


def heads_of(config: Mapping[str, Any]) -> Heads:
    """From the contents of a `config.json` in today's format, or from `vars(model.config)`."""
    id2label = config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}
    by_number = {int(number): name for number, name in id2label.items()}
    labels = tuple(by_number[number] for number in range(len(by_number)))
    if config.get("tags_words"):
        spans = Spans(labels, config.get("span_scale", 1.0), config.get("span_offset", 0.0))
        intents = tuple(config.get("intents") or ())
        return Heads(_classes(intents, config) if intents else None, spans)
    if config.get("problem_type") == SeveralLabels.problem_type:
        return Heads(SeveralLabels(labels))
    if len(labels) == 1:
        return Heads(Score(labels))
    return Heads(_classes(labels, config))


def has_head(architectures: Iterable[str] | None) -> bool:
    """Whether a config with these `architectures` is a classifier's or a tagger's, and not a base's."""
    return all(name.endswith(("ForSequenceClassification", "ForTokenClassification")) for name in architectures or ())


def _classes(labels: tuple[str, ...], config: Mapping[str, Any]) -> Classes:
    none_label = config.get("none_label")
    return Classes(labels, none_label if none_label in labels else None)


def _at_least(entities: list[Entity], min_score: float) -> list[Entity]:
    return [entity for entity in entities if entity["score"] >= min_score]
