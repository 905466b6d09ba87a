"""From UTF-8 to the characters that are split, as `_tidy` of `text/words.py` leaves them."""

from __future__ import annotations

import numpy as np

from ..jit.decorators import inline
from .characters import APOSTROPHE, IGNORABLE, INVISIBLE, LATIN, NEEDS_NO_IGNORABLE, kind_of
from .tables import END_OF_TEXT

SEPARATOR = 0xFF
"""UTF-8 has no such byte, so it can end each text."""
_PLAIN_APOSTROPHE = ord("'")


@inline
def decode(raw: bytes, byte: int, codes: np.ndarray, places: np.ndarray, count: int) -> tuple[int, int]:
    """Appends the text at `raw[byte]` to the first `count` of `codes`, and to `places` where each character stood.

    Returns where the text ends in `raw` and in `codes`.
    """
    place = 0
    previous = NEEDS_NO_IGNORABLE
    follows_apostrophe = False
    while raw[byte] != SEPARATOR:
        code, byte = _next_code(raw, byte)
        kind = kind_of(code)
        is_dropped = kind & INVISIBLE or (kind & IGNORABLE and previous & NEEDS_NO_IGNORABLE)
        if not is_dropped:
            if follows_apostrophe and kind & LATIN and kind_of(codes[count - 2]) & LATIN:
                codes[count - 1] = _PLAIN_APOSTROPHE
            follows_apostrophe = kind & APOSTROPHE != 0
            codes[count] = code
            places[count] = place
            count += 1
        previous = kind
        place += 1
    codes[count] = END_OF_TEXT
    return byte, count


@inline
def _next_code(raw: bytes, byte: int) -> tuple[int, int]:
    """A character's code, and where the next one starts."""
    lead = int(raw[byte])
    if lead < 0x80:
        return lead, byte + 1
    second = raw[byte + 1] & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, byte + 2
    third = raw[byte + 2] & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | second << 6 | third, byte + 3
    return (lead & 0x07) << 18 | second << 12 | third << 6 | raw[byte + 3] & 0x3F, byte + 4
