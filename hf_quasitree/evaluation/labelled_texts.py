"""Labelled rows, as the baseline and the report read them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..tasks.spans import Span
from ..tasks.task import Task

_PLACE = re.compile(r"(.*?),? (?:line|row) (\d+)", re.DOTALL)


class LabelledTexts(NamedTuple):
    texts: Sequence[Sequence[str]]
    """One text or two for each row."""
    labels: np.ndarray
    """In the form that the `Task` describes."""
    places: Sequence[str] = ()
    """Each row's file and line, if they are known."""
    spans: Sequence[tuple[Span, ...]] = ()
    """For a tagger, each row's spans."""

    def take(self, numbers: np.ndarray) -> LabelledTexts:
        chosen = numbers.tolist()
        return LabelledTexts(
            [self.texts[number] for number in chosen],
            self.labels[numbers],
            [self.places[number] for number in chosen] if self.places else (),
            [self.spans[number] for number in chosen] if self.spans else (),
        )

    def known_to(self, task: Task) -> LabelledTexts:
        """Without a tagger's rows that have none of its intents."""
        is_known = task.is_known(self.labels)
        return self if is_known.all() else self.take(np.flatnonzero(is_known))

    def place(self, number: int) -> str:
        return self.places[number] if self.places else f"row {number + 1}"

    def origin(self, train: LabelledTexts, split: str) -> str:
        """What a report calls these rows: their file's name, or else which split they are."""
        own, trained_on = ({split_place(place)[0] for place in rows.places} for rows in (self, train))
        if len(own) != 1:
            return f"the {split} split"
        name = Path(*own).name
        return f"{name}, held out for {split}" if own == trained_on else name

    def join(self, other: LabelledTexts) -> LabelledTexts:
        places = [*self.places, *other.places] if len(self.places) and len(other.places) else ()
        return LabelledTexts([*self.texts, *other.texts], np.concatenate([self.labels, other.labels]), places)


def split_place(place: str) -> tuple[str, str]:
    """The file and the number in "FILE, line N". A place of another form has no number."""
    match = _PLACE.fullmatch(place)
    return (match[1], match[2]) if match else (place, "")
