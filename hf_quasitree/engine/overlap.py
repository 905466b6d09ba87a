"""How far two texts share their words, as the cosine of TF-IDF over hashed stems, and their embeddings' products."""

from __future__ import annotations

from typing import Any

import numpy as np

from .jit.decorators import inline, kernel
from .words.segmenting import END, START
from .words.spelling import Style, new_speller, spell

TERMS = 48
"""A text keeps those with the lowest hashes, which for long texts is a fair sample of what any two share."""
BUCKETS = 2**22
SKETCH_SIZE = 128
_STEM = 5
_MIXER = np.uint64(0x5851F42D4C957F2D)


@kernel
def find_terms(style: Style, codes: np.ndarray, spans: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """`[texts, TERMS]`: each text's distinct terms, ascending, and then zeros. From the fields of `Words`."""
    terms = np.zeros((len(bounds) - 1, TERMS), np.int32)
    speller = new_speller(style)
    for text in range(len(terms)):
        for word in range(bounds[text], bounds[text + 1]):
            size = spell(speller, codes, spans[word, START], spans[word, END])
            _insert(terms[text], _stem(speller.spelling, size))
    return terms


@kernel
def sketch(terms: np.ndarray, counts: np.ndarray, texts: int) -> np.ndarray:
    """Vectors of length 1, whose products come near `overlap`. `counts` says how many of all `texts` have each term."""
    vectors = np.zeros((len(terms), SKETCH_SIZE), np.float32)
    for text in range(len(terms)):
        squares = 1e-9
        for term in terms[text]:
            weight = _weight(term, counts, texts)
            vectors[text, (term >> 1) % SKETCH_SIZE] += weight if term & 1 else -weight
            squares += weight * weight
        for column in range(SKETCH_SIZE):
            vectors[text, column] /= np.sqrt(squares)
    return vectors


@kernel
def overlap(ours: np.ndarray, terms: np.ndarray, others: np.ndarray, counts: np.ndarray, texts: int) -> np.ndarray:
    """For each row of terms in `ours`, its cosine with the rows of `terms` that its row of `others` numbers."""
    cosines = np.zeros(others.shape, np.float32)
    own_squares = np.empty(TERMS)
    for text, own in enumerate(ours):
        own_total = 1e-9
        for at in range(TERMS):
            own_squares[at] = _weight(own[at], counts, texts) ** 2
            own_total += own_squares[at]
        for place, other in enumerate(others[text]):
            shared = 0.0
            total = 1e-9
            at = 0
            for term in terms[other]:
                if not term:
                    break
                while at < TERMS - 1 and 0 < own[at] < term:
                    at += 1
                square = own_squares[at] if own[at] == term else _weight(term, counts, texts) ** 2
                shared += square * (own[at] == term)
                total += square
            cosines[text, place] = shared / np.sqrt(total * own_total)
    return cosines


@kernel
def products(ours: np.ndarray, embeddings: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each embedding in `ours`, its product with those that its row of `others` numbers. All are in 8 bits."""
    sums = np.empty(others.shape, np.float32)
    for text, own in enumerate(ours):
        for place, other in enumerate(others[text]):
            theirs = embeddings[other]
            total = np.int32(0)
            for column in range(len(own)):
                total = np.int32(total + np.int32(own[column]) * np.int32(theirs[column]))
            sums[text, place] = total
    return sums


@inline
def _weight(term: int, counts: np.ndarray, texts: int) -> float:
    return 1 + np.log(np.float32(1 + texts) / np.float32(1 + counts[term])) if term else 0.0


@inline
def _stem(word: np.ndarray, size: int) -> int:
    """The term of a plain word's first letters, or of all of any other word. 0 for ASCII punctuation."""
    letters = marks = 0
    for at in range(size):
        is_letter = 0x61 <= word[at] <= 0x7A
        letters += is_letter
        marks += not (is_letter or 0x30 <= word[at] <= 0x39 or word[at] > 0x7F)
    if marks == size:
        return 0
    value = np.uint64(0)
    for at in range(min(size, _STEM) if letters == size else size):
        value = _hashed(value, word[at])
    return int(np.int64(value * _MIXER) >> 40) % (BUCKETS - 1) + 1


@inline
def _hashed(value: Any, code: int) -> Any:
    """FNV-1a in 40 bits, gone on with a character's UTF-8."""
    later = (code > 0x7F) + (code > 0x7FF) + (code > 0xFFFF)
    byte = code >> 6 * later | (0xFF80 >> later & 0xFF if later else 0)
    hashed = np.uint64(value)
    for following in range(later, -1, -1):
        hashed = (hashed ^ np.uint64(byte)) * np.uint64(16777619) & np.uint64(2**40 - 1)
        byte = 0x80 | code >> 6 * max(following - 1, 0) & 0x3F
    return hashed


@inline
def _insert(terms: np.ndarray, term: int) -> None:
    """In order, unless it is there. The highest falls off the end."""
    for at in range(TERMS):
        if terms[at] == term or not term:
            return
        if not terms[at] or terms[at] > term:
            terms[at], term = term, terms[at]
