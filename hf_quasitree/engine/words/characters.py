"""What Unicode says of each character, taken from the libraries that `text/words.py` asks."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np
import regex

from ...text import words
from ...text.vocabulary import SELECTOR, symbol_name
from .tables import CODES, codes_by_character, number_by_character, replacement_by_character

_USED_PLANES = (range(0x40000), range(0xE0000, 0xE1000))
_classes: list[str | Callable[[], str]] = []


def _kind(members: str | Callable[[], str]) -> int:
    """A bit of `kind_of`, for the characters that a pattern matches or that a function lists."""
    _classes.append(members)
    return 1 << len(_classes) - 1


SPACE = _kind(r"\s")
SKIPPED = _kind(words.SKIPPED)
WORD = _kind(r"\w")
IN_WORD = _kind(rf"[\w--{words.UNSPACED.pattern}]")
STARTS_WORD = _kind(rf"[[\p{{L}}\p{{N}}_]&&[\w--{words.UNSPACED.pattern}]]")
MAY_GO_ON = _kind(r"[\-&@,:'’./\\+#]")
"""After letters, these may still belong to their word."""
LETTER = _kind(r"\p{L}")
ASCII_LETTER = _kind("[a-zA-Z]")
DIGIT = _kind(r"\d")
UNSPACED = _kind(words.UNSPACED.pattern)

LATIN = _kind(r"\p{Latin}")
APOSTROPHE = _kind(words.APOSTROPHES)
INVISIBLE = _kind(words.INVISIBLE)
IGNORABLE = _kind(r"\p{DI}")
NEEDS_NO_IGNORABLE = _kind(words.NEEDS_NO_IGNORABLE)

ATTACHES = _kind(words.ATTACHES)
EXTENDS = _kind(r"\p{GCB=Extend}")
FLAG_LETTER = _kind(r"\p{RI}")
PICTOGRAPH = _kind(r"\p{Extended_Pictographic}")
CONSONANT = _kind(r"\p{InCB=Consonant}")
LINKER = _kind(r"\p{InCB=Linker}")
IN_CONJUNCT = _kind(r"\p{InCB=Extend}")

MARK = _kind(words.MARK)
CASED = _kind(lambda: _make_a_sigma_final(after=""))
CASED_OR_IGNORED = _kind(lambda: _make_a_sigma_final(after="a"))
ALPHABETIC = _kind(lambda: _letters())
NEEDS_CARE = _kind(lambda: _characters_that_need_care())
"""A word without any of these is spelled letter by letter."""


@number_by_character
def kind_of() -> np.ndarray:
    kinds = np.zeros(CODES, np.uint32)
    for bit, members in enumerate(_classes):
        if isinstance(members, str):
            characters = "".join(regex.findall(f"(?V1){members}+", _every_character()))
        else:
            characters = members()
        kinds[code_points(characters)] |= 1 << bit
    return kinds


@number_by_character
def order_of() -> np.ndarray:
    """The canonical combining class, by which marks are sorted."""
    orders = np.zeros(CODES, np.uint8)
    orders[code_points(_marks())] = list(map(unicodedata.combining, _marks()))
    return orders


@number_by_character
def shape_flag() -> np.ndarray:
    flags = np.full(CODES, words.character_flag(" "), np.uint8)
    characters = _special_characters()
    flags[code_points(characters)] = list(map(words.character_flag, characters))
    return flags


@replacement_by_character
def in_lower_case() -> dict[int, int]:
    """The first letter of the lower case. Only İ has a second."""
    capitals = (letter for letter in _special_characters() if letter.lower() != letter)
    return {ord(capital): ord(capital.lower()[0]) for capital in capitals}


@replacement_by_character
def folded() -> dict[int, int]:
    """A character that is left out becomes -1."""
    return {code: -1 if plain is None else plain for code, plain in words.VARIANTS.items()}


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


@cache
def _every_character() -> str:
    codes = np.concatenate([np.arange(plane.start, plane.stop, dtype="<i4") for plane in _USED_PLANES])
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _special_characters() -> str:
    """The few that may have a case, an order, a symbol's name or another way to be written."""
    plain = {"Lo", "Cn", "Co", "Cs"}
    others = (one for one in _every_character() if unicodedata.category(one) not in plain)
    return "".join(sorted({*others, *_decomposable()}))


@cache
def _marks() -> str:
    return "".join(filter(unicodedata.combining, _special_characters()))


@cache
def _decomposable() -> list[str]:
    return [one for one in _every_character() if not unicodedata.is_normalized("NFKD", one)]


@cache
def _decompositions() -> dict[int, list[int]]:
    """Each character's normal form KD where that differs, with plain quotes and dashes. Korean may stay composed."""
    changing = list(filter(unicodedata.decomposition, _decomposable()))
    changing += map(chr, words.PLAIN)
    return {ord(one): list(map(ord, unicodedata.normalize("NFKD", one.translate(words.PLAIN)))) for one in changing}


@cache
def _compositions() -> dict[int, list[int]]:
    """For each mark, by turns a character that it composes with and what the two become."""
    pairs: defaultdict[int, list[int]] = defaultdict(list)
    for composite in _decomposable():
        parts = unicodedata.normalize("NFD", composite)
        if len(parts) > 1 and unicodedata.is_normalized("NFC", composite):
            pairs[ord(parts[-1])] += [ord(unicodedata.normalize("NFC", parts[:-1])), ord(composite)]
    return pairs


def _names() -> dict[int, bytes]:
    return {ord(one): name.encode() for one in _special_characters() if (name := symbol_name(one))}


def _letters() -> str:
    return "".join(filter(str.isalpha, _every_character()))


def _make_a_sigma_final(after: str) -> str:
    """Python tells which characters have a case, and which it looks past, only by how it lowers a Σ."""
    return "".join(one for one in _special_characters() if f"{after}{one}Σ".lower()[-1] == "ς")


def _characters_that_need_care() -> str:
    changing = [one for one in map(chr, _decompositions()) if words.normalize(one) != one]
    variants = "".join(map(chr, words.VARIANTS))
    of_escapes = "-\\'"
    return "".join(
        [*changing, *map(chr, _compositions()), _marks(), variants, variants.upper(), of_escapes, "İΣ", SELECTOR]
    )


decomposition_start, decompositions = codes_by_character(_decompositions)
compositions_start, compositions = codes_by_character(_compositions)
name_start, names = codes_by_character(_names)
