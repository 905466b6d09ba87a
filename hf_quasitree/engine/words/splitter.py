"""From raw texts to their words, with their places."""

from __future__ import annotations

import re
import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...text.markup import HTML_SIGN, without_markup
from ...text.parser import TextError
from ...text.segmenting import LONGEST_JOIN
from ...text.vocabulary import OpenVocabulary
from ..jit.decorators import inline, kernel
from ..jit.handles import Handle, contents_of
from .affixes import affix_table, append_parts
from .characters import SKIPPED, UNSPACED, code_points, kind_of
from .decoding import SEPARATOR, decode
from .matching import word_end
from .pieces import Pieces, key_of
from .segmenting import END, KEY, START, Text, join_at_slashes, join_longest_pieces
from .spelling import Speller, Style, new_speller, spell
from .tables import END_OF_TEXT

_SEPARATOR = bytes([SEPARATOR])
_HAS_HTML = re.compile(HTML_SIGN.encode(), re.IGNORECASE).search
_LONGEST_TEXT = 2**24  # In bytes.
_SEED = secrets.randbits(63)
"""Keys start from it, so that nobody can make up a word that has another's key."""


class Words(NamedTuple):
    """The words of some texts."""

    codes: np.ndarray
    """The texts' characters, without the invisible ones."""
    places: np.ndarray
    """Where in its text each of them stood."""
    spans: np.ndarray
    """`[words, 3]`: each word's `START` and `END` in `codes`, and a `KEY`, which only words of one spelling share."""
    bounds: np.ndarray
    """`[texts + 1]`: the number of each text's first word."""
    texts: Sequence[str] = ()
    """The texts themselves, where a tagger needs them."""

    def part(self, first: int, last: int) -> Words:
        """Those of the texts from `first` to `last`."""
        bounds = self.bounds[first : last + 1]
        return Words(
            self.codes, self.places, self.spans[bounds[0] : bounds[-1]], bounds - bounds[0], self.texts[first:last]
        )

    def offsets(self) -> np.ndarray:
        """`[words, 2]`: where in its text each word starts and ends."""
        return np.column_stack([self.places[self.spans[:, START]], self.places[self.spans[:, END] - 1] + 1])


class _Settings(NamedTuple):
    table: np.ndarray
    """The pieces that words may be joined into."""
    style: Style
    joins_unspaced: int
    affixes: np.ndarray
    limit: int
    most_words: int
    """How many are kept of a text. One more than the limit shows that it is too long."""


class Splitter:
    """Gives the words that a `TextReader` with the chain parser gives, and refuses the texts that it refuses."""

    def __init__(self, vocabulary: OpenVocabulary, limit: int, truncate: bool) -> None:
        self.rules = rules = vocabulary.rules
        self.style = Style.of(vocabulary)
        self.limit = limit
        self.truncate = truncate
        self._settings = Handle(
            _Settings(
                table=Pieces.of(vocabulary.for_splitting()).table,
                style=self.style,
                joins_unspaced=int(rules.join_unspaced),
                affixes=affix_table(rules.prefixes, rules.suffixes),
                limit=limit,
                most_words=limit if truncate else limit + 1,
            )
        )

    def split(self, texts: Sequence[str]) -> Words:
        words, problems = self.split_bytes([text.encode("utf-8", "surrogatepass") for text in texts])
        if problems:
            raise problems[min(problems)]
        return words

    def split_bytes(self, texts: list[bytes]) -> tuple[Words, dict[int, TextError]]:
        """The words of the good texts, and what is wrong with the others. All must be UTF-8, which is not checked."""
        problems = {}
        raw = _SEPARATOR.join([*texts, b""])
        if len(raw) > _LONGEST_TEXT:
            huge = [row for row, text in enumerate(texts) if len(text) > _LONGEST_TEXT]
            problems = {row: _too_many_bytes(row) for row in huge if not self.truncate}
            texts = [b"" if row in problems else _shortened(text) for row, text in enumerate(texts)]
            raw = _SEPARATOR.join([*texts, b""])
        if self.rules.skip_markup and b"<" in raw:
            raw = _SEPARATOR.join([*map(_visible, texts), b""])
        codes = np.empty(len(raw) + 1, np.int32)
        places = np.empty(len(raw) + 1, np.int32)
        spans = np.empty((len(raw), 3), np.int64)
        bounds = np.empty(len(texts) + 1, np.int64)
        count, are_all_good = _split(self._settings, _SEED, raw, codes, places, spans, bounds)
        if self.rules.has_affixes:
            whole = spans
            spans = np.empty_like(whole)
            count, are_all_good = _cut_affixes(self._settings, _SEED, codes, places, whole, spans, bounds)
        words = Words(codes, places, spans[:count], bounds)
        if are_all_good:
            return words, problems
        good, others = self._without_bad_texts(words)
        return good, others | problems

    def take_words(self, texts: Sequence[Sequence[str]]) -> Words:
        """For texts that are split already, and are within the limit."""
        every = [word for words in texts for word in words]
        edges = np.cumsum([0, *map(len, every)], dtype=np.int64)
        spans = np.column_stack([edges[:-1], edges[1:], np.fromiter(map(hash, every), np.int64)])
        codes = code_points("".join(every)).copy()
        return Words(codes, np.empty(0, np.int32), spans, np.cumsum([0, *map(len, texts)], dtype=np.int64))

    def _without_bad_texts(self, words: Words) -> tuple[Words, dict[int, TextError]]:
        sizes = np.diff(words.bounds)
        is_good = (sizes > 0) & (sizes <= self.limit)
        problems = {
            row: TextError.too_long(row, self.limit) if sizes[row] else TextError.blank(row)
            for row in np.flatnonzero(~is_good).tolist()
        }
        bounds = np.concatenate([[0], sizes[is_good].cumsum()])
        return words._replace(spans=words.spans[is_good.repeat(sizes)], bounds=bounds), problems


