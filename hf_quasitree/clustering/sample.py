"""The messages in which topics are looked for. A few thousand show every topic that is large enough to matter."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from heapq import nsmallest
from zlib import crc32

import numpy as np

from ..data.languages import languages_of
from ..serving.with_engine import ChainModel
from ..text.words import normalize
from .neighbours import nearest_neighbours, principal_vectors, smoothed
from .signatures import Signatures
from .weighed_texts import WeighedText, weigh, without_light_endings

_MOST_TEXTS = 5000
_LEAST_WEIGHT = 0.15
_MOST_COPIES = 10
"""Enough for a message that is sent again and again to be a topic, and too few for it to crowd the others out."""


@dataclass(frozen=True)
class Sample:
    """Each field but `signatures` has a row for each message. Those are in random order."""

    texts: list[str]
    signatures: Signatures
    weighed: list[WeighedText]
    """The texts without their light endings and their signatures, from which all the rest is made."""
    languages: np.ndarray
    embeddings: np.ndarray
    vectors: np.ndarray
    """The embeddings along their principal directions."""
    neighbours: np.ndarray
    smooth: np.ndarray
    """The vectors, averaged with their neighbours'."""

    @classmethod
    def of(cls, base: ChainModel, copies: Counter[str]) -> Sample:
        """From how often each text occurs. There must be at least two in all, and none may be blank."""
        texts = _drawn(copies)
        trimmed = without_light_endings(base, texts)
        signatures = Signatures.of(base, texts, trimmed)
        own_texts = list(map(signatures.strip, trimmed))
        weighed = list(weigh(base, own_texts))
        words = [text.heavy_words(_LEAST_WEIGHT) for text in weighed]
        languages = np.array(languages_of(list(map(" ".join, words))))
        embeddings = base.embed(own_texts)
        vectors = principal_vectors(embeddings)
        neighbours = nearest_neighbours(vectors, words, languages)
        smooth = smoothed(vectors, neighbours)
        return cls(texts, signatures, weighed, languages, embeddings, vectors, neighbours, smooth)


def _drawn(copies: Counter[str]) -> list[str]:
    """By a hash of their words, so that neither the rows' order nor the style of their quotation marks matters."""
    lots = (
        (crc32(f"{copy} {normalize(text)}".encode(errors="replace")), text)
        for text, times in copies.items()
        for copy in range(min(times, _MOST_COPIES))
    )
    return [text for _, text in nsmallest(_MOST_TEXTS, lots)]
