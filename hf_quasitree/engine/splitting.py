"""From raw texts to their words, as bytes.

`text/words.py` says what a word is. Most runs of characters between two spaces are plain: an ASCII word or number, with
any common marks around it. Compiled code splits those. Any other stretch goes to `text/words.py` when it is first met.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..text.markup import HTML_SIGN
from ..text.parser import TextError
from ..text.vocabulary import OpenVocabulary, symbol_name, without_selector
from ..text.words import TITLES, split_sentences, split_words
from .compiling import inline, kernel

# UTF-8 has none of these bytes. A word may be followed by the name of its symbol, by which it is read if need be.
_NAME, _END_OF_WORD, _END_OF_TEXT = 0xFD, 0xFE, 0xFF
_END = bytes([_END_OF_TEXT])
_LOWER_CASE = 0x20  # The bit that makes an ASCII letter small, and that digits and their marks have anyway.
_STOP, _HYPHEN, _APOSTROPHE, _S, _B = b".-'sB"
_OPENING, _CLOSING, _FINAL, _IN_NUMBERS, _PLACEHOLDER = map(tuple, (b'("$', b',.;:)"?!', b".?!", b",.:", b"%b"))
_ENDINGS = tuple(int.from_bytes(ending, "big") for ending in (b"nt", b"na", b"ta"))  # isnt, gonna, gotta
_NOT, _LONGEST_CONTRACTION = int.from_bytes(b"nnot", "big"), len("shouldnt")
_SHORT_FORMS = tuple(
    int.from_bytes(word.encode(), "big") for word in (*TITLES.split("|"), "No", *"ABCDEFGHJKLMNOPQRSTUVWXYZ")
)
_REMEMBERED_STRETCHES, _LONGEST_REMEMBERED = 2**15, 40
_HAS_HTML = re.compile(HTML_SIGN.encode(), re.IGNORECASE).search
_LONGEST_TEXT = 2**24  # In bytes.
_BYTES_A_WORD = 64  # A text that is longer than its limit of words at this rate is read only up to that limit.


class Spelled(NamedTuple):
    """The words of some texts, normalised."""

    content: bytes
    spans: np.ndarray
    """`[words, 3]`: where in `content` each word starts, where it ends, and where any name after it ends."""
    bounds: np.ndarray
    """`[texts + 1]`: the number of each text's first word."""


