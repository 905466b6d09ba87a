"""What the readers of trees yield, so that their callers can choose to stop at a bad tree or go on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..models.text_tree import Tree


class Entry(NamedTuple):
    place: str
    tree: Tree | None
    problem: str = ""

    def unwrap(self) -> Tree:
        if self.tree is None:
            raise ValueError(f"{self.place}: {self.problem}")
        return self.tree


def attempt(place: str, build: Callable[..., Tree], *arguments: Any, **options: Any) -> Entry:
    try:
        return Entry(place, build(*arguments, **options))
    except ValueError as error:
        return Entry(place, None, str(error))
