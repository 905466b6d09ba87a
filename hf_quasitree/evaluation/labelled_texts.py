"""Labelled rows, as the baseline and the report read them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

_PLACE = re.compile(r"(.*?),? (?:line|row) (\d+)", re.DOTALL)


class LabelledTexts(NamedTuple):
    texts: Sequence[Sequence[str]]
    """One text or two for each row."""
    labels: np.ndarray
    """In the form that the `Task` describes."""
    places: Sequence[str] = ()
    """Each row's file and line, if they are known."""

    def take(self, numbers: np.ndarray) -> LabelledTexts:
        places = [self.places[number] for number in numbers.tolist()] if len(self.places) else ()
        return LabelledTexts([self.texts[number] for number in numbers.tolist()], self.labels[numbers], places)

    def origin(self, train: LabelledTexts, split: str) -> str:
        """What a report calls these rows: their file's name, or else which split they are."""
        own, trained_on = ({split_place(place)[0] for place in rows.places} for rows in (self, train))
        if len(own) != 1:
            return f"the {split} split"
        return Path(*own).name + f", held out for {split}" * (own == trained_on)

    def join(self, other: LabelledTexts) -> LabelledTexts:
        places = [*self.places, *other.places] if len(self.places) and len(other.places) else ()
        return LabelledTexts([*self.texts, *other.texts], np.concatenate([self.labels, other.labels]), places)


def split_place(place: str) -> tuple[str, str]:
    """The file and the number in "FILE, line N". A place of another form has no number."""
    match = _PLACE.fullmatch(place)
    return (match[1], match[2]) if match else (place, "")
