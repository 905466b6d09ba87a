"""What the JavaScript module needs to find and spell words exactly as `text/` does."""

from __future__ import annotations

import html
import sys
from functools import cache
from html.entities import html5
from typing import Any

import numpy as np
import regex

from ...text import words
from ...text.markup import HTML_SIGN
from ...text.special_tokens import SPECIAL_TOKENS, UNKNOWN_ID
from ...text.vocabulary import MAX_PIECES, OpenVocabulary, symbol_name

_CLASSES = {
    "unspaced": words.UNSPACED.pattern,
    "attaches": words.ATTACHES,
    "extend": r"\p{GCB=Extend}",
    "pictograph": r"\p{ExtPict}",
    "consonant": r"\p{InCB=Consonant}",
    "linker": r"\p{InCB=Linker}",
    "in_conjunct": r"\p{InCB=Extend}",
    "digit": r"[\p{Numeric_Type=Decimal}\p{Numeric_Type=Digit}]",
}
"""Those that JavaScript's patterns have no name for, or whose members change with the browser."""
_LONGEST_ENTITY = 9
_SURROGATES = range(0xD800, 0xE000)


@cache
def text_tables() -> dict[str, Any]:
    """They are the same for every model."""
    every_character = "".join(map(chr, range(sys.maxunicode + 1)))
    return {
        "clitics": words.CLITICS,
        "auxiliaries": words.AUXILIARIES,
        "titles": words.TITLES,
        "endings": words.ENDINGS,
        "classes": {name: _as_ranges(pattern, every_character) for name, pattern in _CLASSES.items()},
        "brackets": words.BRACKETS,
        "plain": {chr(code): chr(code).translate(words.PLAIN) for code in words.PLAIN},
        "variants": {chr(code): chr(code).translate(words.VARIANTS) for code in words.VARIANTS},
        "html": {
            "sign": HTML_SIGN,
            "names": {name: characters for name, characters in html5.items() if len(name) <= _LONGEST_ENTITY},
            "numbers": _unusual_numbers(),
        },
    }


def vocabulary_tensors(vocabulary: OpenVocabulary) -> dict[str, np.ndarray]:
    """A piece on each line, and the pieces of symbols' names, which JavaScript cannot look up. The ids have no gaps."""
    lines = [""] * len(SPECIAL_TOKENS) + sorted(vocabulary.ids, key=vocabulary.ids.__getitem__)
    codes = []
    rows = []
    for symbol in filter(symbol_name, map(chr, range(sys.maxunicode + 1))):
        pieces = vocabulary.pieces_of_name(symbol)
        if pieces != [UNKNOWN_ID]:
            codes.append(ord(symbol))
            rows.append(pieces + [0] * (MAX_PIECES - len(pieces)))
    return {
        "vocabulary": np.frombuffer("\n".join(lines).encode(), np.uint8),
        "symbols.codes": np.array(codes, np.int32),
        "symbols.pieces": np.array(rows, np.int32),
    }


def _as_ranges(pattern: str, every_character: str) -> str:
    """A class of characters, spelled out. With escapes, the splitter's pattern would be too long for V8 to optimise."""
    runs = regex.findall(f"{pattern}+", every_character)
    ranges = "".join(f"{run[0]}-{run[-1]}" for run in runs)
    return f"[{ranges}]"


def _unusual_numbers() -> dict[int, str]:
    """In HTML, "&#146;" is an apostrophe as in Windows-1252, and most control characters are nothing."""
    last_of_planes = [plane + last for plane in range(0, sys.maxunicode, 0x10000) for last in (0xFFFE, 0xFFFF)]
    characters = {code: html.unescape(f"&#{code};") for code in [*range(0x10000), *last_of_planes]}
    return {code: read for code, read in characters.items() if read != chr(code) and code not in _SURROGATES}
