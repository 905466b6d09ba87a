"""Keeping out of a model the words that could give someone away: names, PINs, addresses, order numbers.

Such a word is replaced before anything learns from its text, so the weights are the same whatever it was. Keeping it
out of the tables alone would not do: the other weights learn it well enough that trying candidates finds it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import regex

from ..text.tree import Tree
from ..text.words import distinct_spellings, normalize, spellings_of_run, split_sentences
from .privacy import shared_parts

_RAREST_PUBLIC = 3e-7  # As a share of a language's words. English has some 50,000 that are commoner.
_LETTERS = regex.compile(r"[\p{L}\p{M}\u200c\u200d]+")  # With the vowel signs and joiners of Indic scripts.
_SPACES = re.compile(r"(\s+)")
_FIRST_STAND_IN, _STAND_INS = 0xE000, 6400  # Unicode's characters for private use, which no vocabulary has.


class RareWords:
    """Hides every word that is neither public nor in three of `texts`. Copies of a text count once.

    The ordinary words of `language` are public, and so are those that `is_public` accepts.
    """

    def __init__(
        self, texts: Iterable[str], is_public: Callable[[str], bool], language: str, public_texts: Iterable[str] = ()
    ) -> None:
        self.common = shared_parts(texts, distinct_spellings).union(*map(distinct_spellings, public_texts))
        self.is_public, self.language = is_public, language
        self._plain_runs: set[str] = set()  # Those between spaces that are known to hide nothing.

    def hides(self, word: str) -> bool:
        """A lone character tells nothing. A longer number may be a secret, even if a vocabulary has it."""
        spelling = normalize(word, lower=True)
        if spelling in self.common or sum(map(str.isalnum, spelling)) < 2:
            return False
        if sum(map(str.isdigit, spelling)) > 2:
            return True
        return not (self.is_public(spelling) or all(_is_ordinary(part, self.language) for part in spelling.split("-")))

    def hide(self, row: Sequence[Any]) -> list[Any]:
        """A row's strings, lists of words or trees. A word has one stand-in throughout, so a pair's matches stay."""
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
                    if (stand_in := shown(word)) != word:
                        parts += run[done:start], stand_in
                        done = end
            return "".join([*parts, run[done:]])

        return list(map(in_text, row))

    def _hides_in(self, run: str) -> bool:
        if not (hides := any(map(self.hides, spellings_of_run(run)))):
            self._plain_runs.add(run)
        return hides


def _is_ordinary(word: str, language: str) -> bool:
    from langcodes import Language
    from wordfreq.preprocess import preprocess_text

    ordinary = ordinary_words(language)
    return bool(ordinary) and preprocess_text(word, Language.get(language)) in ordinary


@cache
def ordinary_words(language: str) -> dict[str, float]:
    """Each with its share of the language, the commonest first. wordfreq may list it by another code: `nb` for `no`."""
    import langcodes
    import wordfreq

    is_code = langcodes.tag_is_valid(language)
    listed = is_code and langcodes.closest_supported_match(language, list(wordfreq.available_languages()))
    shares = wordfreq.get_frequency_dict(listed) if listed else {}
    return {word: share for word, share in shares.items() if share >= _RAREST_PUBLIC and _LETTERS.fullmatch(word)}


def texts_to_learn(split: Any) -> list[list[str]]:
    """An encoded split's rows of texts, with the rare words hidden if it was prepared so."""
    name = "public_texts" if "public_texts" in split.column_names else "texts"
    return split.with_format("arrow")[name][:].to_pylist()
