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
        logits = logits * _is_word(logits, lengths)[..., None]
        rows = np.arange(len(logits))
        tags = np.arange(len(self.types))
        needs_opener = self.openers >= 0

        sums = np.where(needs_opener, -np.inf, logits[:, 0].astype(float))
        steps = []
        for word in range(1, logits.shape[1]):
            within_span = np.where(sums[:, self.openers] > sums, self.openers, tags)
            previous = np.where(needs_opener, within_span, sums.argmax(axis=1)[:, None])
            sums = sums[rows[:, None], previous] + logits[:, word]
            steps.append(previous)

        path = [sums.argmax(axis=1)]
        for previous in reversed(steps):
            path.append(previous[rows, path[-1]])
        return np.column_stack(path[::-1])

    def find(self, logits: np.ndarray, lengths: np.ndarray) -> Found:
        """The spans of the `best` tags, counted in words."""
        tags = self.best(logits, lengths)
        is_word = _is_word(logits, lengths)
        rows, starts, ends, types = self.spans(tags, is_word)

        chosen = np.take_along_axis(logits, tags[..., None], axis=2)[..., 0]
        log_chances = chosen - np.logaddexp.reduce(logits, axis=2)
        sums = np.pad(log_chances * is_word, ((0, 0), (1, 1))).cumsum(axis=1, dtype=float)
        return Found(rows, starts, ends, types, sums[rows, ends + 1] - sums[rows, starts])

    def spans(self, tags: np.ndarray, is_word: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The row, start, end and type of each span that `[rows, width]` of tags spell, counted in words."""
        types = np.where(is_word, self.types[tags], -1)
        goes_on = self.continues[tags[:, 1:]] & (types[:, 1:] == types[:, :-1])
        rows, starts = np.nonzero((types >= 0) & ~np.pad(goes_on, ((0, 0), (1, 0))))
        _, lasts = np.nonzero((types >= 0) & ~np.pad(goes_on, ((0, 0), (0, 1))))
        return rows, starts, lasts + 1, types[rows, starts]


def _is_word(logits: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.arange(logits.shape[1]) < lengths[:, None]


def split_tag(tag: str) -> tuple[str | None, str | None]:
    """Its place in a span and its type, such as ("B", "date"). O has neither."""
    parts = _TAG.fullmatch(tag)
    return (parts[1], parts[2]) if parts and tag != "O" else (None, None)
