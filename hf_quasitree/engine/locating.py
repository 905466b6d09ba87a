"""Where in its text each word stands, and its shape. The splitter keeps neither, since only a tagger needs them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..text.reader import TextReader
from ..text.words import character_flag, normalize
from .compiling import inline, kernel
from .splitting import Spelled

_LISTED = 0x2100
"""The characters below this are in a table. Of the others, only those of Chinese, Japanese and Korean are plain."""
_SPACE, _UNUSUAL, _UNCASED = 0, -1, character_flag("猫")


class Located(NamedTuple):
    """`Spelled`, and more."""

    content: bytes
    spans: np.ndarray
    bounds: np.ndarray
    places: np.ndarray
    """`[words, 3]`: each word's first character, its end, and its shape."""
    texts: Sequence[str]


def locate(words: Spelled, texts: Sequence[str], reader: TextReader, limit: int) -> Located:
    """Most words are their text's characters, one for one. A text with any other goes to the `reader`."""
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    places, is_plain = _match(*words, characters, lengths, _table(reader.vocabulary.lower))
    if others := np.flatnonzero(~is_plain).tolist():
        fields = reader.encode([[texts[number] for number in others]], limit=limit, truncate=True, offsets=True).fields
        theirs = np.repeat(~is_plain, np.diff(words.bounds))
        places[theirs] = np.column_stack([fields["offset_mapping"], fields["shape_ids"]])
    return Located(*words, places, texts)


@cache
def _table(lower: bool) -> np.ndarray:
    """For each character, how a word spells it and its flag."""

    def spelling(character: str) -> int:
        plain = normalize(character, lower=lower)
        return _SPACE if character.isspace() else ord(plain) if len(plain) == 1 and plain != "\0" else _UNUSUAL

    return np.array([(spelling(character), character_flag(character)) for character in map(chr, range(_LISTED))])


@kernel
def _match(
    content: bytes, spans: np.ndarray, bounds: np.ndarray, text: np.ndarray, lengths: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    places, is_plain, last = np.zeros((len(spans), 3), np.int64), np.ones(len(lengths), np.bool_), 0
    for number, length in enumerate(lengths):
        at = first = last
        last += length
        for word in range(bounds[number], bounds[number + 1]):
            at = _skip_spaces(text, at, last, table)
            start, byte, shape = at, spans[word, 0], 0
            while byte < spans[word, 1] and is_plain[number]:
                spelled, byte = _decode(content, byte)
                expected, flag = _look_up(table, text[at]) if at < last else (_UNUSUAL, 0)
                is_plain[number] = expected == spelled
                shape |= 1 if flag == 2 and at == start else flag
                at += 1
            places[word, 0], places[word, 1], places[word, 2] = start - first, at - first, shape
        is_plain[number] &= _skip_spaces(text, at, last, table) == last
    return places, is_plain


@inline
def _look_up(table: np.ndarray, character: int) -> tuple[np.int64 | int, int]:
    if character < _LISTED:
        return table[character, 0], table[character, 1]
    is_uncased = 0x3001 <= character <= 0x3002 or 0x3040 <= character <= 0x9FFF or 0xAC00 <= character <= 0xD7A3
    return np.int64(character) if is_uncased else _UNUSUAL, _UNCASED


@inline
def _skip_spaces(text: np.ndarray, at: int, last: int, table: np.ndarray) -> int:
    while at < last and _look_up(table, text[at])[0] == _SPACE:
        at += 1
    return at


@inline
def _decode(content: bytes, at: int) -> tuple[np.int64, int]:
    """A character of UTF-8, and where the next one starts."""
    lead = np.int64(content[at])
    size = 1 if lead < 0x80 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    character = lead if size == 1 else lead & 0xFF >> size + 1
    for later in range(at + 1, at + size):
        character = character << 6 | content[later] & 0x3F
    return character, at + size
