"""The topics as one page: a map, and each topic with its examples and its neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..formats.pages import render_part, write_page
from ..text.markup import on_one_line
from .discovery import Topics
from .sample import Sample
from .topic_map import HEIGHT, WIDTH, place_dots, place_labels

_STRAYS = 10
_GOLDEN_ANGLE = 137.5
"""From one topic's hue to the next one's, so that no two near numbers look alike."""


def write_topics_page(path: Path, source: str, found: Topics, texts: Sequence[str], sample: Sample) -> None:
    """`source` names the file that has the `texts`, and `sample` is the one in which the topics were found."""
    name_of = dict(zip(texts, found.labels, strict=True))
    names = [topic.name for topic in found.topics]
    dots = place_dots(sample, [name_of[text] for text in sample.texts])
    strays = dict.fromkeys(text for text in sample.texts if name_of[text] is None)
    part = render_part(
        "clustering/topics.html",
        source=source,
        rows=len(texts),
        topics=found.topics,
        numbers={name: number for number, name in enumerate(names, 1)},
        hues=[round(215 + _GOLDEN_ANGLE * number) % 360 for number in range(len(names))],
        without_topic=found.labels.count(None),
        strays=list(strays)[:_STRAYS],
        width=WIDTH,
        height=HEIGHT,
        dots=dots,
        map_labels=place_labels(names, dots),
        on_one_line=on_one_line,
    )
    write_page(path, f"{source}: topics", [part])
