"""Labels on runs of words. The head gives logits for each word's tag, and these become spans of characters."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, TypedDict

import numpy as np

from ..text.batching import batches_by_length
from ..text.padding import NodeRows
from .classes import LEAST_MARGIN
from .tags import Found, Tags
from .task import label_fields

_WORDS_A_BATCH = 4096


class Span(NamedTuple):
    """A labelled part of a text. `start` and `end` count characters."""

    start: int
    end: int
    label: str


@dataclass(frozen=True)
class Marks:
    """A row's label in a tagger's data, as it was read."""

    spans: tuple[Span, ...]
    intent: str | None = None


class Entity(TypedDict):
    """A span that a model found, as `predict` gives it."""

    start: int
    end: int
    label: str
    text: str
    score: float


class TagLogits(NamedTuple):
    """What the spans head made of one text."""

    text: str
    offsets: np.ndarray
    """`[words, 2]`: where in the text each word starts and ends."""
    logits: np.ndarray
    """`[words, tags]`."""


@dataclass(frozen=True)
class Spans:
    """What the spans head predicts."""

    labels: tuple[str, ...]
    """The name of each logit: a tag, such as O, B-date or I-date."""
    scale: float = 1.0
    offset: float = 0.0
    """A span's calibrated log-odds are its own times `scale`, plus `offset`."""

    kind: ClassVar[str] = "token_classification"

    @classmethod
    def of(cls, types: Iterable[str]) -> Spans:
        return cls(("O", *(f"{place}-{name}" for name in types for place in "BI")))

    @cached_property
    def tags(self) -> Tags:
        return Tags.of(self.labels)

    @property
    def types(self) -> tuple[str, ...]:
        return self.tags.type_names

    def config_fields(self) -> dict[str, Any]:
        calibration = {"span_scale": self.scale, "span_offset": self.offset}
        return {"tags_words": True, "problem_type": None, **label_fields(self.labels), **calibration}

    def decode(self, rows: Sequence[TagLogits]) -> list[list[Entity]]:
        """Each text's likeliest valid spans."""
        lengths = np.array([len(row.logits) for row in rows])
        entities: dict[int, list[Entity]] = {}
        for numbers in batches_by_length(lengths, _WORDS_A_BATCH):
            batch = [rows[number] for number in numbers]
            entities.update(zip(numbers.tolist(), self._decode_batch(batch, lengths[numbers]), strict=True))
        return [entities[number] for number in range(len(rows))]

    def entities(self, texts: Sequence[str], found: Found) -> list[list[Entity]]:
        """Each text's spans, with calibrated scores. `found` counts characters."""
        chances = np.exp(found.log_chances.astype(float)).clip(1e-9, 1 - 1e-6)
        log_odds = self.scale * np.log(chances / (1 - chances)) + self.offset
        scores = 1 / (1 + np.exp(-log_odds))
        types = self.types
        entities: list[list[Entity]] = [[] for _ in texts]
        columns = (column.tolist() for column in (found.rows, found.starts, found.ends, found.types, scores))
        for row, start, end, number, score in zip(*columns, strict=True):
            text = texts[row][start:end]
            entities[row].append({"start": start, "end": end, "label": types[number], "text": text, "score": score})
        return entities

    def _decode_batch(self, rows: Sequence[TagLogits], lengths: np.ndarray) -> list[list[Entity]]:
        is_word = np.arange(lengths.max()) < lengths[:, None]
        logits = np.zeros((*is_word.shape, len(self.labels)), np.float32)
        logits[is_word] = np.concatenate([row.logits for row in rows])
        offsets = np.zeros((*is_word.shape, 2), np.int64)
        offsets[is_word] = np.concatenate([row.offsets for row in rows])

        found = self.tags.find(logits, lengths)
        starts = offsets[found.rows, found.starts, 0]
        ends = offsets[found.rows, found.ends - 1, 1]
        return self.entities([row.text for row in rows], found._replace(starts=starts, ends=ends))


def doubted(logits: Any, margins: Any, library: ModuleType) -> Any:
    """The tags' logits, shrunk toward 0 where `margins` are below 0. The spans stay, with low scores."""
    return logits / (1 + library.exp(-margins.clip(min=LEAST_MARGIN)))


def tag_logits(rows: NodeRows, padded_logits: Iterable[np.ndarray]) -> list[TagLogits]:
    """Joins each of the encoded `rows`, which have offsets, with its row of a padded batch of logits."""
    offsets = np.split(rows.fields["offset_mapping"], rows.starts[1:])
    joined = zip(rows.texts, offsets, padded_logits, strict=True)
    return [TagLogits(text, own, logits[: len(own)]) for text, own, logits in joined]


def spans_from_json(stored: str) -> tuple[Span, ...] | None:
    """From a cell of an encoded split. None is for a row whose words are not labelled, such as an intent's name."""
    spans = json.loads(stored)
    return None if spans is None else tuple(Span(*span) for span in spans)


def marked(text: str, entities: Sequence[Entity]) -> str:
    """The text with its spans written in, as in "fly to [Rome](city)"."""
    for entity in reversed(entities):
        text = f"{text[: entity['start']]}[{entity['text']}]({entity['label']}){text[entity['end'] :]}"
    return text