class Splitter:
    """Gives the words that a `TextReader` with the chain parser gives, and refuses the texts that it refuses."""

    def __init__(self, vocabulary: OpenVocabulary, limit: int, truncate: bool) -> None:
        self.vocabulary, self.limit, self.truncate = vocabulary, limit, truncate
        self.segmenter = vocabulary.segmenter
        self._remembered = lru_cache(_REMEMBERED_STRETCHES)(self._spell_stretch)

    def __reduce__(self) -> tuple[Any, ...]:
        return Splitter, (self.vocabulary, self.limit, self.truncate)

    def split(self, texts: Sequence[str]) -> Spelled:
        parts = [text.encode("utf-8", "surrogatepass") for text in texts]
        if not self.truncate and max(sizes := list(map(len, parts)), default=0) > _LONGEST_TEXT:
            raise _too_many_bytes(sizes.index(max(sizes)))
        return self._index(self._spell_all(_END.join([*parts, b""])), len(texts))

    def split_column(self, column: Any) -> tuple[Spelled, dict[int, TextError]]:
        """For an Arrow array of large strings: the words of its good texts, and what is wrong with the others."""
        import pyarrow as pa
        import pyarrow.compute as pc

        texts, empty, end = (
            column.cast(pa.large_binary()),
            *(pa.scalar(mark, pa.large_binary()) for mark in (b"", _END)),
        )
        is_huge = pc.greater(pc.binary_length(texts), sys.maxsize if self.truncate else _LONGEST_TEXT).fill_null(False)
        joined = pc.binary_join_element_wise(pc.if_else(is_huge, empty, texts.fill_null(empty)), empty, end)
        raw = joined.buffers()[2][: pc.sum(pc.binary_length(joined)).as_py()].to_pybytes()
        spans, bounds, found = _find_words(content := self._spell_all(raw), len(texts), self.limit, self.truncate)
        problems = {row: self._problem(row, is_too_long) for row, is_too_long in found.tolist()}
        problems |= {row: _too_many_bytes(row) for row in pc.indices_nonzero(is_huge).to_pylist()}
        return Spelled(content, spans, np.unique(bounds)), problems

    def _spell_all(self, raw: bytes) -> bytes:
        rules = self.vocabulary.rules
        if rules.skip_markup and b"<" in raw:
            raw = _END.join(self._visible(text) if _HAS_HTML(text) else text for text in raw.split(_END))
        longest_plain = 0 if rules.has_affixes else _BYTES_A_WORD * self.limit  # An affix may be cut off any word.
        template, stretches = _split_plain_runs(raw, self.vocabulary.lower, longest_plain)
        content = template.tobytes()
        if len(stretches):
            content %= tuple(
                self._remembered(stretch) if len(stretch) <= _LONGEST_REMEMBERED else self._spell_stretch(stretch)
                for stretch in stretches[:-1].tobytes().split(_END)
            )
        return content

    def take_words(self, texts: Sequence[Sequence[str]]) -> Spelled:
        """For texts that are split already."""
        return self._index(b"".join(self._spell(words) + _END for words in texts), len(texts))

    def _visible(self, text: bytes) -> bytes:
        return self.segmenter.visible(text.decode("utf-8", "surrogatepass")).encode("utf-8", "surrogatepass")

    def _spell_stretch(self, stretch: bytes) -> bytes:
        text = stretch.decode("utf-8", "surrogatepass")
        if not self.segmenter.may_change(text):
            return self._spell(split_words(text, self.limit + 1))
        sentences = split_sentences(text, self.segmenter.words_to_read(text, self.limit + 1))
        return self._spell(word for sentence in sentences for word in self.segmenter.segment(sentence).words)

    def _spell(self, words: Iterable[str]) -> bytes:
        content = bytearray()
        for word in words:
            spelling = without_selector(self.vocabulary.spelling(word))
            content += spelling.encode("utf-8", "surrogatepass")
            if name := symbol_name(spelling):
                content += bytes([_NAME]) + name.encode()
            content.append(_END_OF_WORD)
        return bytes(content)

    def _index(self, content: bytes, texts: int) -> Spelled:
        spans, bounds, problems = _find_words(content, texts, self.limit, self.truncate)
        if len(problems):
            raise self._problem(*problems[0].tolist())
        return Spelled(content, spans, bounds)

    def _problem(self, text: int, is_too_long: int) -> TextError:
        return TextError.too_long(text, self.limit) if is_too_long else TextError.blank(text)


def _too_many_bytes(text: int) -> TextError:
    return TextError(text, f"has more than {_LONGEST_TEXT:,} bytes. Shorten it, or pass truncation=True.")


