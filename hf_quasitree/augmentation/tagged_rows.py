"""A tagger's rows as `Trainer` reads them, with a tag for each word. In training they vary from batch to batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from random import Random
from typing import Any, NamedTuple

import datasets
import numpy as np
from torch.utils.data import Dataset

from ..data.rare_words import RareWords
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..tasks.spans import Span, Spans, spans_from_json
from ..text.padding import IGNORED
from ..text.tree import Tree
from ..text.vocabulary import CONTINUES
from ..text.words import character_flag, shape_of
from .noise import mistype

_SWAP_RATE = 0.25
_LOWER_CASE_RATE = 0.1
_TYPO_RATE = 0.02
_UNKNOWN_NAME_RATE = 0.02
_COMMA_RATE = 0.02  # Much training data has no punctuation, and people type it.
_FULL_STOP_RATE = 0.1
_CAPITALS = shape_of("AA")
_SMALL = character_flag("a")
_DIGIT = character_flag("1")


class Segment(NamedTuple):
    """The words of a span, or those between two spans, each with its shape. A hidden word is None."""

    label: str | None
    words: list[tuple[str | None, int]]


@dataclass
class _Sentence:
    words: list[str] = field(default_factory=list)
    shapes: list[int] = field(default_factory=list)
    tags: list[int] = field(default_factory=list)

    def add(self, word: str, shape: int, tag: int) -> None:
        self.words.append(word)
        self.shapes.append(shape)
        self.tags.append(tag)


class TaggedRows(Dataset[dict[str, Any]]):
    """Spans swap with others of their type and intent, and a few words are made up, so context has to tell the type.

    The changes follow from the batch's row numbers, so a resumed run repeats them. If the split hides rare words, those
    are always made up. Unless `is_training`, the rows stay as they are.
    """

    def __init__(
        self, split: datasets.Dataset, head: Spans, tokenizer: QuasiTreeTokenizer, *, is_training: bool
    ) -> None:
        self.vocabulary = tokenizer._vocabulary
        self.tags = {name: number for number, name in enumerate(head.labels)}
        self.is_training = is_training

        columns = split.select_columns(["texts", "labels", "spans"])[:]
        texts = [text for (text,) in columns["texts"]]
        spans = list(map(spans_from_json, columns["spans"]))
        hides_words = is_training and "public_texts" in split.column_names
        public = [text for text, own in zip(texts, spans, strict=True) if own is None]  # The intents' names.
        rare = RareWords(texts, self.vocabulary.knows, tokenizer.language, public) if hides_words else None
        trees = tokenizer.parse(texts, truncation=True)
        self.rows = [_segments(tree, own or (), rare) for tree, own in zip(trees, spans, strict=True)]
        self.has_tags = [own is not None for own in spans]
        self.intents = [intent if intent >= 0 else IGNORED for intent in columns["labels"]]

        self.alike: defaultdict[tuple[int, str | None], list[Segment]] = defaultdict(list)
        for intent, row in zip(self.intents, self.rows, strict=True):
            for segment in row:
                self.alike[intent, segment.label].append(segment)
        pieces = sorted(self.vocabulary.main_ids)
        self.first_pieces = [piece for piece in pieces if piece.isalpha() and len(piece) <= 6]
        later_pieces = [piece.removeprefix(CONTINUES) for piece in pieces if piece.startswith(CONTINUES)]
        self.later_pieces = later_pieces or self.first_pieces

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, number: int) -> dict[str, Any]:
        return self.__getitems__([number])[0]

    def __getitems__(self, numbers: Sequence[int]) -> list[dict[str, Any]]:
        random = Random(str(numbers))
        sentences = [self._sentence(number, random) for number in numbers]
        spelled = self.vocabulary.look_up(list(chain.from_iterable(sentence.words for sentence in sentences)))
        rows = []
        start = 0
        for number, sentence in zip(numbers, sentences, strict=True):
            size = len(sentence.words)
            row = {name: values[start : start + size] for name, values in spelled.items()}
            row["word_positions"] = np.arange(1, size + 1)
            row["parents"] = (row["word_positions"] + 1) % (size + 1)
            row["shape_ids"] = np.array(sentence.shapes)
            row["labels"] = sentence.tags if self.has_tags[number] else [IGNORED] * size
            row["intent_labels"] = self.intents[number]
            rows.append(row)
            start += size
        return rows

    def _sentence(self, number: int, random: Random) -> _Sentence:
        def happens(rate: float) -> bool:
            return self.is_training and random.random() < rate

        sentence = _Sentence()
        is_lower_case = happens(_LOWER_CASE_RATE)
        for segment in self.rows[number]:
            label = segment.label
            if label and happens(_SWAP_RATE):
                segment = random.choice(self.alike[self.intents[number], label])
            for place, (word, shape) in enumerate(segment.words):
                if word is None or (label and word.isalpha() and happens(_UNKNOWN_NAME_RATE)):
                    word = self._made_up(shape, random)
                if len(word) > 3 and happens(_TYPO_RATE):
                    word = mistype(word, random)
                if is_lower_case and shape & _CAPITALS:
                    shape = shape & ~_CAPITALS | _SMALL
                tag = f"{'I' if place else 'B'}-{label}" if label else "O"
                sentence.add(word, shape, self.tags.get(tag, IGNORED))
            if label and happens(_COMMA_RATE):
                sentence.add(",", shape_of(","), self.tags["O"])
        if sentence.words[-1][-1].isalnum() and happens(_FULL_STOP_RATE):
            sentence.add(random.choice(".?!"), shape_of("."), self.tags["O"])
        return sentence

    def _made_up(self, shape: int, random: Random) -> str:
        digits = str(random.randrange(10 ** random.randint(2, 6))) if shape & _DIGIT else ""
        if digits and not shape & (_CAPITALS | _SMALL):
            return digits
        first = random.choice(self.first_pieces)
        return "".join([first, *random.choices(self.later_pieces, k=random.randint(1, 2)), digits])


def _segments(tree: Tree, spans: Sequence[Span], rare: RareWords | None) -> list[Segment]:
    assert tree.offsets is not None
    segments: list[Segment] = []
    waiting = list(reversed(spans))
    previous = None
    for word, (start, end) in zip(tree.words, tree.offsets, strict=True):
        while waiting and waiting[-1].end <= start:
            waiting.pop()
        span = waiting[-1] if waiting and waiting[-1].start < end else None
        if not segments or span != previous:
            segments.append(Segment(span.label if span else None, []))
        is_hidden = rare is not None and rare.hides(word)
        segments[-1].words.append((None if is_hidden else word, shape_of(word)))
        previous = span
    return segments
