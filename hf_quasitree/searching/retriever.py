"""Distinct texts as numbered nodes, and each query's nearest ones by meaning and by shared words together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import usearch.index

from ..engine.overlap import BUCKETS, TERMS, find_terms, overlap, products, sketch
from ..engine.words.splitter import Splitter
from ..serving.loaded import LoadedModel
from ..serving.text_model import CHUNK
from ..serving.threads import Threads
from ..text.segmenting import WordRules
from ..text.vocabulary import OpenVocabulary

WORDS_SHARE = 0.2
"""The part of a score that comes from shared words. The rest is the cosine of the embeddings."""
_LONG_WORDS_SHARE = 0.8
"""That part for two long documents, whose embeddings are alike whatever they say."""
# The part from shared words grows between these two numbers of words.
_SHORT = 100
_LONG = 1000
_EXACT_UP_TO = 12_000
"""Up to this many nodes, a search compares the query's bits with those of all."""
_LONGEST_READ = 16_384
"""The most words of a text that are read, which is as many as the base embeds."""
_LANDMARKS = 500
_BITS = 512
"""What the graph keeps of a text: on which side of so many planes it lies."""
# The bits give only a rough order, so at least so many nodes are scored in full, and twice as many as are wanted.
_CANDIDATES = 64
_CANDIDATES_AMONG_FEW = 128
_GRAPH: dict[str, Any] = {"connectivity": 16, "expansion_add": 64, "expansion_search": 64}


class Described(NamedTuple):
    """All that is compared of some texts."""

    embeddings: np.ndarray
    """The embeddings in 8 bits, each with a scale of its own."""
    norms: np.ndarray
    terms: np.ndarray
    word_counts: np.ndarray
    are_unreadable: np.ndarray
    """True for a text in a script that the model lacks. Its embedding says nothing, so only its words count."""

    def take(self, numbers: np.ndarray | slice) -> Described:
        return Described(*(field[numbers] for field in self))

    def put(self, numbers: np.ndarray | slice, others: Described) -> None:
        for field, other in zip(self, others, strict=True):
            field[numbers] = other


