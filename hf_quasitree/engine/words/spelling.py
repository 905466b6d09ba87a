"""The spelling under which a word is looked up: `OpenVocabulary.spelling`, compiled."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...text.segmenting import LONGEST_WORD
from ...text.vocabulary import SELECTOR, OpenVocabulary
from ...text.words import MOST_MARKS
from ..jit.decorators import inline, routine
from .characters import (
    ALPHABETIC,
    CASED,
    CASED_OR_IGNORED,
    MARK,
    NEEDS_CARE,
    compositions,
    compositions_start,
    decomposition_start,
    decompositions,
    folded,
    in_lower_case,
    kind_of,
    order_of,
)
from .matching import bracket_end

_LONGEST_DECOMPOSITION = 18
_BACKSLASH, _SLASH, _STAR, _APOSTROPHE, _QUOTE = b"\\/*'\""
_N, _T, _CAPITAL_N, _CAPITAL_T, _L, _R, _S = b"ntNTLRS"
_ROUND, _SQUARE, _CURLY = (tuple(brackets) for brackets in (b"()", b"[]", b"{}"))
_DOTTED_I, _DOT, _SIGMA, _FINAL_SIGMA, _SELECTOR = map(ord, f"İ\N{COMBINING DOT ABOVE}Σς{SELECTOR}")


class Style(NamedTuple):
    """How a vocabulary spells. Each is 0 or 1, as a `Handle` needs."""

    lower: int
    fold: int

    @classmethod
    def of(cls, vocabulary: OpenVocabulary) -> Style:
        return cls(int(vocabulary.lower), int(vocabulary.rules.fold_letters))


class Speller(NamedTuple):
    """A style, and room to work in. Each thread needs its own."""

    style: Style
    spelling: np.ndarray
    draft: np.ndarray


@routine
def new_speller(style: Style) -> Speller:
    size = LONGEST_WORD * _LONGEST_DECOMPOSITION
    return Speller(style, np.empty(size, np.int32), np.empty(size, np.int32))


@inline
def spell(speller: Speller, codes: np.ndarray, start: int, end: int) -> int:
    """Writes the spelling of `codes[start:end]` into `speller.spelling`, and returns its size."""
    size = min(end - start, LONGEST_WORD)
    kinds = 0
    for at in range(size):
        code = codes[start + at]
        kinds |= kind_of(code)
        speller.spelling[at] = in_lower_case(code) if speller.style.lower else code
    if kinds & NEEDS_CARE:
        return _spell_with_care(speller, codes, start, start + size)
    if size == 2 and (codes[start], codes[start + 1]) in ((_N, _T), (_CAPITAL_N, _CAPITAL_T)):  # The end of "isnt".
        speller.spelling[2] = speller.spelling[1]
        speller.spelling[1] = _APOSTROPHE
        return 3
    return size


@routine
def _spell_with_care(speller: Speller, codes: np.ndarray, start: int, end: int) -> int:
    style, spelling, draft = speller
    normal = draft if style.lower else spelling
    size = _decompose(codes, start, end, normal)
    _sort_marks(normal, size)
    size = _compose(normal, size)
    if style.lower:
        size = lower(draft, 0, size, spelling)
    if style.fold and kind_of(spelling[0]) & ALPHABETIC:
        size = _fold(spelling, size)
    return _drop_selectors(spelling, size)


@inline
def _decompose(codes: np.ndarray, at: int, end: int, word: np.ndarray) -> int:
    """Without a treebank's escapes, and with at most `MOST_MARKS` on a letter."""
    size = marks = 0
    while at < end:
        code, at = _unescaped(codes, at, end)
        marks = marks + 1 if kind_of(code) & MARK else 0
        if marks > MOST_MARKS:
            continue
        part = decomposition_start(code)
        if not part:
            word[size] = code
            size += 1
        while decompositions()[part]:
            word[size] = decompositions()[part]
            size += 1
            part += 1
    return size


@inline
def _unescaped(codes: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The character at a place, and where the next one starts."""
    if codes[at] == _BACKSLASH and at + 2 <= end and codes[at + 1] in (_SLASH, _STAR):
        return int(codes[at + 1]), at + 2
    if at + 5 <= end and bracket_end(codes, at):
        opening, closing = _ROUND if codes[at + 2] == _R else _SQUARE if codes[at + 2] == _S else _CURLY
        return opening if codes[at + 1] == _L else closing, at + 5
    return int(codes[at]), at + 1


@inline
def _sort_marks(word: np.ndarray, size: int) -> None:
    for at in range(1, size):
        mark = word[at]
        place = at
        while place and 0 < order_of(mark) < order_of(word[place - 1]):
            word[place] = word[place - 1]
            place -= 1
        word[place] = mark


@inline
def _compose(word: np.ndarray, size: int) -> int:
    """Unicode's canonical composition, in place. Two apostrophes become a quotation mark."""
    letter = kept = 0
    for at in range(size):
        code = word[at]
        touches = kept == letter + 1
        composite = 0
        if touches and code == _APOSTROPHE and word[letter] == _APOSTROPHE:
            composite = _QUOTE
        elif touches or (kept and order_of(word[kept - 1]) < order_of(code)):
            composite = _composite(word[letter], code)
        if composite:
            word[letter] = composite
        else:
            letter = letter if order_of(code) else kept
            word[kept] = code
            kept += 1
    return kept


@inline
def _composite(letter: int, mark: int) -> int:
    pair = compositions_start(mark)
    while compositions()[pair]:
        if compositions()[pair] == letter:
            return int(compositions()[pair + 1])
        pair += 2
    return 0


@inline
def lower(codes: np.ndarray, start: int, end: int, target: np.ndarray) -> int:
    """`str.lower`. Returns the size of the result."""
    size = 0
    for at in range(start, end):
        target[size] = in_lower_case(codes[at])
        if codes[at] == _SIGMA and _meets_cased(codes, at, start - 1, -1) and not _meets_cased(codes, at, end, 1):
            target[size] = _FINAL_SIGMA
        elif codes[at] == _DOTTED_I:
            size += 1
            target[size] = _DOT
        size += 1
    return size


@inline
def _meets_cased(codes: np.ndarray, at: int, edge: int, step: int) -> bool:
    """Whether the next letter in this direction has a case."""
    at += step
    while at != edge and kind_of(codes[at]) & CASED_OR_IGNORED and not kind_of(codes[at]) & CASED:
        at += step
    return at != edge and kind_of(codes[at]) & CASED != 0


@inline
def _fold(word: np.ndarray, size: int) -> int:
    """In place. A word that would be left with nothing stays as it is."""
    kept = 0
    for at in range(size):
        code = folded(word[at])
        if code >= 0:
            word[kept] = code
            kept += 1
    return kept or size


@inline
def _drop_selectors(word: np.ndarray, size: int) -> int:
    kept = 0
    for at in range(size):
        word[kept] = word[at]
        kept += word[at] != _SELECTOR
    return kept
