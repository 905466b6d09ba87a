"""The classes of the Stanford Sentiment Treebank, which the packaged sentiment model has too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...formats.rows import column_key
from ..examples import Example
from .cells import label_text

LABELS = {
    "fine": ("very negative", "negative", "neutral", "positive", "very positive"),
    "binary": ("negative", "positive"),
}
CLASSES = {"fine": {"0": 0, "1": 1, "2": 2, "3": 3, "4": 4}, "binary": {"0": 0, "1": 0, "3": 1, "4": 1}}


def as_binary(examples: Iterable[Example]) -> Iterator[Example]:
    """SST-2 leaves out the neutral sentences, and joins the classes on either side."""
    digits = {column_key(name): str(number) for number, name in enumerate(LABELS["fine"])}
    for example in examples:
        key = column_key(label_text(example.label))
        if (digit := digits.get(key, key)) in CLASSES["binary"]:
            yield example._replace(label=LABELS["binary"][CLASSES["binary"][digit]])
        elif digit not in CLASSES["fine"]:
            yield example
