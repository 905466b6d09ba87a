"""A word's pieces and characters: `OpenVocabulary`, compiled."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...text.special_tokens import PAD_ID, UNKNOWN_ID
from ...text.vocabulary import (
    CONTINUES,
    LONGEST_PIECE,
    MAX_CHARACTERS,
    MAX_PIECES,
    SHORTEST_MISTYPED,
    SHORTEST_SWAPPED,
    WORD_END,
    WORD_START,
    OpenVocabulary,
)
from ..jit.decorators import inline, kernel
from .characters import UNSPACED, code_points, kind_of, name_start, names
from .spelling import Speller, Style, spell

# A key is the 64-bit hash of a piece's code points. What it starts from says which kind of key it is.
WHOLE, _SHORT_OF_A_LETTER = 1, 2
_CONTINUES = tuple(map(ord, CONTINUES))
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio.
_ID_BITS = 24
_ID_MASK = 2**_ID_BITS - 1
STARTS_A_PIECE = _ID_MASK
"""Stands for an id where characters of a script without spaces are no piece, but the start of one."""
ABSENT = STARTS_A_PIECE + 1


class Pieces(NamedTuple):
    """A vocabulary as a hash table."""

    table: np.ndarray
    """An entry has the high bits of a key, and then its id. The low bits say where it lies. 0 is an empty place."""
    may_be_mistyped: np.ndarray
    """For each id."""
    is_word: np.ndarray
    """For each id, whether it has only letters."""
    is_continued: np.ndarray
    """For each id, whether it ends in a letter or digit, so that the piece after it continues the word."""
    style: Style

    @classmethod
    def of(cls, vocabulary: OpenVocabulary) -> Pieces:
        tokens = list(vocabulary.ids)
        ids = np.fromiter(vocabulary.ids.values(), np.int64, len(tokens))
        if ids.max(initial=0) >= STARTS_A_PIECE:
            raise ValueError(f"The vocabulary has more than the {STARTS_A_PIECE:,} pieces that the engine can number.")
        lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
        ends = lengths.cumsum()
        codes = code_points("".join(tokens)).copy()
        is_word, is_continued = np.zeros((2, ids.max(initial=0) + 1), np.bool_)
        is_word[ids] = np.fromiter(map(str.isalpha, tokens), np.bool_, len(tokens))
        is_continued[ids] = np.strings.isalnum(codes[ends - 1].view("U1"))
        may_be_mistyped = is_word.copy()
        may_be_mistyped[vocabulary.rules.english_ids or len(is_word) :] = False
        entries = np.empty((len(codes) + len(ids) + int(lengths @ may_be_mistyped[ids]), 2), np.int64)
        count = _list_entries(codes, ends, ids, may_be_mistyped, entries)
        table = np.zeros(1 << (3 * count // 2).bit_length(), np.int64)
        _insert(table, entries[:count])
        return cls(table, may_be_mistyped, is_word, is_continued, Style.of(vocabulary))


@kernel
def _list_entries(
    codes: np.ndarray, ends: np.ndarray, ids: np.ndarray, may_be_mistyped: np.ndarray, entries: np.ndarray
) -> int:
    """Fills `entries` with keys and their ids, and returns how many there are."""
    start = count = 0
    for number in range(len(ids)):
        end = ends[number]
        count = _append(entries, count, key_of(WHOLE, codes, start, end), ids[number])
        for cut in range(start + 1, end):
            if kind_of(codes[start]) & UNSPACED:
                count = _append(entries, count, key_of(WHOLE, codes, start, cut), STARTS_A_PIECE)
            if may_be_mistyped[ids[number]] and cut < end - 1:
                key = key_of(key_of(_SHORT_OF_A_LETTER, codes, start, cut), codes, cut + 1, end)
                count = _append(entries, count, key, ids[number])
        start = end
    return count


@inline
def _append(entries: np.ndarray, count: int, key: int, piece: int) -> int:
    entries[count, 0] = key
    entries[count, 1] = piece
    return count + 1


@kernel
def _insert(table: np.ndarray, entries: np.ndarray) -> None:
    """Of two pieces with one key, that with the lower id stays."""
    for entry in range(len(entries)):
        key = entries[entry, 0]
        table[_place(table, key)] = key & ~_ID_MASK | min(entries[entry, 1], find(table, key))


@inline
def write_ids(
    pieces: Pieces, speller: Speller, codes: np.ndarray, start: int, end: int, ids: np.ndarray, characters: np.ndarray
) -> None:
    """A word's `[MAX_PIECES]` pieces and `[MAX_CHARACTERS]` characters, as the batch format has them."""
    word = speller.spelling
    size = spell(speller, codes, start, end)
    characters[0] = WORD_START
    for at in range(MAX_CHARACTERS - 1):
        characters[at + 1] = word[at] if at < size else WORD_END if at == size else 0
    for at in range(MAX_PIECES):
        ids[at] = PAD_ID
    whole = find(pieces.table, key_of(WHOLE, word, 0, size))
    if whole >= STARTS_A_PIECE:
        whole = _one_slip_away(pieces, word, size)
    if whole < STARTS_A_PIECE:
        ids[0] = whole
    elif not (_cut(pieces, word, size, ids) or (size and _cut(pieces, word, _name_symbol(word), ids))):
        ids[0] = UNKNOWN_ID


