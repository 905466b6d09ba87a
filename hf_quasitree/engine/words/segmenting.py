"""Fitting a text's words to a vocabulary: `Segmenter` of `text/segmenting.py`, compiled.

Each step changes `spans[first:last]` in place, and returns the new `last`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...text.segmenting import LONGEST_JOIN
from ..jit.decorators import inline
from .characters import UNSPACED, kind_of
from .pieces import ABSENT, STARTS_A_PIECE, WHOLE, find, key_of
from .spelling import Speller, spell

START, END, KEY = range(3)
_SLASH = ord("/")


class Text(NamedTuple):
    """The first three of `Words`, while they are written."""

    codes: np.ndarray
    places: np.ndarray
    spans: np.ndarray


@inline
def join_at_slashes(table: np.ndarray, speller: Speller, text: Text, first: int, last: int) -> int:
    codes, _, spans = text
    kept = first
    for word in range(first, last):
        set_span(spans, kept, spans[word, START], spans[word, END])
        kept += 1
        if kept >= first + 3 and codes[spans[kept - 2, END] - 1] == _SLASH:
            is_slash = spans[kept - 2, END] - spans[kept - 2, START] <= len("\\/")
            if is_slash and _touches_previous(text, kept - 2) and _touches_previous(text, kept - 1):
                size = spell(speller, codes, spans[kept - 3, START], spans[word, END])
                if find(table, key_of(WHOLE, speller.spelling, 0, size)) < STARTS_A_PIECE:
                    spans[kept - 3, END] = spans[word, END]
                    kept -= 2
    return kept


@inline
def join_longest_pieces(table: np.ndarray, speller: Speller, text: Text, first: int, last: int) -> int:
    codes, _, spans = text
    kept = first
    while first < last:
        key = WHOLE
        longest = first
        for word in range(first, min(first + LONGEST_JOIN, last)):
            if not kind_of(codes[spans[word, START]]) & UNSPACED or (
                word > first and not _touches_previous(text, word)
            ):
                break
            key = key_of(key, speller.spelling, 0, spell(speller, codes, spans[word, START], spans[word, END]))
            piece = find(table, key)
            if piece == ABSENT:
                break
            if piece != STARTS_A_PIECE:
                longest = word
        set_span(spans, kept, spans[first, START], spans[longest, END])
        kept += 1
        first = longest + 1
    return kept


@inline
def _touches_previous(text: Text, word: int) -> bool:
    """In the text as it was given, with its invisible characters."""
    return text.places[text.spans[word, START]] == text.places[text.spans[word - 1, END] - 1] + 1


@inline
def set_span(spans: np.ndarray, word: int, start: int, end: int) -> None:
    spans[word, START] = start
    spans[word, END] = end
