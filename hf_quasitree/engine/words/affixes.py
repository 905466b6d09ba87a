"""Cutting words at a tagger's prefixes and suffixes: `Segmenter._apart_from_affixes`, compiled."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...text.segmenting import LONGEST_WORD
from ..jit.decorators import inline
from .characters import code_points
from .segmenting import END, START, Text, set_span
from .spelling import Speller, lower


def affix_table(prefixes: Sequence[str], suffixes: Sequence[str]) -> np.ndarray:
    """A row for each affix: its size, which is negative for a suffix, and then its codes."""
    sized = [(len(prefix), prefix) for prefix in prefixes] + [(-len(suffix), suffix) for suffix in suffixes]
    table = np.zeros((len(sized), 1 + max((len(affix) for _, affix in sized), default=0)), np.int32)
    for row, (size, affix) in zip(table, sized, strict=True):
        row[: 1 + len(affix)] = [size, *code_points(affix)]
    return table


@inline
def append_parts(affixes: np.ndarray, speller: Speller, text: Text, word: int, parts: np.ndarray, count: int) -> int:
    """Writes the spans of a word's parts after the first `count` of `parts`, and returns the new count."""
    codes, places, spans = text
    start = part = spans[word, START]
    end = spans[word, END]
    has_invisibles = places[end - 1] - places[start] != end - 1 - start
    if not has_invisibles and end - start <= LONGEST_WORD:
        size = lower(codes, start, end, speller.draft)
        for cut in range(start + 1, end):
            if _is_cut(affixes, speller.draft, size, cut - start, end - cut):
                set_span(parts, count, part, cut)
                count += 1
                part = cut
    set_span(parts, count, part, end)
    return count + 1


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
