"""The one form that a text has between a file and the tokenizer, and what happens to one that cannot be used."""

from __future__ import annotations

import logging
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
    """Its file and line."""
    texts: tuple[Text, ...]
    label: Any = None
    """As it was written, until `labels` has given it its value for a task."""
    phrases: Sequence[tuple[int, int, int]] = ()
    """The start, end and class of each labelled run of words."""
    problem: str = ""
    """Why it cannot be used. Training and scoring stop or skip it; `predict` passes it through."""
    cells: Mapping[str, Any] | None = None
    """Those of the row that it came from."""
    original: Original | None = None
    """That row as its file has it, for a command that writes it out again."""


@dataclass
class BadRows:
    """Stops at a bad row or, if told to skip them, reports each one."""

    skip: bool = False
    count: int = field(default=0, init=False)

    def report(self, place: str, problem: str) -> None:
        """A problem that ends in a full stop has its own remedy."""
        has_remedy = problem.endswith(".")
        if not self.skip:
            raise ValueError(f"{place}: {problem}{' Or' if has_remedy else '. Fix the row, or'} pass --skip_bad_rows.")
        self.count += 1
        logger.warning(f"{place}: {problem.removesuffix('.')}. Row skipped.")

    def without(self, examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            if example.problem:
                self.report(example.place, example.problem)
            else:
                yield example


def as_string(text: Text) -> str:
    return text if isinstance(text, str) else " ".join(text if isinstance(text, list) else text.words)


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
    """A batch that failed is cut into many pieces, so a row is tried only a few times however many others are bad."""
    size = -(-len(rows) // _PIECES)
    for start in range(0, len(rows), size):
        try:
            function(piece := rows[start : start + size])
        except TextError as error:
            yield from (
                _problems(function, piece, first + start) if size > 1 else [(first + start, error.for_command_line())]
            )
