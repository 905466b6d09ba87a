"""Inputs whose rows go into an output with every column and cell as it came."""

from __future__ import annotations

import json
import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.arguments import ReadingArguments
from ..data.examples import Example, as_string
from ..data.reading import Reader, open_table
from ..formats.rows import NoRowsError, Original, Row, Table
from ..formats.writing import Layout
from ..text.tree import Tree

if TYPE_CHECKING:
    import pyarrow as pa

logger = logging.getLogger(__name__)


def open_input(path: Path, reading: ReadingArguments, pairs: bool, form: str | None = None) -> Table:
    """Open a table to predict. A file with no rows is no error here, since a filter leaves such shards."""
    try:
        return open_table(path, reading, pairs, labelled=False, form=form)
    except NoRowsError as error:
        return error.table


class Input:
    """A table that a command is to answer. Its rows can be read once, by either `examples` or `layout`."""

    def __init__(self, table: Table, reading: ReadingArguments, pairs: bool, *, verbatim: bool = False) -> None:
        self.table = table
        is_empty = not table.is_fixed and not table.sample  # A fixed table may be a pipe, which is not looked into.
        self._reader = None if is_empty else Reader(table, reading, pairs, keep_empty=True, verbatim=verbatim)

    @property
    def header(self) -> dict[str, str]:
        return self.table.header or {name: name for name in self.table.columns.values()}

    def examples(self, *, keep_empty: bool = True) -> Iterator[Example]:
        """An example for each row, with its `original`. A row with nothing in it is an example with a problem."""
        if self._reader is None:
            logger.info(f"{self.table.source}: no rows.")
            return
        self.table.rows, rows = tee(self.table.rows)
        for example, row in zip(self._reader, rows, strict=True):
            if keep_empty or not (example.problem and row.is_empty):
                yield example._replace(original=self._original(row))

    def layout(self, form: str) -> Layout:
        """The table's columns, for an output of this form. Finding them may take a pass over all the rows."""
        table = self.table
        records = map(self._cells if form == "jsonl" else self._checked_cells, table.rows)
        schema = None
        if form == "parquet":
            schema = self._schema(records)
        elif table.may_gain_columns:
            deque(records, maxlen=0)  # Reading the rows adds their new columns to the header.
        named = [name for name in self.header.values() if name.strip()]
        repeated = _first_repeated(named)
        if repeated is not None and form in ("jsonl", "parquet"):
            raise ValueError(f"{table.source} has two columns called {repeated!r}. Write CSV, or rename one of them.")
        return Layout(self.header, schema)

    def _schema(self, records: Iterable[Mapping[str, Any]]) -> pa.Schema:
        import pyarrow as pa

        from ..formats.parquet import infer_schema

        if self.table.schema is not None:
            return self.table.schema
        has_types = self.table.may_gain_columns or self.table.is_fixed
        inferred = infer_schema(self.table.source, records if has_types else ())
        types = {field.name: field.type for field in inferred}
        return pa.schema({key: types.get(key, pa.string()) for key in self.header})

    def _cells(self, row: Row) -> Mapping[str, Any]:
        return self._original(row).cells

    def _checked_cells(self, row: Row) -> Mapping[str, Any]:
        """The row's cells. It is refused if it is a JSON object with one key twice, which only JSON Lines can keep."""
        original = self._original(row)
        if original.json_line and not original.is_unread:
            keys = [key for key, _ in json.loads(original.json_line, object_pairs_hook=list)]
            if len(keys) > len(original.cells):
                raise ValueError(f"{row.place} has two columns called {_first_repeated(keys)!r}. Write JSON Lines.")
        return original.cells

    def _original(self, row: Row) -> Original:
        if row.original is None:
            cells = {name: row.cells.get(key) for key, name in self.table.columns.items()}
            return Original({name: as_string(cell) if isinstance(cell, Tree) else cell for name, cell in cells.items()})
        if not row.original.is_unread:
            return row.original
        assert self._reader is not None
        # A line that could not be read goes, as it stands, into the column of the text.
        text_keys = self._reader.texts or self._reader.trees
        column = self.table.columns.get(text_keys[0], "unread_line")
        self.table.header.setdefault(column, column)
        return row.original._replace(cells={column: row.original.json_line})


def common_layout(inputs: Iterable[Input], form: str) -> Layout:
    """The columns of all the inputs, for one output. Columns are the same only if their names are spelled the same."""
    every = [each.layout(form) for each in inputs]
    layouts = [layout for layout in every if layout.header] or every
    header = {key: name for layout in layouts for key, name in layout.header.items()}
    if form != "parquet":
        return Layout(header, unshared=[key for key in header if any(key not in each.header for each in layouts)])
    from ..formats.parquet import common_schema

    return Layout(header, common_schema([layout.schema for layout in layouts]))


def _first_repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
