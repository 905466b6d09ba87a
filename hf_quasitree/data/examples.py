"""The one form that a text has between a file and the tokenizer, and what happens to one that cannot be used."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from ..formats.rows import Original
from ..text.parser import TextError
from ..text.tree import Tree

logger = logging.getLogger(__name__)

Text = str | list[str] | Tree
"""Raw text, the words of one sentence, or a ready-made tree."""
Input = TypeVar("Input")
Output = TypeVar("Output")
_PIECES = 32


class Example(NamedTuple):
    place: str
    """The example's file and line."""
    texts: tuple[Text, ...]
    label: Any = None
    """The label as it was written, until `labels` has given it its value for a task."""
    phrases: Sequence[tuple[int, int, int]] = ()
    """The start, end and class of each labelled run of words."""
    problem: str = ""
    """Why the example cannot be used. Training and scoring stop or skip it; `predict` passes it through."""
    cells: Mapping[str, Any] | None = None
    """The cells of the row that the example came from."""
    original: Original | None = None
    """That row as its file has it, for a command that writes it out again."""


@dataclass
class BadRows:
    """Stops at a bad row or, if told to skip them, reports each one."""

    skip: bool = False
    count: int = field(default=0, init=False)

    def report(self, place: str, problem: str) -> None:
        """Raises ValueError for a bad row, or logs that it is skipped."""
        if not self.skip:
            has_remedy = problem.endswith(".")  # Only a problem that says its own remedy ends in a full stop.
            advice = " Or" if has_remedy else ". Fix the row, or"
            raise ValueError(f"{place}: {problem}{advice} pass --skip_bad_rows.")
        self.count += 1
        logger.warning(f"{place}: {problem.removesuffix('.')}. Row skipped.")

    def without(self, examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            if example.problem:
                self.report(example.place, example.problem)
            else:
                yield example


def as_string(text: Text) -> str:
    if isinstance(text, str):
        return text
    return " ".join(text if isinstance(text, list) else text.words)


def around_errors(
    function: Callable[[Sequence[Input]], Output], rows: Sequence[Input]
) -> tuple[Output, dict[int, str]]:
    """Call a batch function that stops at a bad text. Gives its result for the good rows, and the others' problems."""
    try:
        return function(rows), {}
    except TextError:
        problems = dict(_problems(function, rows, 0))
    return function([row for number, row in enumerate(rows) if number not in problems]), problems


def _problems(
    function: Callable[[Sequence[Input]], Any], rows: Sequence[Input], first: int
) -> Iterator[tuple[int, str]]:
    """The number and problem of each bad row in a batch that failed. `first` is the number of its first row.

    The batch is cut into many pieces, so a row is tried only a few times however many others are bad.
    """
    size = math.ceil(len(rows) / _PIECES)
    for start in range(0, len(rows), size):
        piece = rows[start : start + size]
        try:
            function(piece)
        except TextError as error:
            if size > 1:
                yield from _problems(function, piece, first + start)
            else:
                yield first + start, error.for_command_line()
