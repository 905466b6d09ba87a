"""New texts for a teacher to label, made from training texts by masks, swaps and crops (Tang et al. 2019)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random

import regex

MASK = "□"

_MASK_RATE = 0.1
_SWAP_RATE = 0.1
_CROP_RATE = 0.25
_MAX_TEXTS_FOR_SWAPS = 100_000
# A word is matched with the space after it. In scripts with no spaces, a character stands for a word.
_WORD = regex.compile(r"(?:[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+)\s*")


def augment(rows: Sequence[Sequence[str]], copies: int, seed: int) -> Iterator[tuple[str, ...]]:
    """`copies` altered versions of each row. Of a pair, they alter the first text, the second, and both, in turn.

    Tang et al. swap a word for one with the same part of speech. Here, so that no tagger is needed in any language,
    it is one that follows the same word somewhere in the rows.
    """
    random = Random(seed)
    followers = defaultdict(list)
    for row in rows[:_MAX_TEXTS_FOR_SWAPS]:
        for text in row:
            for before, word in pairwise(["", *_WORD.findall(text)]):
                followers[before].append(word.rstrip())

    def alter(text: str) -> str:
        words = []
        for before, word in pairwise(["", *_WORD.findall(text)]):
            bare = word.rstrip()
            chance = random.random()
            if chance < _MASK_RATE:
                word = word.replace(bare, MASK)
            elif chance < _MASK_RATE + _SWAP_RATE:
                word = word.replace(bare, random.choice(followers.get(before, [bare])))
            words.append(word)
        if words and random.random() < _CROP_RATE:
            start = random.randrange(len(words))
            words = words[start : random.randint(start + 1, len(words))]
        altered = "".join(words).strip()
        return altered if any(map(str.isalnum, altered)) else text

    for copy in range(copies):
        for row in rows:
            unaltered_side = (1, 0, None)[copy % 3] if len(row) == 2 else None
            yield tuple(text if side == unaltered_side else alter(text) for side, text in enumerate(row))
