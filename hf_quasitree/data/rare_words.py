"""Keeping out of a model the words that could give someone away: names, PINs, addresses, order numbers.

Such a word is replaced before anything learns from its text, so the weights are the same whatever it was. Keeping it
out of the tables alone would not do: the other weights learn it well enough that trying candidates finds it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import regex

from ..text.tree import Tree
from ..text.words import distinct_spellings, normalize, spellings_of_run, split_sentences
from .privacy import shared_parts

if TYPE_CHECKING:
    from datasets import Dataset

_RAREST_PUBLIC = 3e-7
"""The least share of a language's words that a public word has. English has some 50,000 that are commoner."""
_LETTERS = regex.compile(r"[\p{L}\p{M}\u200c\u200d]+")  # Indic scripts need the vowel signs and the joiners.
_SPACES = re.compile(r"(\s+)")
# The stand-ins are Unicode's characters for private use, which no vocabulary has.
_FIRST_STAND_IN = 0xE000
_STAND_INS = 6400


class RareWords:
    """Hides every word that is neither public nor in three of `texts`. Copies of a text count once.

    The ordinary words of `language` are public, and so are those that `is_public` accepts.
    """

    def __init__(
        self, texts: Iterable[str], is_public: Callable[[str], bool], language: str, public_texts: Iterable[str] = ()
    ) -> None:
        self.common = shared_parts(texts, distinct_spellings).union(*map(distinct_spellings, public_texts))
        self.is_public = is_public
        self.language = language
        self._plain_runs: set[str] = set()
        """The runs of characters between spaces that are known to have no word to hide."""

    def hides(self, word: str) -> bool:
        """Whether a word is hidden.

        A lone character tells nothing. A number of three digits or more may be a secret, even if a vocabulary has it.
        """
        spelling = normalize(word, lower=True)
        if spelling in self.common or sum(map(str.isalnum, spelling)) < 2:
            return False
        if sum(map(str.isdigit, spelling)) > 2:
            return True
        if self.is_public(spelling):
            return False
        return not all(_is_ordinary(part, self.language) for part in spelling.split("-"))

    def hide(self, row: Sequence[Any]) -> list[Any]:
        """A row's strings, lists of words or trees, with stand-ins for the hidden words.

        A word has one stand-in throughout the row, so the words that a pair's texts share still match.
        """
        stand_ins: dict[str, str] = {}

        def shown(word: str) -> str:
            if not self.hides(word):
                return word
            return stand_ins.setdefault(word.lower(), chr(_FIRST_STAND_IN + len(stand_ins) % _STAND_INS))

        def in_text(text: Any) -> Any:
            if isinstance(text, Tree):
                return text.replace(words=list(map(shown, text.words)))
            if not isinstance(text, str):
                return list(map(shown, text))
            runs = [run for run in dict.fromkeys(text.split()) if run not in self._plain_runs and self._hides_in(run)]
            changed = {run: in_run(run) for run in runs}
            return "".join(changed.get(part, part) for part in _SPACES.split(text)) if changed else text

        def in_run(run: str) -> str:
            parts: list[str] = []
            done = 0
            for words, offsets in split_sentences(run):
                for word, (start, end) in zip(words, offsets or (), strict=True):
                    stand_in = shown(word)
                    if stand_in != word:
                        parts += [run[done:start], stand_in]
                        done = end
            return "".join([*parts, run[done:]])

        return list(map(in_text, row))

    def _hides_in(self, run: str) -> bool:
        hides = any(map(self.hides, spellings_of_run(run)))
        if not hides:
            self._plain_runs.add(run)
        return hides


def _is_ordinary(word: str, language: str) -> bool:
    from langcodes import Language
    from wordfreq.preprocess import preprocess_text

    ordinary = ordinary_words(language)
    return bool(ordinary) and preprocess_text(word, Language.get(language)) in ordinary


@cache
def ordinary_words(language: str) -> dict[str, float]:
    """The ordinary words of a language, each with its share of the language, the commonest first."""
    import langcodes
    import wordfreq

    if not langcodes.tag_is_valid(language):
        return {}
    # wordfreq may list the language by another code, such as `nb` for `no`.
    listed = langcodes.closest_supported_match(language, list(wordfreq.available_languages()))
    if not listed:
        return {}
    shares = wordfreq.get_frequency_dict(listed)
    return {word: share for word, share in shares.items() if share >= _RAREST_PUBLIC and _LETTERS.fullmatch(word)}


def texts_to_learn(split: Dataset) -> list[list[str]]:
    """An encoded split's rows of texts, with the rare words hidden if it was prepared so."""
    name = "public_texts" if "public_texts" in split.column_names else "texts"
    return split.with_format("arrow")[name][:].to_pylist()
