"""For labels on words: the metrics, the kinds of error, and a baseline that remembers the training spans."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..tasks.spans import Entity, Span
from ..tasks.tags import Tags
from ..text.words import normalize, split_sentences
from .labelled_texts import LabelledTexts
from .metrics import Counts, reliability

SpansByRow = Sequence[tuple[Span, ...]]
EntitiesByRow = Sequence[list[Entity]]

_LONGEST = 12
_CONTEXT = 120


class SpanTally:
    """Counts the true spans, the given ones and the right ones. A span is right if its ends and its type are."""

    def __init__(self, given: SpansByRow, true: SpansByRow) -> None:
        hits = [tuple(span for span in ours if span in own) for ours, own in zip(given, true, strict=True)]
        self.rows = len(true)
        self.types = sorted({span.label for spans in (*true, *given) for span in spans})
        self._places = [self._rows_and_types(spans) for spans in (true, given, hits)]

    def counts(self, sample: np.ndarray | None = None) -> Counts:
        """By type, in all rows or in a `sample` of their numbers, which may repeat."""
        weights = np.ones(self.rows) if sample is None else np.bincount(sample, minlength=self.rows)
        sums = (np.bincount(types, weights[rows], len(self.types)) for rows, types in self._places)
        return Counts(*(each.astype(int) for each in sums))

    def figures(self, sample: np.ndarray | None = None) -> dict[str, float]:
        """F1, precision and recall are over all spans, as in seqeval. Macro-F1 is the mean over the types."""
        by_type = self.counts(sample)
        in_all = Counts(*(column.sum(keepdims=True) for column in by_type))
        occurring = np.count_nonzero(by_type.true + by_type.given)
        return {
            "f1": in_all.f1.item(),
            "precision": in_all.precision.item(),
            "recall": in_all.recall.item(),
            "macro_f1": float(by_type.f1.sum() / max(occurring, 1)),
        }

    def by_type(self) -> dict[str, dict[str, float]]:
        counts = self.counts()
        columns = {"spans": counts.true, "precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
        return {
            name: {title: column[number].item() for title, column in columns.items()}
            for number, name in enumerate(self.types)
        }

    def _rows_and_types(self, spans: SpansByRow) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(self.types)}
        pairs = [(row, numbers[span.label]) for row, own in enumerate(spans) for span in own]
        return np.array(pairs, int).reshape(-1, 2).T


def as_spans(entities: EntitiesByRow) -> list[tuple[Span, ...]]:
    return [tuple(Span(entity["start"], entity["end"], entity["label"]) for entity in own) for own in entities]


def scored_spans(entities: EntitiesByRow, true: SpansByRow) -> tuple[np.ndarray, np.ndarray]:
    """The score of each span that was given, and whether it is right."""
    scores = [entity["score"] for own in entities for entity in own]
    are_right = [span in own for ours, own in zip(as_spans(entities), true, strict=True) for span in ours]
    return np.array(scores), np.array(are_right, bool)


def measure_spans(entities: EntitiesByRow, true: SpansByRow) -> dict[str, float]:
    scores, are_right = scored_spans(entities, true)
    error = reliability(scores, are_right).error if len(scores) else 0.0
    return SpanTally(as_spans(entities), true).figures() | {"calibration_error": error}


def measure_tags(tags: Tags, given: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """The spans' metrics from `[rows, words]` of tags, as `Trainer` has them. A true tag of -100 marks no word."""

    def spans_of(numbers: np.ndarray) -> SpansByRow:
        by_row: list[list[Span]] = [[] for _ in numbers]
        for row, start, end, kind in zip(*tags.spans(numbers.clip(min=0), true >= 0), strict=True):
            by_row[row].append(Span(start, end, tags.type_names[kind]))
        return list(map(tuple, by_row))

    return SpanTally(spans_of(given), spans_of(true)).figures()


class SpanInContext(NamedTuple):
    before: str
    text: str
    after: str
    label: str


class SpanError(NamedTuple):
    place: str
    true: SpanInContext | None
    given: SpanInContext | None


def span_errors(rows: LabelledTexts, given: SpansByRow) -> dict[str, list[SpanError]]:
    """The errors, by their kind."""
    errors: dict[str, list[SpanError]] = {"Missed": [], "Wrong type": [], "Mis-cut": [], "Not a span": []}
    for number, ((text,), own, ours) in enumerate(zip(rows.texts, rows.spans, given, strict=True)):
        place = rows.place(number)
        for span in (span for span in own if span not in ours):
            other = _overlapping(span, ours)
            if other is None:
                errors["Missed"].append(SpanError(place, _in_context(text, span), None))
            else:
                kind = "Wrong type" if (other.start, other.end) == (span.start, span.end) else "Mis-cut"
                errors[kind].append(SpanError(place, _in_context(text, span), _in_context(text, other)))
        extra = (span for span in ours if not _overlapping(span, own))
        errors["Not a span"] += [SpanError(place, None, _in_context(text, span)) for span in extra]
    return errors


class RememberedSpans:
    """Marks, longest first, each run of words that training marked at least half the time, with its commonest type."""

    def __init__(self, train: LabelledTexts) -> None:
        marked: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for (text,), spans in zip(train.texts, train.spans, strict=True):
            for start, end, label in spans:
                words, _ = _words(text[start:end])
                marked[words][label] += 1
        self.types = {words: counts.most_common(1)[0][0] for words, counts in marked.items()}
        seen = Counter(words for (text,) in train.texts for words, _, _ in self._find(text))
        self.types = {words: kind for words, kind in self.types.items() if 2 * marked[words].total() >= seen[words]}

    def entities(self, text: str) -> list[Entity]:
        return [
            {"start": start, "end": end, "label": self.types[words], "text": text[start:end], "score": 1.0}
            for words, start, end in self._find(text)
        ]

    def _find(self, text: str) -> Iterator[tuple[tuple[str, ...], int, int]]:
        words, offsets = _words(text)
        first = 0
        while first < len(words):
            ends = range(min(first + _LONGEST, len(words)), first, -1)
            end = next((end for end in ends if words[first:end] in self.types), None)
            if end is None:
                first += 1
            else:
                yield words[first:end], offsets[first][0], offsets[end - 1][1]
                first = end


def _words(text: str) -> tuple[tuple[str, ...], list[tuple[int, int]]]:
    sentences = list(split_sentences(text))
    words = tuple(normalize(word, lower=True) for sentence in sentences for word in sentence.words)
    return words, [place for sentence in sentences for place in sentence.offsets or ()]


def _overlapping(span: Span, others: Sequence[Span]) -> Span | None:
    return next((other for other in others if other.start < span.end and span.start < other.end), None)


def _in_context(text: str, span: Span) -> SpanInContext:
    start, end, label = span
    return SpanInContext(text[max(0, start - _CONTEXT) : start], text[start:end], text[end : end + _CONTEXT], label)
