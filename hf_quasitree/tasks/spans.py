"""Labels on runs of words, and perhaps an intent for the whole text."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..text.padding import NodeRows
from .classes import Classes
from .tags import Found, Tags
from .task import Answer, Task


class Span(NamedTuple):
    """In characters."""

    start: int
    end: int
    label: str


@dataclass(frozen=True)
class Marks:
    """A row's label."""

    spans: tuple[Span, ...]
    intent: str | None = None


@dataclass(frozen=True)
class Spans(Task):
    """`labels` are the tags, such as O, B-date and I-date. A row's answer stands in for its logits.

    An answer is `{"entities": [{"start", "end", "label", "text", "score"}]}`, with an intent's "label" and "score".
    """

    intents: tuple[str, ...] = ()
    span_scale: float = 1.0
    span_offset: float = 0.0
    """The last two calibrate the log-odds of a span."""
    kind, problem_type, label_dtype, reads_places = "token_classification", None, "object", True

    @classmethod
    def of(cls, types: Iterable[str], intents: Iterable[str]) -> Spans:
        return cls(("O", *(f"{place}-{name}" for name in types for place in "BI")), intents=tuple(intents))

    @cached_property
    def tags(self) -> Tags:
        return Tags.of(self.labels)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.tags.type_names

    @property
    def answer_fields(self) -> tuple[str, ...]:
        return ("label", "score", "entities") if self.intents else ("entities",)

    def config_fields(self) -> dict[str, Any]:
        calibration = {"logit_scale": self.span_scale, "logit_offsets": [self.span_offset]}
        return super().config_fields() | calibration | {"tags_words": True, "intents": list(self.intents)}

    def require_logits(self, use: str) -> None:
        raise ValueError(f"{use} is for labels of whole texts, and this model labels words. Use predict alone.")

    def collect(self, outputs: Mapping[str, np.ndarray], rows: NodeRows, numbers: np.ndarray) -> np.ndarray:
        found = self.tags.find(outputs["logits"], rows.lengths[numbers])
        offsets = rows.fields["offset_mapping"]
        firsts = rows.starts[numbers][found.rows]
        found = found._replace(starts=offsets[firsts + found.starts, 0], ends=offsets[firsts + found.ends - 1, 1])
        return self.build([rows.texts[number] for number in numbers], found, outputs.get("intent_logits"))

    def build(self, texts: Sequence[str], found: Found, intent_logits: np.ndarray | None) -> np.ndarray:
        """An array of answers, from spans that are counted in characters."""
        answers: list[Answer] = [{"entities": []} for _ in texts]
        chances = np.exp(found.log_chances.astype(float)).clip(1e-9, 1 - 1e-6)
        scores = 1 / (1 + np.exp(-self.span_scale * np.log(chances / (1 - chances)) - self.span_offset))
        names, columns = self.class_names, (column.tolist() for column in (*found[:4], scores))
        for row, start, end, number, score in zip(*columns, strict=True):
            entity = {"start": start, "end": end, "label": names[number], "text": texts[row][start:end], "score": score}
            answers[row]["entities"].append(entity)
        if self.intents and intent_logits is not None:
            for answer, intent in zip(answers, Classes(self.intents).answers(intent_logits), strict=True):
                answer.update(intent)
        return np.array(answers, object)

    def probabilities(self, logits: Any) -> np.ndarray:
        return np.asarray(logits, object).ravel()

    def figures(self, logits: np.ndarray) -> np.ndarray:
        scores = ([one["score"] for one in answer["entities"]] for answer in logits)
        return np.column_stack([[sum(own) / (len(own) + 1) for own in scores], [one.get("score", 0) for one in logits]])

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        spans = ([Span(one["start"], one["end"], one["label"]) for one in row["entities"]] for row in probabilities)
        return np.array([Marks(tuple(own), row.get("label")) for own, row in zip(spans, probabilities, strict=True)])

    def answers(self, logits: Any, min_score: float | None = None) -> list[Answer]:
        """Below `min_score`, a span is left out and an intent is None."""
        answers = list(logits)
        for answer in answers if min_score else ():
            answer["entities"] = [one for one in answer["entities"] if one["score"] >= min_score]
            answer.update({"label": None} if answer.get("score", 1) < min_score else {})
        return answers

    @property
    def answer_labels(self) -> tuple[str, ...]:
        return self.intents + self.class_names

    def given(self, answer: Answer) -> list[str]:
        return list(filter(None, [answer.get("label"), *(one["label"] for one in answer["entities"])]))

    def marked(self, text: str, answer: Answer) -> str:
        for one in reversed(answer["entities"] or ()):
            text = f"{text[: one['start']]}[{one['text']}]({one['label']}){text[one['end'] :]}"
        return text

    def to_column(self, labels: np.ndarray) -> np.ndarray:
        return np.array([json.dumps([marks.spans, marks.intent]) for marks in labels], object)

    def from_column(self, column: Any) -> np.ndarray:
        rows = map(json.loads, column)
        return np.array([Marks(tuple(Span(*span) for span in spans), intent) for spans, intent in rows])

    def class_sizes(self, labels: np.ndarray) -> np.ndarray:
        counts = Counter(span.label for marks in labels for span in marks.spans)
        return np.array([counts[name] for name in self.class_names])

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return np.unique([marks.intent or str(bool(marks.spans)) for marks in labels], return_inverse=True)[1]

    def names(self, label: Marks) -> list[str]:
        return [label.intent] if label.intent else []
