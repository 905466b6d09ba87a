"""The content of an explanation, apart from how it is found and drawn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Verdict(NamedTuple):
    label: str
    score: float


class Word(NamedTuple):
    text: str
    matched: bool = False
    """Whether the other text of the pair has it too."""
    gate: float | None = None
    """MCSM's gate, averaged over channels and blocks: how far the word was replaced by its context."""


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
    """Children first. Empty for a pair."""
