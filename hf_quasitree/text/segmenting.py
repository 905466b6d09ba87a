"""Fitting the words of `words.py` to a model: joining some into pieces that it knows, and cutting others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

from .markup import without_markup
from .words import UNSPACED, Sentence

LONGEST_WORD = 256
"""The characters of a word that are read."""
LONGEST_JOIN = 10
"""The most characters of a script without spaces that make one word. A letter with its marks counts as one."""
_SLASHES = frozenset(("/", "\\/"))

Word = tuple[str, int, int]
"""A word, with its start and its end in the text."""


@dataclass(frozen=True)
class WordRules:
    """How a tokenizer finds and spells words. A checkpoint keeps the rules with which its model was trained.

    Attributes:
        skip_markup: Whether to read only what a browser shows of HTML.
        join_unspaced: Whether a script without spaces is cut into the longest known pieces, and not into characters.
        fold_letters: Whether to look words up without the marks and variants that writers use or leave out at will.
        english_ids: In a vocabulary of many languages, the ids below this are the English pieces'. Only those are
            taken to have been mistyped, since among all the pieces most words would be a typo of one. Swapped letters
            in a long word are mended in any language.
        prefixes: Beginnings of words that are read as words of their own, so that a span can start after them.
        suffixes: The same for endings, such as Korean particles.
    """

    skip_markup: bool = False
    join_unspaced: bool = False
    fold_letters: bool = False
    english_ids: int | None = None
    prefixes: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Mapping[str, Any] | None) -> WordRules:
        """From `word_rules` in a tokenizer's config."""
        fields = (settings or {}).items()
        return cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in fields})  # type: ignore[arg-type]

    def as_settings(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items() if value
        }

    @property
    def is_multilingual(self) -> bool:
        return self.english_ids is not None

    @property
    def has_affixes(self) -> bool:
        return bool(self.prefixes or self.suffixes)


@dataclass(frozen=True)
class Segmenter:
    """`knows` says whether the vocabulary has a word whole. The default one leaves every word as it is."""

    rules: WordRules = WordRules()
    knows: Callable[[str], bool] = frozenset[str]().__contains__

    def visible(self, text: str) -> str:
        """What is read of a text, with every character in its place."""
        return without_markup(text) if self.rules.skip_markup else text

    def words_to_read(self, text: str, wanted: int) -> int:
        """How many words must be split off the text, for `wanted` to be left after joining."""
        return wanted * LONGEST_JOIN if self._may_join(text) else wanted

    def segment(self, sentence: Sentence) -> Sentence:
        if not sentence.offsets or not self._may_change("".join(sentence.words)):
            return sentence
        words = [(word, *offsets) for word, offsets in zip(sentence.words, sentence.offsets, strict=True)]
        words = self._joined_at_slashes(words)
        if self.rules.join_unspaced:
            words = list(self._longest_pieces(words))
        if self.rules.has_affixes:
            words = [part for word in words for part in self._apart_from_affixes(word)]
        return Sentence([word for word, _, _ in words], [(start, end) for _, start, end in words])

    def _may_change(self, text: str) -> bool:
        return "/" in text or self.rules.has_affixes or self._may_join(text)

    def _may_join(self, text: str) -> bool:
        return self.rules.join_unspaced and not text.isascii() and bool(UNSPACED.search(text))

    def _joined_at_slashes(self, words: list[Word]) -> list[Word]:
        """Undoes the split at a slash where the vocabulary has the whole, such as "and/or"."""
        joined: list[Word] = []
        for word in words:
            joined.append(word)
            last_three = joined[-3:]
            if len(last_three) == 3 and last_three[1][0] in _SLASHES and _all_touch(last_three):
                whole = _join(last_three)
                if self.knows(whole[0]):
                    joined[-3:] = [whole]
        return joined

    def _longest_pieces(self, words: list[Word]) -> Iterator[Word]:
        """Goes from left to right, and takes each time the most characters that make a known piece."""
        first = 0
        while first < len(words):
            piece, start, end = words[first]
            longest = words[first]
            following = first + 1
            for last in range(first + 1, min(first + LONGEST_JOIN, len(words)) if UNSPACED.match(piece) else 0):
                character, its_start, its_end = words[last]
                if its_start != end or not UNSPACED.match(character):
                    break
                piece += character
                end = its_end
                if self.knows(piece):
                    longest = (piece, start, end)
                    following = last + 1
            yield longest
            first = following

    def _apart_from_affixes(self, word: Word) -> list[Word]:
        """The word, cut after every prefix that it starts with and before every suffix that it ends in."""
        text, start, end = word
        has_invisibles = len(text) != end - start  # Then the places of its parts are not known.
        if has_invisibles or len(text) > LONGEST_WORD:
            return [word]
        lower = text.lower()
        cuts = {len(prefix) for prefix in self.rules.prefixes if lower.startswith(prefix)}
        cuts |= {len(text) - len(suffix) for suffix in self.rules.suffixes if lower.endswith(suffix)}
        bounds = sorted({0, len(text)} | {cut for cut in cuts if 0 < cut < len(text)})
        return [(text[left:right], start + left, start + right) for left, right in pairwise(bounds)]


def _all_touch(words: list[Word]) -> bool:
    return all(end == start for (_, _, end), (_, start, _) in pairwise(words))


def _join(words: list[Word]) -> Word:
    return "".join(text for text, _, _ in words), words[0][1], words[-1][2]