@inline
def _one_slip_away(pieces: Pieces, word: np.ndarray, size: int) -> int:
    """The commonest word that gives this one if an inner letter is dropped, doubled or swapped with the next."""
    if not SHORTEST_MISTYPED <= size <= LONGEST_PIECE:
        return ABSENT
    best = find(pieces.table, key_of(_SHORT_OF_A_LETTER, word, 0, size))
    before = WHOLE
    for at in range(1, size - 1):
        before = _extended(before, word[at - 1])
        is_doubled = word[at] == word[at + 1]
        mended = _extended(before if is_doubled else _extended(before, word[at + 1]), word[at])
        meant = find(pieces.table, key_of(mended, word, at + 2, size))
        is_long_swap = size >= SHORTEST_SWAPPED and not is_doubled
        if meant < min(best, STARTS_A_PIECE) and (pieces.is_word if is_long_swap else pieces.may_be_mistyped)[meant]:
            best = meant
    return best


@inline
def _cut(pieces: Pieces, word: np.ndarray, size: int, found: np.ndarray) -> int:
    """Puts the longest piece into `found` each time, and returns how many there are."""
    start = count = 0
    continues = False
    while start < size and count < MAX_PIECES:
        key = _extended(_extended(WHOLE, _CONTINUES[0]), _CONTINUES[1]) if continues else WHOLE
        longest = ABSENT
        following = start + 1
        for at in range(start, min(size, start + LONGEST_PIECE)):
            key = _extended(key, word[at])
            piece = find(pieces.table, key)
            if piece < STARTS_A_PIECE:
                longest = piece
                following = at + 1
        start = following
        continues = longest != ABSENT and pieces.is_continued[longest]
        if longest != ABSENT:
            found[count] = longest
            count += 1
    return count


@inline
def _name_symbol(word: np.ndarray) -> int:
    """Replaces the word by the name of the symbol that it starts with, and returns the name's size, or 0."""
    start = name_start(word[0])
    size = 0
    while names()[start + size]:
        word[size] = names()[start + size]
        size += 1
    return size


@inline
def key_of(key: int, codes: np.ndarray, start: int, end: int) -> int:
    """A key, gone on with `codes[start:end]`."""
    for at in range(start, end):
        key = _extended(key, codes[at])
    return key


@inline
def _extended(key: int, code: int) -> Any:
    """Without a sign, since only such numbers may overflow."""
    mixed = (np.uint64(key) * _MIXER + np.uint64(code)) * _MIXER
    return np.int64(mixed ^ mixed >> np.uint64(32))


@inline
def find(table: np.ndarray, key: int) -> int:
    """The id, `STARTS_A_PIECE` or `ABSENT`."""
    entry = table[_place(table, key)]
    return entry & _ID_MASK if entry else ABSENT


@inline
def _place(table: np.ndarray, key: int) -> int:
    """The place that has the key, or the empty one where it belongs."""
    place = key & len(table) - 1
    while table[place] and (table[place] ^ key) >> _ID_BITS:
        place = place + 1 & len(table) - 1
    return place