class Retriever:
    """USearch makes a shortlist from rough codes of each text's embedding and words, which is then scored in full.

    `describe` may be called at any time, but the other methods by only one thread at a time.
    """

    def __init__(self, model: LoadedModel) -> None:
        self.model = model
        self.threads = Threads()
        self.has_word_rules = model._vocabulary.rules != WordRules()
        """An index that was made with a model from before those rules keeps its terms and its scores."""
        self.vocabulary = model._vocabulary if self.has_word_rules else OpenVocabulary({}, lower=True)
        self.splitter = Splitter(self.vocabulary, _LONGEST_READ, truncate=True)
        self.nodes = self.describe([])
        self.counts = np.zeros(BUCKETS, np.int32)
        """For each term, the number of stored texts that have it."""
        self.texts = 0
        """The number of stored texts."""
        self.graph = _new_graph()

    def describe(self, texts: Sequence[str]) -> Described:
        """What is compared of these texts, none of which may be blank."""
        described = self._describe_chunk(list(texts[:CHUNK]))
        if len(texts) > CHUNK:
            described = Described(*(_with_more_rows(field, len(texts) - CHUNK) for field in described))
        for start in range(CHUNK, len(texts), CHUNK):
            described.put(slice(start, start + CHUNK), self._describe_chunk(list(texts[start : start + CHUNK])))
        return described

    def store(self, nodes: np.ndarray, described: Described) -> None:
        """Keeps the nodes. They count toward the words' weights from now on, but are found only once linked."""
        capacity = len(self.nodes.terms)
        missing = nodes.max(initial=-1) + 1 - capacity
        if missing > 0:
            more = max(missing, capacity // 4)
            self.nodes = Described(*(_with_more_rows(field, more) for field in self.nodes))
        self.nodes.put(nodes, described)
        self._count(described.terms, 1)

    def in_local_order(self, nodes: np.ndarray) -> np.ndarray:
        """The nodes with near texts together, so that each finds its part of the graph in the processor's cache.

        They come in waves that double in size, since a graph that is built one region at a time misses more.
        """
        if len(nodes) <= _EXACT_UP_TO + _LANDMARKS:
            return nodes
        landmarks = self.nodes.take(nodes[:: len(nodes) // _LANDMARKS])
        directions = landmarks.embeddings.T / landmarks.norms
        chunks = np.array_split(nodes, len(nodes) // CHUNK + 1)
        regions = np.concatenate([(self.nodes.embeddings[chunk] @ directions).argmax(axis=1) for chunk in chunks])
        _, waves = np.frexp(np.arange(len(nodes)))  # A position's binary exponent numbers its wave.
        return nodes[np.lexsort((regions, waves))]

    def link(self, nodes: np.ndarray) -> None:
        """Adds stored nodes to the graph, on one thread.

        Near texts that are linked at the same time miss each other, and their group falls apart.
        """
        self.graph.add(nodes, self._codes(self.nodes.take(nodes)), threads=1)

    def restore(self, content: bytes, nodes: np.ndarray) -> bool:
        """Loads a saved graph, and returns whether it could be read and links just these nodes.

        USearch may change its format.
        """
        try:
            self.graph.load(content)
        except (RuntimeError, ValueError):
            self.graph = _new_graph()
        if not np.array_equal(np.sort(np.asarray(self.graph.keys)), np.sort(nodes)):
            self.graph = _new_graph()
        return len(self.graph) == len(nodes)

    def remove(self, nodes: np.ndarray) -> None:
        self.graph.remove(nodes)
        self._count(self.nodes.terms[nodes], -1)

    def nearest(self, queries: Described, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and their scores, `[queries, up to count]`, the best first. Where there is none, the score is -inf."""
        if not len(self.graph):
            return np.zeros((len(queries.terms), 0), int), np.zeros((len(queries.terms), 0))
        is_small = len(self.graph) <= _EXACT_UP_TO
        wanted = min(max(_CANDIDATES_AMONG_FEW if is_small else _CANDIDATES, 2 * count), len(self.graph))
        threads = 1 if len(queries.terms) == 1 else self.threads.count()
        found = self.graph.search(self._codes(queries), wanted, exact=is_small, threads=threads)
        keys = np.atleast_2d(found.keys)
        counts = found.counts[:, None] if isinstance(found, usearch.index.BatchMatches) else keys.shape[1]
        is_found = np.arange(keys.shape[1]) < counts
        nodes = np.where(is_found, keys, 0).astype(np.int64)
        scores = np.where(is_found, self.scores(queries, nodes), -np.inf)
        rows = np.arange(len(nodes))[:, None]
        order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
        return nodes[rows, order], scores[rows, order]

    def scores(self, queries: Described, nodes: np.ndarray) -> np.ndarray:
        """The scores of each query with the nodes in its row of `nodes`."""
        lengths = self.nodes.norms[nodes] * queries.norms[:, None]
        by_meaning = products(queries.embeddings, self.nodes.embeddings, nodes) / lengths
        by_words = overlap(queries.terms, self.nodes.terms, nodes, self.counts, self.texts)
        shorter = np.minimum(self.nodes.word_counts[nodes], queries.word_counts[:, None])
        words_share = np.interp(np.log(shorter.clip(min=1)), np.log([_SHORT, _LONG]), [WORDS_SHARE, _LONG_WORDS_SHARE])
        words_share[self.nodes.are_unreadable[nodes] | queries.are_unreadable[:, None]] = 1
        return (1 - words_share) * by_meaning + words_share * by_words

    def _describe_chunk(self, texts: list[str]) -> Described:
        embeddings = _in_8_bits(self.model.embed(texts))
        norms = np.linalg.norm(embeddings.astype(np.float32), axis=1)
        are_unreadable = np.array([self.has_word_rules and self.vocabulary.is_unreadable(text) for text in texts], bool)
        if not texts:
            return Described(embeddings, norms, np.zeros((0, TERMS), np.int32), np.zeros(0, np.int64), are_unreadable)
        words = self.splitter.split(texts)
        terms = find_terms(self.splitter.style, words.codes, words.spans, words.bounds)
        return Described(embeddings, norms, terms, np.diff(words.bounds), are_unreadable)

    def _count(self, terms: np.ndarray, change: int) -> None:
        np.add.at(self.counts, terms.ravel(), np.int32(change))
        self.texts += change * len(terms)

    def _codes(self, described: Described) -> np.ndarray:
        """The graph's bits, of a vector whose two parts are scaled so that a cosine weighs them as a score does."""
        meaning = described.embeddings * (np.float32(1 - WORDS_SHARE) ** 0.5 / described.norms[:, None])
        words = WORDS_SHARE**0.5 * sketch(described.terms, self.counts, self.texts)
        vectors = np.hstack([meaning, words])
        return np.packbits(vectors @ _planes(vectors.shape[1]) > 0, axis=1)


def _new_graph() -> usearch.index.Index:
    return usearch.index.Index(ndim=_BITS, metric="hamming", dtype="b1", **_GRAPH)


@cache
def _planes(size: int) -> np.ndarray:
    """`[size, _BITS]`, at right angles to each other. Saved graphs depend on them, and this generator never changes."""
    square = np.random.RandomState(0).standard_normal((max(size, _BITS),) * 2)
    planes, triangle = np.linalg.qr(square)
    return (planes * np.sign(triangle.diagonal()))[:size, :_BITS].astype(np.float32)


def _with_more_rows(array: np.ndarray, rows: int) -> np.ndarray:
    larger = np.zeros((len(array) + rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def _in_8_bits(vectors: np.ndarray) -> np.ndarray:
    return np.rint(vectors * (127 / abs(vectors).max(axis=1, keepdims=True))).astype(np.int8)
