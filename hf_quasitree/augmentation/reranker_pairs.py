"""Further pairs for a reranker to train on: near misses from an Index, copies, and pairs that differ in word order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..data.privacy import shared_parts
from ..searching.index import Index
from ..searching.reranker import SHORTLIST

_NEAR_MISSES = 2
_COPIES_SHARE = 0.03
_ORDER_SHARE = 0.25
_MOST_ORDER_PAIRS = 4000
_DIRECTED = (
    *("from {} to {}", "{} to {}", "{} into {}", "{} better than {}", "{} cheaper than {}", "{} before {}"),
    *("{} instead of {}", "switch from {} to {}", "convert {} to {}", "replace {} with {}", "travel from {} to {}"),
)
_UNDIRECTED = ("{} and {}", "{} or {}", "between {} and {}", "{} vs {}")


class Pair(NamedTuple):
    first: str
    second: str
    are_same: bool


class Questions(NamedTuple):
    """Distinct texts, and for each the number of its group of known duplicates."""

    texts: list[str]
    groups: np.ndarray

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Questions:
        numbers = {text: at for at, text in enumerate(dict.fromkeys(text for pair in pairs for text in pair[:2]))}
        links = np.array([[numbers[first], numbers[second]] for first, second, are_same in pairs if are_same]).T
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(numbers),) * 2)
        return cls(list(numbers), connected_components(graph, directed=False)[1])

    def with_duplicates(self) -> np.ndarray:
        """The numbers of the texts that have a known duplicate."""
        return np.flatnonzero(np.bincount(self.groups)[self.groups] > 1)


class Shortlists(NamedTuple):
    """What an Index found for some queries. Each field has an entry for each hit, and a query's hits are together."""

    queries: np.ndarray
    pairs: list[tuple[str, str]]
    scores: np.ndarray
    are_same: np.ndarray

    @classmethod
    def of(cls, index: Index, questions: Questions, queries: np.ndarray) -> Shortlists:
        """Searches for the texts whose numbers are `queries`, and leaves out exact copies. Ids are those numbers."""
        texts, groups = questions
        found = zip(queries, index.search([texts[query] for query in queries], SHORTLIST + 1), strict=True)
        hits = [(query, hit["id"], hit["score"]) for query, own in found for hit in own if hit["score"] < 1]
        owners, others, scores = map(np.array, zip(*hits, strict=True))
        pairs = [(texts[query], texts[other]) for query, other, _ in hits]
        return cls(owners, pairs, scores, groups[owners] == groups[others])

    def first_is_right(self, scores: np.ndarray) -> np.ndarray:
        """For each query, whether the hit with the highest of these scores is a known duplicate."""
        order = np.lexsort((-scores, self.queries))
        return self.are_same[order[np.unique(self.queries[order], return_index=True)[1]]]

    def near_misses(self) -> Iterator[Pair]:
        """Each query's best hits that are not known to be its duplicates."""
        taken: Counter[int] = Counter()
        for query, pair, are_same in zip(self.queries.tolist(), self.pairs, self.are_same, strict=True):
            if not are_same and taken[query] < _NEAR_MISSES:
                taken[query] += 1
                yield Pair(*pair, False)


def copies(texts: Sequence[str], pairs: int, random: Random) -> Iterator[Pair]:
    """Texts paired with themselves, half of them without their final punctuation. They add 3% to so many `pairs`."""
    for text in random.choices(texts, k=round(_COPIES_SHARE * pairs)):
        yield Pair(text, random.choice((text, text.rstrip("?.!") or text)), True)


def word_order_pairs(texts: Sequence[str], pairs: int, random: Random) -> Iterator[Pair]:
    """Made-up English pairs which teach that "A to B" differs from "B to A", while "A and B" equals "B and A".

    The privacy rule lets a model learn a word once three texts have it, and these pairs would count among the three. So
    they are made only of words and openings that three of the user's own texts share.
    """
    counts = Counter(word for text in texts for word in _long_words(text))
    most_uses = max(10, len(texts) // 200)
    words = sorted(word for word in shared_parts(texts, _long_words) if counts[word] <= most_uses)
    shared_openings = shared_parts(texts, _openings)
    if len(words) < 2:
        return
    for text in random.choices(texts, k=min(round(_ORDER_SHARE * pairs), _MOST_ORDER_PAIRS)):
        first, second = random.sample(words, 2)
        opening = random.choice([opening for opening in _openings(text) if opening in shared_openings])
        ending = random.choice(("", "?", "?"))
        one, other, are_same = _two_phrases(first, second, random)
        yield Pair(f"{opening} {one}{ending}".strip(), f"{opening} {other}{ending}".strip(), are_same)


def _two_phrases(first: str, second: str, random: Random) -> Pair:
    phrase = random.choice(_DIRECTED)
    chance = random.random()
    if chance < 0.6:
        return Pair(phrase.format(first, second), phrase.format(second, first), False)
    if chance < 0.75:
        phrase = random.choice(_UNDIRECTED)
        return Pair(phrase.format(first, second), phrase.format(second, first), True)
    return Pair(phrase.format(first, second), phrase.format(first, second) + random.choice((" now", " please")), True)


def _long_words(text: str) -> set[str]:
    return {word for word in text.split() if word.isalpha() and len(word) > 3}


def _openings(text: str) -> list[str]:
    """The text's beginnings, of zero to five words."""
    words = text.split()
    return [" ".join(words[:length]) for length in range(6)]
