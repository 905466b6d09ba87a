"""From labelled pairs to what a reranker must learn: near misses, copies, and that order matters."""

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

Pair = tuple[str, str, bool]

_NEAR_MISSES = 2
_COPIES_SHARE, _ORDER_SHARE, _MOST_ORDER_LESSONS = 0.03, 0.25, 4000
_DIRECTED = (
    *("from {} to {}", "{} to {}", "{} into {}", "{} better than {}", "{} cheaper than {}", "{} before {}"),
    *("{} instead of {}", "switch from {} to {}", "convert {} to {}", "replace {} with {}", "travel from {} to {}"),
)
_UNDIRECTED = ("{} and {}", "{} or {}", "between {} and {}", "{} vs {}")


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
        return np.flatnonzero(np.bincount(self.groups)[self.groups] > 1)


class Shortlists(NamedTuple):
    """An entry for each hit of some queries, in order, without the query itself."""

    queries: np.ndarray
    pairs: list[tuple[str, str]]
    scores: np.ndarray
    are_same: np.ndarray

    @classmethod
    def of(cls, index: Index, questions: Questions, queries: np.ndarray) -> Shortlists:
        """The ids in `index` are the numbers of the `questions`."""
        texts, groups = questions
        found = zip(queries, index.search([texts[query] for query in queries], SHORTLIST + 1), strict=True)
        hits = [(query, hit["id"], hit["score"]) for query, own in found for hit in own if hit["score"] < 1]
        owners, others, scores = map(np.array, zip(*hits, strict=True))
        pairs = [(texts[query], texts[other]) for query, other, _ in hits]
        return cls(owners, pairs, scores, groups[owners] == groups[others])

    def first_is_right(self, scores: np.ndarray) -> np.ndarray:
        """For each query."""
        order = np.lexsort((-scores, self.queries))
        return self.are_same[order[np.unique(self.queries[order], return_index=True)[1]]]

    def near_misses(self) -> Iterator[Pair]:
        """Each query's best hits that are not known to be its duplicates."""
        taken: Counter[int] = Counter()
        for query, pair, are_same in zip(self.queries.tolist(), self.pairs, self.are_same, strict=True):
            taken[query] += not are_same
            if not are_same and taken[query] <= _NEAR_MISSES:
                yield *pair, False


def copies(texts: Sequence[str], pairs: int, random: Random) -> Iterator[Pair]:
    """With and without their last mark, since an exact copy needs no teaching."""
    for text in random.choices(texts, k=round(_COPIES_SHARE * pairs)):
        yield text, random.choice((text, text.rstrip("?.!") or text)), True


def order_lessons(texts: Sequence[str], pairs: int, random: Random) -> Iterator[Pair]:
    """English phrases around two of the texts' words, after a text's opening. Swapping them changes only some.

    These pairs are new texts, and would count as such toward the three that a table's row needs. So they hold only
    words and openings that three of the user's texts share.
    """
    counts = Counter(word for text in texts for word in _long_words(text))
    most_uses = max(10, len(texts) // 200)
    words = sorted(word for word in shared_parts(texts, _long_words) if counts[word] <= most_uses)
    shared_openings = shared_parts(texts, _openings)
    for text in random.choices(texts, k=min(round(_ORDER_SHARE * pairs), _MOST_ORDER_LESSONS) if len(words) > 1 else 0):
        first, second = random.sample(words, 2)
        opening = random.choice([opening for opening in _openings(text) if opening in shared_openings])
        ending = random.choice(("", "?", "?"))
        phrase, kind = random.choice(_DIRECTED), random.random()
        if kind < 0.6:
            one, other = phrase.format(first, second), phrase.format(second, first)
        elif kind < 0.75:
            one, other = ((phrase := random.choice(_UNDIRECTED)).format(first, second), phrase.format(second, first))
        else:
            one, other = phrase.format(first, second), phrase.format(first, second) + random.choice((" now", " please"))
        yield f"{opening} {one}{ending}".strip(), f"{opening} {other}{ending}".strip(), kind >= 0.6


def _long_words(text: str) -> set[str]:
    return {word for word in text.split() if word.isalpha() and len(word) > 3}


def _openings(text: str) -> list[str]:
    """Its first words, from none to five."""
    words = text.split()
    return [" ".join(words[:length]) for length in range(6)]
