"""A tagger's training rows, which vary from batch to batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import Dataset

from ..data.rare_words import RareWords
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..tasks.spans import Marks
from ..text.padding import IGNORED
from ..text.vocabulary import CONTINUES
from ..text.words import character_flag, shape_of
from .noise import mistype

_SWAP_RATE, _LOWER_CASE_RATE, _TYPO_RATE = 0.25, 0.1, 0.02
_UNKNOWN_NAME_RATE = 0.02
_COMMA_RATE, _FULL_STOP_RATE = 0.02, 0.1  # Much training data has no punctuation, and people type it.
_CAPITALS, _SMALL, _DIGIT = shape_of("AA"), character_flag("a"), character_flag("1")


class Run(NamedTuple):
    """The words of a span, or those between two spans. A hidden word is None, and only its shape is kept."""

    label: str | None
    words: list[tuple[str | None, int]]


class TaggedRows(Dataset[dict[str, Any]]):
    """Spans swap with others of their type and intent, and a few words are made up, so context has to tell the type.

    The changes follow from the batch's row numbers, so a resumed run repeats them. Each of `rare`'s words is always
    made up. Without `varies`, the rows stay as they are.
    """

    def __init__(
        self,
        texts: Sequence[str],
        labels: Sequence[Marks],
        config: Any,
        tokenizer: QuasiTreeTokenizer,
        rare: RareWords | None = None,
        *,
        varies: bool = False,
    ) -> None:
        self.tokenizer, self.tags, self.varies = tokenizer, config.label2id, varies
        trees = tokenizer.parse(texts, truncation=True)
        self.rows = [_runs(tree, marks, rare) for tree, marks in zip(trees, labels, strict=True)]
        intents = {name: number for number, name in enumerate(config.intents or ())}
        self.intents = [intents.get(marks.intent, IGNORED) for marks in labels]
        self.spans: defaultdict[tuple[int, str | None], list[Run]] = defaultdict(list)
        for intent, row in zip(self.intents, self.rows, strict=True):
            for run in row:
                self.spans[intent, run.label].append(run)
        pieces = sorted(tokenizer._vocabulary.ids)
        self.heads = [piece for piece in pieces if piece.isalpha() and len(piece) <= 6]
        self.tails = [piece.removeprefix(CONTINUES) for piece in pieces if piece.startswith(CONTINUES)] or self.heads

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, number: int) -> dict[str, Any]:
        return self.__getitems__([number])[0]

    def __getitems__(self, numbers: Sequence[int]) -> list[dict[str, Any]]:
        random = Random(str(numbers))
        return [self._row(self.rows[number], self.intents[number], random) for number in numbers]

    def _row(self, runs: list[Run], intent: int, random: Random) -> dict[str, Any]:
        def happens(rate: float) -> bool:
            return self.varies and random.random() < rate

        words, shapes, tags, is_lower = [], [], [], happens(_LOWER_CASE_RATE)
        for run in runs:
            label, own = random.choice(self.spans[intent, run.label]) if run.label and happens(_SWAP_RATE) else run
            for place, (word, shape) in enumerate(own):
                if word is None or (label and word.isalpha() and happens(_UNKNOWN_NAME_RATE)):
                    word = self._made_up(shape, random)
                words.append(mistype(word, random) if len(word) > 3 and happens(_TYPO_RATE) else word)
                shapes.append(shape & ~_CAPITALS | _SMALL if is_lower and shape & _CAPITALS else shape)
                tags.append(self.tags.get(f"{'I' if place else 'B'}-{label}" if label else "O", IGNORED))
            if label and happens(_COMMA_RATE):
                words, shapes, tags = [*words, ","], [*shapes, shape_of(",")], [*tags, self.tags["O"]]
        if words[-1][-1].isalnum() and happens(_FULL_STOP_RATE):
            words, shapes, tags = [*words, random.choice(".?!")], [*shapes, shape_of(".")], [*tags, self.tags["O"]]
        positions = np.arange(1, len(words) + 1)
        fields = {
            "word_positions": positions,
            "parents": (positions + 1) % (len(words) + 1),
            "shape_ids": np.array(shapes),
        }
        return self.tokenizer._vocabulary.look_up(words) | fields | {"labels": tags, "intent_labels": intent}

    def _made_up(self, shape: int, random: Random) -> str:
        digits = str(random.randrange(10 ** random.randint(2, 6))) if shape & _DIGIT else ""
        if digits and not shape & (_CAPITALS | _SMALL):
            return digits
        return "".join([random.choice(self.heads), *random.choices(self.tails, k=random.randint(1, 2)), digits])


def _runs(tree: Any, marks: Marks, rare: RareWords | None) -> list[Run]:
    runs: list[Run] = []
    spans, current = list(reversed(marks.spans)), None
    for word, (start, end) in zip(tree.words, tree.offsets, strict=True):
        while spans and spans[-1].end <= start:
            spans.pop()
        span = spans[-1] if spans and spans[-1].start < end else None
        if not runs or span != current:
            runs.append(Run(span and span.label, []))
        runs[-1].words.append((None if rare and rare.hides(word) else word, shape_of(word)))
        current = span
    return runs
