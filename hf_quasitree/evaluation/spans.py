"""For labels on words: counts by type, the kinds of error, and a baseline that remembers the training spans."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..tasks.spans import Marks, Span
from ..tasks.task import Answer
from ..text.words import normalize, split_sentences
from .labelled_texts import LabelledTexts
from .metrics import Counts

_LONGEST = 12
_CONTEXT = 120


class SpanError(NamedTuple):
    place: str
    true: tuple[str, str, str, str] | None
    given: tuple[str, str, str, str] | None
    """Each is the text before the span, the span, the text after it, and its type."""


def count_spans(predicted: np.ndarray, labels: np.ndarray) -> tuple[list[str], Counts]:
    """By type. A span is right if its ends and its type are, as in seqeval."""
    hits = (span for ours, own in zip(predicted, labels, strict=True) for span in ours.spans if span in own.spans)
    spans = ([span for marks in side for span in marks.spans] for side in (labels, predicted))
    counters = [Counter(span.label for span in some) for some in (*spans, hits)]
    names = sorted(counters[0] | counters[1])
    return names, Counts(*(np.array([counter[name] for name in names], int) for counter in counters))


def scored_spans(answers: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score of each span that was given, and whether it is right."""
    found = [(one, marks) for answer, marks in zip(answers, labels, strict=True) for one in answer["entities"]]
    are_right = [(one["start"], one["end"], one["label"]) in marks.spans for one, marks in found]
    return np.array([one["score"] for one, _ in found]), np.array(are_right, bool)


def span_errors(rows: LabelledTexts, predicted: np.ndarray) -> dict[str, list[SpanError]]:
    """By their kind."""
    errors: dict[str, list[SpanError]] = {"Missed": [], "Wrong type": [], "Mis-cut": [], "Not a span": []}
    for number, ((text,), own, ours) in enumerate(zip(rows.texts, rows.labels, predicted, strict=True)):
        place = rows.places[number] if len(rows.places) else f"row {number + 1}"
        for span in (span for span in own.spans if span not in ours.spans):
            other = _overlapping(span, ours)
            kind = "Missed" if not other else "Wrong type" if other[:2] == span[:2] else "Mis-cut"
            errors[kind].append(SpanError(place, _in_context(text, span), other and _in_context(text, other)))
        extra = (span for span in ours.spans if not _overlapping(span, own))
        errors["Not a span"] += [SpanError(place, None, _in_context(text, span)) for span in extra]
    return errors


class RememberedSpans:
    """Marks, longest first, each run of words that training marked at least half the time, with its commonest type."""

    def __init__(self, train: LabelledTexts, plain: Answer) -> None:
        """`plain` is the answer for a text in which it finds nothing."""
        self.train, self.plain = train, plain
        marked: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for (text,), marks in zip(train.texts, train.labels, strict=True):
            for start, end, label in marks.spans:
                marked[_words(text[start:end])[0]][label] += 1
        self.types = {words: counts.most_common(1)[0][0] for words, counts in marked.items()}
        seen = Counter(words for (text,) in train.texts for words, _, _ in self._find(text))
        self.types = {words: kind for words, kind in self.types.items() if 2 * marked[words].total() >= seen[words]}

    def logits(self, texts: Sequence[Sequence[str]]) -> np.ndarray:
        def entities(text: str) -> list[Answer]:
            found = self._find(text)
            return [
                {"start": start, "end": end, "label": self.types[words], "score": 1.0} for words, start, end in found
            ]

        return np.array([self.plain | {"entities": entities(text)} for (text,) in texts])

    def _find(self, text: str) -> Iterator[tuple[tuple[str, ...], int, int]]:
        (words, offsets), at = _words(text), 0
        while at < len(words):
            ends = range(min(at + _LONGEST, len(words)), at, -1)
            if end := next((end for end in ends if words[at:end] in self.types), 0):
                yield words[at:end], offsets[at][0], offsets[end - 1][1]
            at = end or at + 1


def _words(text: str) -> tuple[tuple[str, ...], list[tuple[int, int]]]:
    sentences = list(split_sentences(text))
    words = tuple(normalize(word, lower=True) for sentence in sentences for word in sentence.words)
    return words, [place for sentence in sentences for place in sentence.offsets or ()]


def _overlapping(span: Span, marks: Marks) -> Span | None:
    return next((other for other in marks.spans if other.start < span.end and span.start < other.end), None)


def _in_context(text: str, span: Span) -> tuple[str, str, str, str]:
    start, end, label = span
    return text[max(0, start - _CONTEXT) : start], text[start:end], text[end : end + _CONTEXT], label
