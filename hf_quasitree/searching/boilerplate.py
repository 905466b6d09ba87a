"""The wording that many texts share, such as a ticket's form or a mail's footer."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import median

from ..text.words import is_blank

_PASSAGE = 4
"""The tokens in a passage. A line's end is a token, so that a heading of two words is a passage too."""
_FEWEST_CHARACTERS = 80
_LEAST_SHARE = 0.05
"""Boilerplate must fill that many characters of a text, and this share of it.

Less than either is a few turns of phrase, such as "how do I reset my", which are part of what the text says.
"""
_FEWEST_OWN_WORDS = 3
_SAMPLED_TEXTS = 500
_SAMPLED_ENDS = 3000
"""The number of characters that are sampled at each end of a long text."""


@dataclass(frozen=True)
class Boilerplate:
    """Passages, in lower case, that count for nothing when two texts are compared."""

    passages: frozenset[str] = frozenset()

    @classmethod
    def of(cls, texts: Sequence[str]) -> Boilerplate:
        """What many of these distinct texts share, if they also say something of their own.

        Texts that differ in only a word or two are copies of one text, and what they share is what they say.
        """
        sample = list(map(_both_ends, texts[:: len(texts) // _SAMPLED_TEXTS + 1]))
        long_enough = [text for text in sample if len(text) > _FEWEST_CHARACTERS]
        counts = Counter(chain.from_iterable(set(_passages(_tokens(text))) for text in long_enough))
        many = _many_of(len(sample))
        shared = cls(frozenset(passage for passage, count in counts.items() if count >= many))
        own_words: defaultdict[str, list[int]] = defaultdict(list)
        for text in long_enough:
            own = shared._without_passages(text)
            if own != text:
                count = len(own.split())
                for passage in shared.passages.intersection(_passages(_tokens(text))):
                    own_words[passage].append(count)
        still_many = {passage: found for passage, found in own_words.items() if len(found) >= many}
        return cls(frozenset(passage for passage, found in still_many.items() if median(found) >= _FEWEST_OWN_WORDS))

    def strip(self, text: str) -> str:
        """The text's own words. A text that has none is left whole."""
        own = self._without_passages(text)
        return text if own != text and is_blank(own) else own

    def _without_passages(self, text: str) -> str:
        if not self.passages:
            return text
        tokens = _tokens(text)
        shared_places: set[int] = set()
        for start, passage in enumerate(_passages(tokens)):
            if passage in self.passages:
                shared_places.update(range(start, start + _PASSAGE))
        shared_characters = sum(len(tokens[place]) + 1 for place in shared_places)
        if shared_characters < max(_FEWEST_CHARACTERS, _LEAST_SHARE * len(text)):
            return text
        return " ".join(token for place, token in enumerate(tokens) if place not in shared_places and token != "\n")


def _many_of(texts: int) -> float:
    """How many of this many texts must share a passage for it to be boilerplate.

    That is most of a handful, or one in fifty of a larger number, since a file may hold several forms.
    """
    most = max(3, texts // 2 + 1)
    return max(min(most, 5), texts / 50)


def _both_ends(text: str) -> str:
    if len(text) <= 2 * _SAMPLED_ENDS:
        return text
    return f"{text[:_SAMPLED_ENDS]} {text[-_SAMPLED_ENDS:]}"


def _tokens(text: str) -> list[str]:
    """The runs between spaces, with a line's end before each line and after the last. Blank lines are left out."""
    tokens = ["\n"]
    for line in text.splitlines():
        if words := line.split():
            tokens += [*words, "\n"]
    return tokens


def _passages(tokens: Sequence[str]) -> Iterator[str]:
    for start in range(len(tokens) - _PASSAGE + 1):
        yield " ".join(tokens[start : start + _PASSAGE]).lower()