def _too_many_bytes(text: int) -> TextError:
    return TextError(text, f"has more than {_LONGEST_TEXT:,} bytes. Shorten it, or pass truncation=True.")


def _shortened(text: bytes) -> bytes:
    return text[:_LONGEST_TEXT].decode("utf-8", "ignore").encode() if len(text) > _LONGEST_TEXT else text


def _visible(text: bytes) -> bytes:
    if not _HAS_HTML(text):
        return text
    return without_markup(text.decode("utf-8", "surrogatepass")).encode("utf-8", "surrogatepass")


@kernel
def _split(
    handle: Handle, seed: int, raw: bytes, codes: np.ndarray, places: np.ndarray, spans: np.ndarray, bounds: np.ndarray
) -> tuple[int, bool]:
    """Fills the arrays. Returns the number of words, and whether no text is blank or too long."""
    settings = contents_of(handle)
    speller = new_speller(settings.style)
    text = Text(codes, places, spans)
    codes[0] = END_OF_TEXT
    byte = -1
    bounds[0] = last = end = 0
    are_all_good = True
    for number in range(len(bounds) - 1):
        first = last
        start = end + 1
        byte, end = decode(raw, byte + 1, codes, places, start)
        last, kinds = _find_words(text, start, end, first, first + (settings.limit + 1) * LONGEST_JOIN)
        last = join_at_slashes(settings.table, speller, text, first, last)
        if settings.joins_unspaced and kinds & UNSPACED:
            last = join_longest_pieces(settings.table, speller, text, first, last)
        bounds[number + 1] = last = min(last, first + settings.most_words)
        are_all_good &= first < last <= first + settings.limit
        _write_keys(seed, speller, codes, spans, first, last)
    return last, are_all_good


@kernel
def _cut_affixes(
    handle: Handle,
    seed: int,
    codes: np.ndarray,
    places: np.ndarray,
    whole: np.ndarray,
    spans: np.ndarray,
    bounds: np.ndarray,
) -> tuple[int, bool]:
    """From the `whole` words that `_split` found, fills `spans`, changes `bounds`, and returns what that returns."""
    settings = contents_of(handle)
    speller = new_speller(settings.style)
    word = last = 0
    are_all_good = True
    for number in range(len(bounds) - 1):
        first = last
        while word < bounds[number + 1]:
            last = append_parts(settings.affixes, speller, Text(codes, places, whole), word, spans, last)
            word += 1
        bounds[number + 1] = last = min(last, first + settings.most_words)
        are_all_good &= first < last <= first + settings.limit
        _write_keys(seed, speller, codes, spans, first, last)
    return last, are_all_good


@inline
def _find_words(text: Text, at: int, end: int, word: int, most: int) -> tuple[int, int]:
    """Writes the spans from number `word` on. Returns the number after the last, and the kinds that start any."""
    codes, _, spans = text
    kinds = 0
    while at < end and word < most:
        kind = kind_of(codes[at])
        if kind & SKIPPED:
            at += 1
        else:
            kinds |= kind
            spans[word, START] = at
            spans[word, END] = at = word_end(codes, at)
            word += 1
    return word, kinds


@inline
def _write_keys(seed: int, speller: Speller, codes: np.ndarray, spans: np.ndarray, first: int, last: int) -> None:
    for word in range(first, last):
        size = spell(speller, codes, spans[word, START], spans[word, END])
        spans[word, KEY] = key_of(seed, speller.spelling, 0, size)
