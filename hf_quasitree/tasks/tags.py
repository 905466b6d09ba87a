"""From the logits of each word's tags to the likeliest valid spans. `engine/tagger.py` does the same, compiled."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_TAG = re.compile(r"(?:([BIELUS])-)?(.+)", re.DOTALL)


class Found(NamedTuple):
    """An entry for each span, in reading order."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    types: np.ndarray
    log_chances: np.ndarray
    """The sum, over its words and the next one, of the log-probability of their tags."""


class Tags(NamedTuple):
    """The arrays have an entry for each tag. A tag with no B- or I- makes a span of each word that has it."""

    type_names: tuple[str, ...]
    types: np.ndarray
    """-1 for O."""
    continues: np.ndarray
    openers: np.ndarray
    """For an I- tag, the B- tag. It may follow only that one and itself. -1 where any tag may come before."""

    @classmethod
    def of(cls, names: Sequence[str]) -> Tags:
        places, kinds = zip(*map(split_tag, names), strict=True)
        type_names = tuple(dict.fromkeys(filter(None, kinds)))
        opening = [f"B-{kind}" if place == "I" else None for place, kind in zip(places, kinds, strict=True)]
        return cls(
            type_names,
            np.array([type_names.index(kind) if kind else -1 for kind in kinds]),
            np.array([place in ("I", "E", "L") for place in places]),
            np.array([names.index(name) if name in names else -1 for name in opening]),
        )

    def best(self, logits: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Viterbi: `[rows, width]`, the valid tags with the highest sum of `[rows, width, tags]`."""
        logits = logits * (np.arange(logits.shape[1]) < lengths[:, None])[..., None]
        rows, tags, is_bound = np.arange(len(logits)), np.arange(len(self.types)), self.openers >= 0
        sums, steps = np.where(is_bound, -np.inf, logits[:, 0].astype(float)), []
        for word in range(1, logits.shape[1]):
            within = np.where(sums[:, self.openers] > sums, self.openers, tags)
            steps.append(before := np.where(is_bound, within, sums.argmax(axis=1)[:, None]))
            sums = sums[rows[:, None], before] + logits[:, word]
        path = [sums.argmax(axis=1)]
        for before in reversed(steps):
            path.append(before[rows, path[-1]])
        return np.column_stack(path[::-1])

    def find(self, logits: np.ndarray, lengths: np.ndarray) -> Found:
        """The spans of the `best` tags, counted in words."""
        tags, is_word = self.best(logits, lengths), np.arange(logits.shape[1]) < lengths[:, None]
        chosen = np.take_along_axis(logits, tags[..., None], axis=2)[..., 0] - np.logaddexp.reduce(logits, axis=2)
        sums = np.pad(chosen * is_word, ((0, 0), (1, 1))).cumsum(axis=1, dtype=float)
        types = np.where(is_word, self.types[tags], -1)
        goes_on = self.continues[tags[:, 1:]] & (types[:, 1:] == types[:, :-1])
        rows, starts = np.nonzero((types >= 0) & ~np.pad(goes_on, ((0, 0), (1, 0))))
        ends = np.nonzero((types >= 0) & ~np.pad(goes_on, ((0, 0), (0, 1))))[1] + 1
        return Found(rows, starts, ends, types[rows, starts], sums[rows, ends + 1] - sums[rows, starts])


def split_tag(tag: str) -> tuple[str | None, str | None]:
    """Its place in a span and its type, such as ("B", "date"). O has neither."""
    parts = _TAG.fullmatch(tag)
    return (parts[1], parts[2]) if parts and tag != "O" else (None, None)
