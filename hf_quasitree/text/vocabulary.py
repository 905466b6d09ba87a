"""From words to numbers: a row of a closed table, or pieces and characters, which spell any word."""

from __future__ import annotations

import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any
from zlib import crc32

import numpy as np
import regex

from .segmenting import LONGEST_WORD, Segmenter, WordRules
from .special_tokens import INNER_ID, SPECIAL_TOKENS, UNKNOWN_ID
from .words import UNSPACED, fold, normalize

CONTINUES = "##"
"""The prefix of a piece that continues a word."""
MAX_PIECES = 4
MAX_CHARACTERS = 20
"""How many characters of a word are read, the marks at its two ends included."""
WORD_START = 2
WORD_END = 3
# The hashes of words and n-grams are made from their characters, with these two numbers.
HASH_PRIME = 2**31 - 1
HASH_MULTIPLIER = 48_271
LONGEST_PIECE = 20
SHORTEST_MISTYPED = 4
SHORTEST_SWAPPED = 8
"""From this length on, two swapped letters are a typo in any language."""
SELECTOR = "\N{VARIATION SELECTOR-16}"
"""The same emoji comes with and without it."""
WRONG_TOKENIZER = "This tokenizer does not belong to this model. Load both from the same checkpoint."

_REMEMBERED_CHARACTERS = 5_000_000
_CHARACTERS_AN_ENTRY = 50
_NEEDED_FOR_SPLITTING = regex.compile(rf"(?m)^(?:{UNSPACED.pattern}.*|[^/\n]*+/.*|.)$")
"""Among pieces, one a line: those that words may be joined into, and single letters."""


class ClosedVocabulary:
    """Whole words. All words outside it are the one unknown word."""

    def __init__(self, ids: Mapping[str, int], *, lower: bool, rules: WordRules | None = None) -> None:
        # The special tokens are left out, since "[PAD]" in a text is a word like any other.
        self.ids = dict(ids)
        for token in SPECIAL_TOKENS:
            self.ids.pop(token, None)
        self.lower = lower
        self.rules = rules or WordRules()
        self._records: dict[str | None, bytes] = {}
        self._size = 0

    def look_up(self, words: Sequence[str | None]) -> dict[str, np.ndarray]:
        """Fields of the batch format, with a row for each word. None stands for an inner node."""
        return {"input_ids": self._table(words, [INNER_ID])[:, 0]}

    @property
    def segmenter(self) -> Segmenter:
        return Segmenter(self.rules, self.knows)

    def spelling(self, word: str) -> str:
        """That under which a word is looked up."""
        spelling = normalize(word, lower=self.lower)
        return fold(spelling) if self.rules.fold_letters else spelling

    def knows(self, word: str) -> bool:
        return self.spelling(word) in self.ids

    def _numbers(self, spelling: str) -> list[int]:
        return [self.ids.get(spelling, UNKNOWN_ID)]

    def _table(self, words: Sequence[str | None], inner: list[int]) -> np.ndarray:
        """Each word's numbers are remembered as bytes, which are the quickest thing to join into an array."""
        if self._size > _REMEMBERED_CHARACTERS:
            self._records = {}
            self._size = 0
        records = self._records  # Another thread may replace the attribute meanwhile.
        for word in set(words).difference(records):
            numbers = inner if word is None else self._numbers(self.spelling(word))
            records[word] = _as_bytes(numbers)
            self._size += len(word or "") + _CHARACTERS_AN_ENTRY
        content = b"".join(map(records.__getitem__, words))
        return np.frombuffer(content, np.intc).reshape(-1, len(inner))

    def __getstate__(self) -> dict[str, Any]:
        # The remembered words are left out, or `datasets` would take a used tokenizer for a different one.
        return {"ids": self.ids, "lower": self.lower, "rules": self.rules, "_records": {}, "_size": 0}