@kernel
def _split_plain_runs(raw: bytes, lower: bool, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """A template with the plain words and a `%b` for each other stretch, and those stretches."""
    template, stretches = np.empty(2 * len(raw), np.uint8), np.empty(2 * len(raw), np.uint8)
    start = written = set_aside = 0
    while start < len(raw):
        text_end = start
        while raw[text_end] != _END_OF_TEXT:
            text_end += 1
        is_enormous = text_end - start > longest
        start = _skip_spaces(raw, start)
        while start < text_end:
            end, with_run = _write_plain_run(raw, start, lower, template, written)
            if with_run and not is_enormous:
                written = with_run
            else:
                end = text_end if is_enormous else _stretch_end(raw, start, text_end)
                set_aside = _write_word(raw, start, end, False, stretches, set_aside)
                stretches[set_aside - 1] = _END_OF_TEXT
                template[written], template[written + 1] = _PLACEHOLDER
                written += 2
            start = _skip_spaces(raw, end)
        template[written] = _END_OF_TEXT
        start, written = text_end + 1, written + 1
    return template[:written], stretches[:set_aside]


@inline
def _write_plain_run(raw: bytes, start: int, lower: bool, target: np.ndarray, written: int) -> tuple[int, int]:
    """Returns where the run ends and how much of `target` is then written, or zeros if it is not plain."""
    while raw[start] in _OPENING:
        written = _write_word(raw, start, start + 1, False, target, written)
        start += 1
    end = _plain_word_end(raw, start)
    if end == start:
        return 0, 0
    written = _write_word(raw, start, end, lower, target, written)
    if raw[end] == _APOSTROPHE and raw[end + 1] == _S:
        written = _write_word(raw, end, end + 2, False, target, written)
        end += 2
    while not (_is_space(raw[end]) or raw[end] == _END_OF_TEXT):
        if raw[end] not in _CLOSING or (raw[end] in _FINAL and raw[end + 1] in _FINAL):
            return 0, 0
        written = _write_word(raw, end, end + 1, False, target, written)
        end += 1
    return end, written


@inline
def _plain_word_end(raw: bytes, start: int) -> int:
    """Of letters and digits, which hyphens may join, or marks within a number. `start` if the word needs more care."""
    end = start
    while True:
        part, last_bytes = end, 0
        while _is_digit(raw[end]) or 0x61 <= raw[end] | _LOWER_CASE <= 0x7A:
            last_bytes = (last_bytes << 8 | raw[end]) & 0xFFFFFFFFFF
            end += 1
        small = last_bytes | 0x20202020
        may_be_two = end - part <= _LONGEST_CONTRACTION and (small & 0xFFFF in _ENDINGS or small & 0xFFFFFFFF == _NOT)
        if end == part or may_be_two or (raw[end] == _STOP and last_bytes in _SHORT_FORMS):
            return start
        in_number = raw[end] in _IN_NUMBERS and _is_digit(raw[end - 1]) and _is_digit(raw[end + 1])
        if not (in_number or (raw[end] == _HYPHEN and raw[end - 1] != _B)):  # As in -LRB-, which is a bracket.
            return end
        end += 1


@inline
def _stretch_end(raw: bytes, start: int, text_end: int) -> int:
    """The end of the run. How a full stop is split depends on what follows, so after one the stretch takes in more."""
    waits = False
    for end in range(start, text_end):
        if _is_space(raw[end]):
            if not waits:
                return end
        elif raw[end] == _STOP:
            waits = True
        elif 0x20 < raw[end] < 0x7F:  # A character that is sure to be visible.
            waits = False
    return text_end


@inline
def _is_digit(byte: int) -> bool:
    return 0x30 <= byte <= 0x39


@inline
def _is_space(byte: int) -> bool:
    return byte == 0x20 or 0x09 <= byte <= 0x0D


@inline
def _skip_spaces(raw: bytes, start: int) -> int:
    while _is_space(raw[start]):
        start += 1
    return start


@inline
def _write_word(raw: bytes, start: int, end: int, lower: bool, target: np.ndarray, written: int) -> int:
    for at in range(start, end):
        target[written] = raw[at] | _LOWER_CASE * lower
        written += 1
    target[written] = _END_OF_WORD
    return written + 1


@kernel
def _find_words(content: bytes, texts: int, limit: int, truncate: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`spans` and `bounds`. Then for each text that is left with no words, its number and whether it is too long."""
    count = 0
    for byte in content:
        count += byte == _END_OF_WORD
    spans, bounds = np.empty((min(count, texts * limit), 3), np.int64), np.zeros(texts + 1, np.int64)
    problems = np.empty((texts, 2), np.int64)
    start = words = text = bad = 0
    end, is_too_long = -1, False
    for at, byte in enumerate(content):
        if byte == _NAME:
            end = at
        elif byte == _END_OF_WORD:
            if words - bounds[text] < limit:
                spans[words, 0], spans[words, 1], spans[words, 2] = start, end if end >= start else at, at
                words += 1
            else:
                is_too_long = not truncate
            start = at + 1
        elif byte == _END_OF_TEXT:
            bounds[text + 1] = words = bounds[text] if is_too_long else words
            if words == bounds[text]:
                problems[bad, 0], problems[bad, 1] = text, is_too_long
                bad += 1
            start, text, is_too_long = at + 1, text + 1, False
    return spans[:words], bounds, problems[:bad]
