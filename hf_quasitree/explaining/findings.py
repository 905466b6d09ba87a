"""The content of an explanation, apart from how it is found and drawn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Word(NamedTuple):
    text: str
    matched: bool = False
    """Whether the other text of the pair has it too."""
    gate: float | None = None
    """MCSM's gate, averaged over channels and blocks: how far the word was replaced by its context."""


class Effect(NamedTuple):
    """What happens when `texts[side][start:end]` is taken out."""

    side: int
    start: int
    end: int
    weight: float
    """How far the label's log-odds fall, or a predicted score. It is negative for words that speak against it."""
    score_without: float


class Phrase(NamedTuple):
    """A node of the tree. It covers `words[start:end]`, and `parent` and `word` are 0-based."""

    start: int
    end: int
    parent: int | None
    word: int | None
    label: str
    score: float


@dataclass(frozen=True)
class Findings:
    label: str
    score: float
    """The label's probability or, for a model that predicts a score, that score."""
    label_names: tuple[str, ...]
    texts: tuple[tuple[Word, ...], ...]
    phrases: tuple[Phrase, ...]
    """What the model says of each phrase of the text, children first. Empty for a pair."""
    scores: tuple[float, ...]
    """For each of `label_names`."""
    effects: tuple[Effect, ...]
    """Of each word in order or, in a long text, of each run of words. A text of one word has none."""
    strongest: tuple[Effect, ...]
    """The few words and short phrases that matter most. They do not overlap."""
    learned_phrases: bool
    """Whether the model was trained on the labels of phrases. Only then are `phrases` shown."""
