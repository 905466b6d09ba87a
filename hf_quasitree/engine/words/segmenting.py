"""Fitting a text's words to a vocabulary: `Segmenter` of `text/segmenting.py`, compiled.

Each step changes `spans[first:last]` in place, and returns the new `last`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...text.segmenting import LONGEST_JOIN, LONGEST_WORD
from ..compiling import inline
from .characters import UNSPACED, code_points, kind_of
from .pieces import ABSENT, STARTS_A_PIECE, WHOLE, find, key_of
from .spelling import Speller, lower, spell

START, END, KEY = range(3)
_SLASH = ord("/")


class Text(NamedTuple):
    """The first three of `Words`, while they are written."""

    codes: np.ndarray
    places: np.ndarray
    spans: np.ndarray


def affix_table(prefixes: Sequence[str], suffixes: Sequence[str]) -> np.ndarray:
    """A row for each affix: its size, which is negative for a suffix, and then its codes."""
    sized = [(len(prefix), prefix) for prefix in prefixes] + [(-len(suffix), suffix) for suffix in suffixes]
    table = np.zeros((len(sized), 1 + max((len(affix) for _, affix in sized), default=0)), np.int32)
    for row, (size, affix) in zip(table, sized, strict=True):
        row[: 1 + len(affix)] = [size, *code_points(affix)]
    return table


@inline
def join_at_slashes(table: np.ndarray, speller: Speller, text: Text, first: int, last: int) -> int:
    codes, _, spans = text
    kept = first
    for word in range(first, last):
        _set(spans, kept, spans[word, START], spans[word, END])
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
            if not kind_of(codes[spans[word, START]]) & UNSPACED or (word > first and not _touches_previous(text, word)):
                break
            key = key_of(key, speller.spelling, 0, spell(speller, codes, spans[word, START], spans[word, END]))
            piece = find(table, key)
            if piece == ABSENT:
                break
            if piece != STARTS_A_PIECE:
                longest = word
        _set(spans, kept, spans[first, START], spans[longest, END])
        kept += 1
        first = longest + 1
    return kept


@inline
def cut_affixes(affixes: np.ndarray, speller: Speller, text: Text, first: int, last: int) -> int:
    """`spans` must have room for a word for each character. The words are moved to the end of that room first."""
    codes, places, spans = text
    room = first + spans[last - 1, END] - spans[first, START] - last
    for word in range(last - 1, first - 1, -1):
        _set(spans, word + room, spans[word, START], spans[word, END])
    kept = first
    for word in range(first + room, last + room):
        start = part = spans[word, START]
        end = spans[word, END]
        if end - start <= LONGEST_WORD and places[end - 1] - places[start] == end - 1 - start:
            size = lower(codes, start, end, speller.draft)
            for cut in range(start + 1, end):
                if _is_cut(affixes, speller.draft, size, cut - start, end - cut):
                    _set(spans, kept, part, cut)
                    kept += 1
                    part = cut
        _set(spans, kept, part, end)
        kept += 1
    return kept


@inline
def _is_cut(affixes: np.ndarray, word: np.ndarray, size: int, before: int, after: int) -> bool:
    """Whether the word has a prefix of `before` characters, or a suffix of `after`."""
    for affix in range(len(affixes)):
        if affixes[affix, 0] == before or affixes[affix, 0] == -after:
            start, end = (0, before) if affixes[affix, 0] > 0 else (size - after, size)
            at = start
            while at < end and word[at] == affixes[affix, 1 + at - start]:
                at += 1
            if at == end:
                return True
    return False


@inline
def _touches_previous(text: Text, word: int) -> bool:
    """In the text as it was given, with its invisible characters."""
    return text.places[text.spans[word, START]] == text.places[text.spans[word - 1, END] - 1] + 1


@inline
def _set(spans: np.ndarray, word: int, start: int, end: int) -> None:
    spans[word, START] = start
    spans[word, END] = end
