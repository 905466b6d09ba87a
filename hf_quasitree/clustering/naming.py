"""Each topic's telling words, and a name made of them that no other topic has."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, count
from statistics import fmean

import numpy as np

from ..serving.text_model import TextModel
from .sample import Sample
from .terms import STEM, term_counts
from .weighed_texts import WeighedText

_NOT_FOR_A_NAME = re.compile(r"^[\W\d_]+$|[@,:/\\]|\d{3}|.{30}")
"""A number, an address or a code. A name becomes a label, where such a mark might also be read as a separator."""
_FEWEST_TEXTS_IN_A_LANGUAGE = 5
# These two are shares of the weight of a text's heaviest word.
_READ = 0.03
_HEAVY = 0.4
_USUALLY = 0.6
_LEAST_SURPRISE = 0.01
"""That of a word which is as common elsewhere. A file's only topic has no other kind."""
_CANDIDATES = 40
_LEAST_SCORE = 0.02
"""That of a telling word, as a share of the best word's score."""
_TELLING_WORDS = 8
_WORDS_IN_A_NAME = 3
_SAME_WORD = 0.8
"""From this cosine, one word is a form or a translation of the other."""


def name_topics(
    base: TextModel, sample: Sample, members: Sequence[np.ndarray], centres: np.ndarray
) -> Iterator[tuple[str, list[str]]]:
    """The name and the telling words of each topic, whose `members` are rows of the sample."""
    usable = _usable_words(sample.weighed)
    vocabulary, has_word = term_counts(usable)
    main_language = _main_language(sample.languages)
    is_in_main_language = sample.languages == main_language
    taken: set[frozenset[str]] = set()
    for rows, centre in zip(members, centres, strict=True):
        others = np.arange(len(usable))
        if is_in_main_language[rows].sum() >= _FEWEST_TEXTS_IN_A_LANGUAGE:
            rows = rows[is_in_main_language[rows]]
            others = others[is_in_main_language]
        here = has_word.column_counts(rows) / len(rows)
        everywhere = has_word.column_counts(others) / len(others)
        words = _telling_words(base, vocabulary, here, everywhere, centre)
        texts = [usable[row] for row in rows]
        chosen = next(choice for choice in _choices(words, texts) if frozenset(choice) not in taken)
        taken.add(frozenset(chosen))
        yield " ".join(chosen), words


def _usable_words(texts: Sequence[WeighedText]) -> list[list[str]]:
    """Each text's words that could be in a name. Those such as "my" and "the" are seldom heavy, in any language."""
    heavy = [text.heavy_words(_HEAVY) for text in texts]
    times_heavy = Counter(chain.from_iterable(heavy))
    times_read = Counter(chain.from_iterable(text.heavy_words(_READ) for text in texts))
    usable = {
        word
        for word, times in times_heavy.items()
        if times >= _USUALLY * times_read[word] and not _NOT_FOR_A_NAME.search(word)
    }
    return [[word for word in words if word in usable] for words in heavy]


def _main_language(languages: np.ndarray) -> str:
    """The commonest one, or English if that is at least half as common."""
    texts = Counter(languages.tolist())
    texts["en"] *= 2
    return max(texts, key=texts.__getitem__)


def _telling_words(
    base: TextModel, vocabulary: np.ndarray, here: np.ndarray, everywhere: np.ndarray, centre: np.ndarray
) -> list[str]:
    """Those that are common in the topic, rare elsewhere and near its centre in meaning, the most telling first.

    `here` and `everywhere` are the shares of the topic's texts, and of all texts, that have each word.
    """
    present = np.flatnonzero(here)
    surprise = np.log(here[present] / everywhere[present]).clip(min=_LEAST_SURPRISE)
    distinctness = here[present] * surprise
    best = np.argsort(-distinctness, kind="stable")[:_CANDIDATES]
    words = vocabulary[present[best]].tolist()
    embeddings = base.embed(words)
    scores = distinctness[best] * (embeddings @ centre).clip(min=0) ** 2
    chosen: list[int] = []
    for word in np.argsort(-scores, kind="stable"):
        is_new = (embeddings[chosen] @ embeddings[word] < _SAME_WORD).all()
        has_new_stem = all(_stems(words[word]).isdisjoint(_stems(words[other])) for other in chosen)
        if is_new and has_new_stem and scores[word] >= _LEAST_SCORE * scores.max():
            chosen.append(word)
    return [words[word] for word in chosen[:_TELLING_WORDS]]


def _stems(word: str) -> set[str]:
    return {part[:STEM] for part in word.split("-")}


def _choices(words: list[str], texts: Sequence[list[str]]) -> Iterator[list[str]]:
    """Names as lists of words, the best first. The words stand in the order in which the texts have them."""

    def place(word: str) -> float:
        return fmean(text.index(word) / len(text) for text in texts if word in text)

    shortest = sorted(words[:_WORDS_IN_A_NAME], key=place) or ["topic"]
    yield shortest
    for last in range(_WORDS_IN_A_NAME, len(words)):
        yield sorted(words[: last + 1], key=place)
    for number in count(2):
        yield [*shortest, str(number)]
