"""Compiled look-ups with an entry for every character."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..jit.decorators import constant, inline

END_OF_TEXT = 0x110000
"""A code past all of Unicode's, which stands before and after each text."""
_BLOCK = 128
CODES = END_OF_TEXT + _BLOCK


def number_by_character(build: Callable[[], np.ndarray]) -> Callable[[int], int]:
    """`build` gives `[CODES]` numbers. Most blocks of characters are alike, and those are stored once."""

    @cache
    def in_blocks() -> tuple[np.ndarray, np.ndarray]:
        numbers = build()
        places: dict[bytes, int] = {}
        starts = [places.setdefault(block.tobytes(), len(places) * _BLOCK) for block in numbers.reshape(-1, _BLOCK)]
        return np.array(starts, np.uint32), np.frombuffer(b"".join(places), numbers.dtype)

    starts = constant(lambda: in_blocks()[0])
    blocks = constant(lambda: in_blocks()[1])

    @inline
    def look_up(code: int) -> Any:
        place = np.uint64(code)
        return np.int64(blocks()[starts()[place // np.uint64(_BLOCK)] + place % np.uint64(_BLOCK)])

    return look_up


def replacement_by_character(build: Callable[[], Mapping[int, int]]) -> Callable[[int], int]:
    """`build` gives the codes that change."""

    @number_by_character
    def distance() -> np.ndarray:
        changes = build()
        distances = np.zeros(CODES, np.int32)
        distances[list(changes)] = [new - old for old, new in changes.items()]
        return distances

    @inline
    def replaced(code: int) -> int:
        return code + distance(code)

    return replaced


def codes_by_character(
    build: Callable[[], Mapping[int, Sequence[int]]],
) -> tuple[Callable[[int], int], Callable[[], np.ndarray]]:
    """`build` gives some characters a list of codes. Returns where a character's list starts, and the array of all.

    A 0 ends each list, and a character that has none starts at such an end.
    """
    lists = cache(build)

    @number_by_character
    def start_of() -> np.ndarray:
        sizes = [len(codes) + 1 for codes in lists().values()]
        starts = np.zeros(CODES, np.int32)
        starts[list(lists())] = np.cumsum([1, *sizes[:-1]])
        return starts

    @constant
    @cache
    def all_codes() -> np.ndarray:
        codes = np.array([0, *(code for codes in lists().values() for code in (*codes, 0))])
        return codes.astype(np.min_scalar_type(codes.max()))

    return start_of, all_codes