class OpenVocabulary(ClosedVocabulary):
    """Pieces of words, as WordPiece has them, and each word's characters.

    A word that is a typo away from a whole piece takes that piece. Its characters stay as they were typed.
    """

    def look_up(self, words: Sequence[str | None]) -> dict[str, np.ndarray]:
        table = self._table(words, _filled([INNER_ID], MAX_PIECES + MAX_CHARACTERS))
        # The fields are copied out, since `take` would copy the whole of a strided view for every batch that is padded.
        return {
            "input_ids": table[:, 0].copy(),
            "piece_ids": table[:, 1:MAX_PIECES].copy(),
            "character_ids": table[:, MAX_PIECES:].copy(),
        }

    def spelling(self, word: str) -> str:
        return super().spelling(word[:LONGEST_WORD]).replace(SELECTOR, "")

    def pieces(self, spelling: str) -> list[int]:
        """A word's first pieces. A symbol that has none, as emoji seldom do, is read by its Unicode name."""
        if spelling in self.ids:
            return [self.ids[spelling]]
        meant = self.one_slip_away(spelling)
        if meant:
            return [min(meant)]  # Tokenizers number the commoner pieces first.
        return list(islice(self._cut(spelling), MAX_PIECES)) or self.pieces_of_name(spelling)

    def pieces_of_name(self, spelling: str) -> list[int]:
        return list(islice(self._cut(symbol_name(spelling)), MAX_PIECES)) or [UNKNOWN_ID]

    def is_unreadable(self, text: str) -> bool:
        """Whether most of the text's first letters are of a script for which there are no pieces."""
        if text.isascii():
            return False
        letters = [letter for letter in self.spelling(text) if letter.isalpha()]
        return 2 * sum(letter not in self.ids for letter in letters) > len(letters)

    def for_splitting(self) -> OpenVocabulary:
        """A far smaller one that finds the same words and the same unreadable texts, but gives no piece its id."""
        # These are copies, since any string that stayed would hold on to the memory around it.
        kept = _NEEDED_FOR_SPLITTING.findall("\n".join(self.ids))
        return OpenVocabulary(dict.fromkeys(kept, UNKNOWN_ID), lower=self.lower, rules=self.rules)

    def _numbers(self, spelling: str) -> list[int]:
        return _filled(self.pieces(spelling), MAX_PIECES) + character_ids(spelling)

    def one_slip_away(self, word: str) -> list[int]:
        """The whole words that give this one if an inner letter is dropped, doubled or swapped with the next."""
        if not (SHORTEST_MISTYPED <= len(word) <= LONGEST_PIECE and word.isalpha()):
            return []
        meant = self.main_ids
        swapped = self.ids if len(word) >= SHORTEST_SWAPPED else meant
        found = [self._short_of_a_letter.get(word)]
        for at in range(1, len(word) - 1):
            before = word[:at]
            letter = word[at]
            following = word[at + 1]
            after = word[at + 2 :]
            if letter == following:
                found.append(meant.get(before + following + after))
            else:
                found.append(swapped.get(before + following + letter + after))
        return [number for number in found if number is not None]

    @cached_property
    def main_ids(self) -> dict[str, int]:
        """The pieces that a word may be a typo of: all of them or, in a vocabulary of many languages, the English."""
        limit = self.rules.english_ids
        return self.ids if limit is None else {piece: number for piece, number in self.ids.items() if number < limit}

    @cached_property
    def _short_of_a_letter(self) -> dict[str, int]:
        """Each whole word's id, under every spelling that lacks one inner letter. The commonest word wins a tie."""
        words = sorted(filter(str.isalpha, self.main_ids), key=self.ids.__getitem__, reverse=True)
        return {word[:at] + word[at + 1 :]: self.ids[word] for word in words for at in range(1, len(word) - 1)}

    @cached_property
    def _piece_start(self) -> re.Pattern[str]:
        return re.compile(f"[#{re.escape(''.join({piece[0] for piece in self.ids}))}]")

    def _cut(self, word: str) -> Iterator[int]:
        """The word's pieces, each the longest that fits. A character with none, as a hyphen, counts as a space."""
        start = 0
        prefix = ""
        while start < len(word):
            for end in range(min(len(word), start + LONGEST_PIECE), start, -1):
                piece = self.ids.get(prefix + word[start:end])
                if piece is not None:
                    yield piece
                    start = end
                    prefix = CONTINUES if word[end - 1].isalnum() else ""
                    break
            else:
                following = self._piece_start.search(word, start + 1)
                start = following.start() if following else len(word)
                prefix = ""


def vocabulary_id(ids: Mapping[str, int], tree: str | None, lower: bool) -> int:
    """A tokenizer's checksum, which is never 0. Checkpoints hold it, so its formula can never change."""
    identity = "\n".join([str(tree), str(lower), *sorted(ids, key=ids.__getitem__)])
    return crc32(identity.encode(errors="replace")) // 2 or 1


def unreadable_margin(share: Any) -> Any:
    """As for an off-topic text, from the share of a text's characters that are in words with no piece."""
    return 40 * (0.5 - share)


def symbol_name(spelling: str) -> str:
    """The Unicode name of the symbol that a word starts with, if it does."""
    is_symbol = spelling and unicodedata.category(spelling[0]) == "So"
    return unicodedata.name(spelling[0], "").lower() if is_symbol else ""


def character_ids(spelling: str) -> list[int]:
    return _filled([WORD_START, *map(ord, spelling[:MAX_CHARACTERS]), WORD_END], MAX_CHARACTERS)


def spell(characters: Iterable[int]) -> str:
    """The word whose `character_ids` these are, as far as they go."""
    return "".join(chr(number) for number in characters if number > WORD_END)


def _filled(numbers: list[int], size: int) -> list[int]:
    return numbers[:size] + [0] * (size - len(numbers))


def _as_bytes(numbers: Iterable[int]) -> bytes:
    return array("i", numbers).tobytes()
