"""Telling a slip of the keyboard from another English word, by wordfreq's list of 320,000 spellings."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from string import ascii_lowercase

from .wording import has_negation

_SHORTEST = 4
_LONGEST = 20
_COMMON = 1e-6
_MISSPELLED_AT_MOST = 6e-7
_TIMES_RARER = 100
_DOUBLE_LETTER = re.compile(r"(.)\1(?!ed|ing|er)")  # Before these endings it matters: "planed" is not "planned".
_TWO_VOWELS = re.compile(r"(?=[aeiou]{2})")


def is_a_word(spelling: str) -> bool:
    return spelling in _frequencies()


@lru_cache(2**16)
def corrections(spelling: str) -> frozenset[str]:
    """The common words for which a spelling in lower case may be a slip. A real word is a slip for none."""
    frequency = _frequencies().get(spelling, 0)
    if frequency > _MISSPELLED_AT_MOST or not _SHORTEST <= len(spelling) <= _LONGEST:
        return frozenset()
    if frequency:
        # The list also has the commonest misspellings, which only their kind tells from rare words such as "stent".
        meant = _usually_misspelled().get(spelling)
        if meant and _frequencies()[meant] >= _TIMES_RARER * frequency:
            return frozenset([meant])
        return frozenset()
    words = {word for word in _one_edit_from(spelling) if _frequencies().get(word, 0) >= _COMMON}
    negations = set(filter(has_negation, words))  # "shouldt" may be "shouldn't", and so it is never "should".
    return frozenset(negations or words)


@cache
def _frequencies() -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict("en")


@cache
def _usually_misspelled() -> dict[str, str]:
    """Common words by their spellings with a double letter single, as "adress", or two vowels swapped, as "recieve"."""
    words: dict[str, str] = {}
    for word, frequency in _frequencies().items():
        if frequency < _COMMON:
            continue
        for double in _DOUBLE_LETTER.finditer(word, 1):
            words.setdefault(word[: double.start()] + word[double.start() + 1 :], word)
        for vowels in _TWO_VOWELS.finditer(word, 1):
            words.setdefault(_swapped(word, vowels.start()), word)
    return words


def _one_edit_from(spelling: str) -> set[str]:
    """The spellings with one letter added, dropped, changed or swapped.

    The first letter stays, since it may negate, as in "atypical".
    """
    edits = set()
    for place in range(1, len(spelling) + 1):
        start = spelling[:place]
        edits.add(start + spelling[place + 1 :])
        edits.add(_swapped(spelling, place))
        for letter in ascii_lowercase:
            edits.add(start + letter + spelling[place:])
            edits.add(start + letter + spelling[place + 1 :])
    return edits


def _swapped(word: str, place: int) -> str:
    return word[:place] + word[place : place + 2][::-1] + word[place + 2 :]
