"""Rows to predict or to score, from arguments, lines of text, a table or a file of trees."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ..data.columns import Columns
from ..data.corpora.sst import CLASSES, LABELS
from ..data.examples import BadRows, Example, table_examples
from ..data.labels import find_label
from ..data.records import own_label
from ..formats.entries import Entry
from ..formats.tables import detect_encoding, read_table
from ..formats.text_files import is_undecoded, read_lines
from ..formats.tree_files import holds_trees, read_entries
from .predictor import Item

_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xls"}


def argument_items(texts: Sequence[str], pairs: bool) -> Iterator[Item]:
    if pairs and len(texts) % 2:
        raise ValueError(f"This model compares two texts, and {len(texts)} were given. Give them two by two.")
    for start in range(0, len(texts), 1 + pairs):
        yield Item(f"text {start + 1}", tuple(texts[start : start + 1 + pairs]))


def standard_input_items(pairs: bool) -> Iterator[Item]:
    if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
    return _line_items("standard input", enumerate(sys.stdin, 1), pairs)


def file_items(path: Path, form: str | None, pairs: bool, columns: Columns) -> Iterator[Item]:
    """`form` is "text", "table" or "trees". By default the name tells a table, and the content tells trees."""
    if form is None and _TABLE_SUFFIXES & set(map(str.lower, path.suffixes)):
        form = "table"
    elif form is None and path.is_file() and holds_trees(path):
        form = "trees"
    if form == "table":
        table = read_table(path)
        texts = columns.find_texts(table, pairs)
        for row in table.rows:
            try:
                yield Item(row.place, texts.read(row))
            except ValueError as error:
                yield Item(row.place, (), f"{error}. Fix the row.")
    elif form == "trees":
        for group in _grouped(read_entries(path, resume=True), pairs):
            bad = next((entry for entry in group if entry.tree is None), None)
            yield Item(bad.place, (), bad.problem) if bad else Item(group[0].place, tuple(map(Entry.unwrap, group)))
    else:
        encoding = detect_encoding(path, default="utf-8-sig") if path.is_file() else "utf-8-sig"  # A pipe reads once.
        yield from _line_items(str(path), read_lines(path, encoding=encoding, check=False), pairs)


def labelled_examples(
    path: Path, label_names: Sequence[str], pairs: bool, columns: Columns, bad_rows: BadRows
) -> Iterator[Example]:
    """A table's rows, or trees whose label is their root's or, in CoNLL-U, a `# label =` comment."""
    if not holds_trees(path):
        yield from table_examples(read_table(path), label_names, pairs=pairs, columns=columns, bad_rows=bad_rows)
        return
    for group in _grouped(read_entries(path), pairs):
        trees = tuple(map(Entry.unwrap, group))
        value = own_label(trees[0], columns.label)
        if tuple(label_names) == LABELS["binary"] and trees[0].labels[0] in CLASSES["fine"]:  # SST's own files.
            if value not in CLASSES["binary"]:
                continue  # SST-2 leaves out the neutral sentences.
            value = str(CLASSES["binary"][value])
        try:
            yield Example(group[0].place, trees, find_label(value, tuple(label_names)))
        except ValueError as error:
            bad_rows.report(group[0].place, str(error))


def _grouped(entries: Iterator[Entry], pairs: bool) -> Iterator[list[Entry]]:
    while group := list(islice(entries, 1 + pairs)):
        if len(group) == pairs:
            group = [Entry(group[0].place, None, "this last tree has no partner. A pair model takes trees two by two.")]
        yield group


def _line_items(source: str, lines: Iterable[tuple[int, str]], pairs: bool) -> Iterator[Item]:
    """A text a line, or two with a tab between. Blank lines at the very end are no rows."""
    answered = 0
    for number, line in lines:
        if not line.strip():
            continue
        for blank in range(answered + 1, number):
            yield Item(f"{source}, line {blank}", (), "the line is blank. Remove it.")
        answered, place = number, f"{source}, line {number}"
        texts = tuple(map(str.strip, line.split("\t"))) if pairs else (line.strip(),)
        if is_undecoded(line):
            yield Item(place, (), "this is not UTF-8 text. Save it as UTF-8.")
        elif len(texts) != 1 + pairs:
            yield Item(
                place, (), f"this model compares two texts, and the line has {len(texts)}. Put one tab between them."
            )
        else:
            yield Item(place, texts)
