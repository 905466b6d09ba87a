"""What every reader gives: a `Table` of `Row`s, each of which knows its place."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ..text.tree import Tree
from ..text.words import nfkc, split_sentences
from .structures import nested_fields

if TYPE_CHECKING:
    import pyarrow as pa

SAMPLE = 200
"""The number of rows that a guess about a table rests on."""
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Original(NamedTuple):
    """A row as its file has it, which is how an output gives it back."""

    cells: Mapping[str, Any]
    """The cells, by the keys of `Table.header`."""
    json_line: str = ""
    """The row's line, if it comes from JSON Lines."""
    is_unread: bool = False
    """Whether that line is no JSON object, and so has no cells of its own."""
    batch: pa.RecordBatch | None = None
    """The Arrow batch that holds the row, if it comes from Parquet."""
    number: int = 0
    """The row's position in that batch."""


class OutputRow(NamedTuple):
    place: str
    original: Original
    added: Mapping[str, Any]
    """The cells that a command has added."""


class Row(NamedTuple):
    place: str
    cells: dict[str, Any]
    """The cells, by `column_keys`. In a file of trees, the tree is the cell "text"."""
    problem: str = ""
    """Why the row cannot be used, so that the caller can choose between stopping and going on."""
    original: Original | None = None
    """The row as its file has it, or None if `cells` has all of it."""

    @property
    def is_empty(self) -> bool:
        return not self.problem and not any(map(is_filled, self.cells.values()))

    def cell(self, key: str) -> Any:
        """A cell's value. The key `data.text` names a record's field, and `subject,body` texts that are joined."""
        if key in self.cells:
            return without_nan(self.cells[key])
        if "," in key:
            return "\n\n".join(str(cell).strip() for cell in map(self.cell, key.split(",")) if is_filled(cell))
        column, _, path = key.partition(".")
        return next((value for name, value in nested_fields(self.cells.get(column)) if column_key(name) == path), None)

    def tree(self) -> Tree:
        if self.problem:
            raise ValueError(f"{self.place}: {self.problem}")
        return self.cells["text"]


@dataclass
class Table:
    """Rows that are streamed, and so can be read once."""

    source: str
    form: str
    """How the table was read, as in "UTF-8, commas"."""
    columns: dict[str, str]
    """Each column's name, by the key that `column_keys` gives it."""
    rows: Iterator[Row]
    is_fixed: bool = False
    """Whether the format itself says what is `text`, `text_pair` and `label`."""
    has_header: bool = True
    may_gain_columns: bool = False
    """Whether a later row may have a column that the first ones lack, which then joins `columns`."""
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each `ClassLabel` column, the names that its numbers stand for."""
    header: dict[str, str] = field(default_factory=dict)
    """The columns of the rows' originals: every name exactly as written, by one of the `distinct_names`."""
    schema: pa.Schema | None = None
    """The Arrow schema of a Parquet file."""

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows, which `rows` still gives."""
        sample = list(islice(self.rows, SAMPLE))
        self.rows = chain(sample, self.rows)
        return sample

    @cached_property
    def nested_keys(self) -> list[str]:
        """The keys, such as `data.text`, of the fields of any records in the first rows' cells."""
        keys = []
        for row in self.sample:
            for key, cell in row.cells.items():
                keys += [f"{key}.{column_key(name)}" for name, _ in nested_fields(cell)]
        return list(dict.fromkeys(keys))


class NoRowsError(ValueError):
    """A file has no rows. `table` has whatever it says about its columns."""

    def __init__(self, message: str, table: Table) -> None:
        super().__init__(message)
        self.table = table


def tree_row(place: str, build: Callable[..., Tree], *arguments: Any, **options: Any) -> Row:
    """A row with the tree that `build` makes, or with its ValueError as the problem."""
    try:
        return Row(place, {"text": build(*arguments, **options)})
    except ValueError as error:
        return Row(place, {}, str(error))


def harmless(name: str) -> str:
    """A column's or a label's name with single spaces, and with any code that a terminal would obey spelled out."""
    name = " ".join(name.split())
    return name if name.isprintable() else _CONTROL.sub(lambda match: ascii(match[0])[1:-1], name)


def column_key(name: str) -> str:
    """The key by which headers and labels match, whatever their letter case, spacing and Unicode form."""
    return harmless(nfkc(name).lower()).replace(" ", "_")


def column_keys(names: Sequence[str]) -> list[str]:
    """Each name's `column_key`. Names that would share one, such as `id` and `ID`, are each their own key."""
    spellings = Counter(map(column_key, set(names)))
    return [column_key(name) if spellings[column_key(name)] == 1 else name for name in names]


def distinct_names(names: Sequence[str]) -> list[str]:
    """The names, with each blank or repeated one replaced by a name for its position, such as `column3`."""
    written = set(names)
    distinct: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        if not name.strip() or name in distinct:
            name = f"column{position}"
            while name in written:
                name += "_"
        distinct[name] = None
    return list(distinct)


def without_nan(cell: Any) -> Any:
    """The cell, or None for NaN, which is how pandas writes an empty cell. Only Parquet tells the two apart."""
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else without_nan(cell) is not None


def as_number(cell: Any) -> float | None:
    """The finite number that a cell spells, with a decimal point or comma, or else None."""
    text = nfkc(str(cell)).replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None


def count_words(text: str) -> int:
    """The number of words, up to about 20, not counting numbers and marks.

    In a script without spaces, each character is a word.
    """
    return sum(word[0].isalpha() for sentence in split_sentences(text, 20) for word in sentence.words)


def is_sentence(text: str) -> bool:
    """Whether the text is too long for a name."""
    return count_words(text) >= (4 if " " in text.strip() else 6)
