"""A map of the messages, on which those that are alike lie together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .sample import Sample
from .tsne import tsne

WIDTH = 1000
HEIGHT = 680
_MARGIN = 30
_MOST_DOTS = 1500
_FEWEST_DOTS_A_TOPIC = 3
# A label's size on the map, in the same units. A character of Chinese, Japanese or Korean is about twice as wide.
_CHARACTER_WIDTH = 7
_LINE_HEIGHT = 15
_FIRST_WIDE_CHARACTER = "\u2e80"


class Dot(NamedTuple):
    x: float
    y: float
    text: str


class Label(NamedTuple):
    x: float
    y: float
    text: str

    @property
    def half_width(self) -> float:
        wide = sum(character >= _FIRST_WIDE_CHARACTER for character in self.text)
        return _CHARACTER_WIDTH * (len(self.text) + wide) / 2

    def overlaps(self, other: Label) -> bool:
        return abs(self.x - other.x) < self.half_width + other.half_width and abs(self.y - other.y) < _LINE_HEIGHT


def place_dots(sample: Sample, names: Sequence[str | None]) -> dict[str | None, list[Dot]]:
    """Some of the sample's messages, by the name of their topic. `names` has one for each of its rows."""
    rows = _rows_to_show(names)
    places = _layout((sample.vectors[rows] + 2 * sample.smooth[rows]) / 3)
    dots: dict[str | None, list[Dot]] = {}
    for row, (x, y) in zip(rows, places.round(1).tolist(), strict=True):
        dots.setdefault(names[row], []).append(Dot(x, y, sample.weighed[row].text))
    return dots


def place_labels(names: Sequence[str], dots: dict[str | None, list[Dot]]) -> list[Label]:
    """Each topic's name, at or near its middle dot. Where no name fits between the earlier ones, it is its number."""
    labels: list[Label] = []
    for number, name in enumerate(names, 1):
        places = np.array([dot[:2] for dot in dots[name]])
        x, y = places[np.linalg.norm(places - np.median(places, axis=0), axis=1).argmin()].tolist()
        choices = [_within_the_map(Label(x, y + lines * _LINE_HEIGHT, name)) for lines in (0, -1, 1)]
        free = (choice for choice in choices if not any(map(choice.overlaps, labels)))
        labels.append(next(free, Label(x, y, str(number))))
    return labels


def _rows_to_show(names: Sequence[str | None]) -> list[int]:
    """The first ones, which are a random draw, and a few of any topic that those have missed."""
    shown: dict[str | None, list[int]] = {}
    for row, name in enumerate(names):
        own = shown.setdefault(name, [])
        if row < _MOST_DOTS or len(own) < _FEWEST_DOTS_A_TOPIC:
            own.append(row)
    return sorted(row for rows in shown.values() for row in rows)


def _layout(vectors: np.ndarray) -> np.ndarray:
    """`[vectors, 2]`, within the map."""
    places = tsne(vectors)
    shares = (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(min=1e-9)
    return _MARGIN + shares.astype(float) * [WIDTH - 2 * _MARGIN, HEIGHT - 2 * _MARGIN]


def _within_the_map(label: Label) -> Label:
    return label._replace(x=min(max(label.x, label.half_width), WIDTH - label.half_width))
