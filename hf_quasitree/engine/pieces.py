"""A new word's pieces and characters: `OpenVocabulary`, compiled."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..text.special_tokens import UNKNOWN_ID
from ..text.vocabulary import (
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
from .compiling import inline, kernel

# A key is the 64-bit hash of a piece's code points. What it starts from says which kind of key it is.
_WHOLE, _SHORT_OF_A_LETTER = 1, 2
_CONTINUES = tuple(map(ord, CONTINUES))
_MIXER = -7046029254386353131  # 2^64 over the golden ratio.
_NONE = 2**31 - 1


class Pieces(NamedTuple):
    """A vocabulary as a hash table."""

    table: np.ndarray
    """`[a power of 2, 2]`: a key and its id, or zeros."""
    may_be_mistyped: np.ndarray
    """For each id."""
    is_word: np.ndarray
    """For each id, whether it has only letters."""
    is_continued: np.ndarray
    """For each id, whether it ends in a letter or digit, so that the piece after it continues the word."""

    @classmethod
    def of(cls, vocabulary: OpenVocabulary) -> Pieces:
        tokens = list(vocabulary.ids)
        ids = np.fromiter(vocabulary.ids.values(), np.int64, len(tokens))
        lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
        codes = np.frombuffer("".join(tokens).encode("utf-32-le", "surrogatepass"), np.int32)
        bounds = np.concatenate([[0], lengths.cumsum()])
        may_be_mistyped, is_word, is_continued = np.zeros((3, ids.max(initial=0) + 1), np.bool_)
        is_word[ids] = list(map(str.isalpha, tokens))
        may_be_mistyped[list(vocabulary.main_ids.values())] = True
        may_be_mistyped &= is_word
        is_continued[ids] = np.strings.isalnum(codes[bounds[1:] - 1].view("U1"))
        keys = len(tokens) + int((lengths - 2).clip(min=0) @ may_be_mistyped[ids])
        table = np.zeros((1 << (4 * keys // 3).bit_length(), 2), np.int64)
        pieces = cls(table, may_be_mistyped, is_word, is_continued)
        _fill(pieces, codes.astype(np.int64), bounds, ids)
        return pieces


@kernel
def _fill(pieces: Pieces, codes: np.ndarray, bounds: np.ndarray, ids: np.ndarray) -> None:
    for number, piece in enumerate(ids):
        word = codes[bounds[number] : bounds[number + 1]]
        _insert(pieces.table, _key(_WHOLE, word, -1), piece)
        for dropped in range(1, len(word) - 1 if pieces.may_be_mistyped[piece] else 0):
            _insert(pieces.table, _key(_SHORT_OF_A_LETTER, word, dropped), piece)


@kernel
def spell(pieces: Pieces, content: bytes, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each word's `[MAX_PIECES]` pieces and `[MAX_CHARACTERS]` characters, as the batch format has them."""
    ids, characters = np.zeros((len(spans), MAX_PIECES), np.int64), np.zeros((len(spans), MAX_CHARACTERS), np.int64)
    for row in range(len(spans)):
        start, end, name_end = spans[row]
        codes = np.empty(name_end - start, np.int64)
        word = codes[: _decode(content, start, end, codes)]
        characters[row, 0] = WORD_START
        for at in range(min(len(word) + 1, MAX_CHARACTERS - 1)):
            characters[row, at + 1] = word[at] if at < len(word) else WORD_END
        whole = _find(pieces.table, _key(_WHOLE, word, -1))
        if whole == _NONE:
            whole = _one_slip_away(pieces, word)
        if whole != _NONE:
            ids[row, 0] = whole
        elif not _cut(pieces, word, ids[row]):
            name = codes[: _decode(content, end + 1, name_end, codes)]
            if not _cut(pieces, name, ids[row]):
                ids[row, 0] = UNKNOWN_ID
    return ids, characters


@inline
def _one_slip_away(pieces: Pieces, word: np.ndarray) -> int:
    """The commonest word that gives this one if an inner letter is dropped, doubled or swapped with the next."""
    if not SHORTEST_MISTYPED <= len(word) <= LONGEST_PIECE:
        return _NONE
    best = _find(pieces.table, _key(_SHORT_OF_A_LETTER, word, -1))
    for at in range(1, len(word) - 1):
        word[at], word[at + 1] = word[at + 1], word[at]
        meant = _find(pieces.table, _key(_WHOLE, word, at if word[at] == word[at + 1] else -1))
        word[at], word[at + 1] = word[at + 1], word[at]
        is_long_swap = len(word) >= SHORTEST_SWAPPED and word[at] != word[at + 1]
        may_be_meant = pieces.is_word if is_long_swap else pieces.may_be_mistyped
        if meant < best and may_be_meant[meant]:
            best = meant
    return best


@inline
def _cut(pieces: Pieces, word: np.ndarray, found: np.ndarray) -> int:
    """Puts the longest piece into `found` each time, and returns how many there are."""
    start = count = 0
    continues = False
    while start < len(word) and count < MAX_PIECES:
        key = _extended(_extended(_WHOLE, _CONTINUES[0]), _CONTINUES[1]) if continues else _WHOLE
        longest, following = _NONE, start + 1
        for at in range(start, min(len(word), start + LONGEST_PIECE)):
            key = _extended(key, word[at])
            piece = _find(pieces.table, key)
            if piece != _NONE:
                longest, following = piece, at + 1
        start, continues = following, longest != _NONE and pieces.is_continued[longest]
        if longest != _NONE:
            found[count] = longest
            count += 1
    return count


@inline
def _decode(content: bytes, start: int, end: int, codes: np.ndarray) -> int:
    """Puts the code points of some UTF-8 into `codes`, and returns how many there are."""
    count = 0
    for at in range(start, end):
        byte = content[at]
        if byte & 0xC0 == 0x80:
            codes[count - 1] = codes[count - 1] << 6 | byte & 0x3F
        else:
            codes[count] = byte & (0x7F if byte < 0x80 else 0x1F if byte < 0xE0 else 0x0F if byte < 0xF0 else 0x07)
            count += 1
    return count


@inline
def _key(kind: int, word: np.ndarray, dropped: int) -> int:
    key = kind
    for at in range(len(word)):
        if at != dropped:
            key = _extended(key, word[at])
    return key


@inline
def _extended(key: int, code: int) -> int:
    mixed = (key * _MIXER + code) * _MIXER
    return mixed ^ (mixed >> 32 & 0xFFFFFFFF)


@inline
def _place(table: np.ndarray, key: int) -> int:
    """The row that has the key, or the empty row where it belongs."""
    row = key & len(table) - 1
    while table[row, 1] and table[row, 0] != key:
        row = row + 1 & len(table) - 1
    return row


@inline
def _find(table: np.ndarray, key: int) -> int:
    return table[_place(table, key), 1] or _NONE


@inline
def _insert(table: np.ndarray, key: int, piece: int) -> None:
    """Of two pieces with one key, that with the lower id stays."""
    row = _place(table, key)
    table[row, 0], table[row, 1] = key, min(piece, _find(table, key))
