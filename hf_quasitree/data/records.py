"""A user's texts with their labels as written, from a table, a file of trees or a Python object."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ..formats.tables import Table, read_table, table_of_records
from ..formats.tree_files import holds_trees, read_entries
from ..models.text_tree import Tree
from .columns import Columns
from .examples import BadRows, Text
from .labels import label_text


class Record(NamedTuple):
    place: str
    texts: tuple[Text, ...]
    label: str


class Reader:
    """Reads the splits of one data set. The first table decides whether rows are pairs, and `label_column`."""

    def __init__(self, columns: Columns, bad_rows: BadRows, is_score: bool | None, label_file: str | None) -> None:
        self.columns, self.bad_rows, self.is_score = columns, bad_rows, is_score
        self.pairs: bool | None = None
        self.label_column = columns.label or "label"
        self.label_file = LabelFile(label_file, columns, is_score) if label_file else None

    def read(self, origin: Any, name: str) -> Iterator[Record]:
        """`name` is what errors call an origin that is no file."""
        for record in self._records(origin, name):
            if record.label:
                yield record
            else:
                self.bad_rows.report(record.place, f"there is no {self.label_column}")

    def _records(self, origin: Any, name: str) -> Iterator[Record]:
        if isinstance(origin, Path):
            if holds_trees(origin):
                return self._of_trees((entry.place, entry.unwrap()) for entry in read_entries(origin))
            return self._of_table(read_table(origin))
        items = iter(_plain_rows(origin))
        if (first := next(items, None)) is None:
            return iter(())
        items = chain([first], items)
        if isinstance(first, Tree):
            return self._of_trees((f"{name}, tree {number}", tree) for number, tree in enumerate(items, 1))
        if not isinstance(first, Mapping):
            raise ValueError(f"{name} holds a {type(first).__name__}. Give rows with named columns, or trees.")
        return self._of_table(table_of_records(name, items))

    def _of_table(self, table: Table) -> Iterator[Record]:
        if self.label_file:
            raise ValueError(f"--label_file is for trees, and {table.source} is a table. Put the labels in a column.")
        texts = self.columns.find_texts(table, self.pairs)
        self.pairs = len(texts.texts or texts.trees) == 2
        self.label_column = column = self.columns.find_labels(table, self.is_score, texts)
        for row in table.rows:
            try:
                record = Record(row.place, texts.read(row), label_text(row.cells.get(column)))
            except ValueError as error:
                self.bad_rows.report(row.place, str(error))
            else:
                yield record

    def _of_trees(self, trees: Iterable[tuple[str, Tree]]) -> Iterator[Record]:
        if self.label_file:
            self.pairs, self.label_column = self.label_file.pairs, self.label_file.column
            yield from self.label_file.join(trees)
            return
        self.pairs = False
        for place, tree in trees:
            if (label := own_label(tree, self.columns.label)) is None:
                remedy = f'Add the comment "# {self.label_column} = ...", or pass --label_column or --label_file'
                self.bad_rows.report(place, f"this tree has no label. {remedy}")
            else:
                yield Record(place, (tree,), label_text(label))


def own_label(tree: Tree, comment: str | None) -> str | None:
    """From a CoNLL-U comment or, in brackets, the root."""
    from_root = tree.labels[-1] if tree.kind == "constituency" else None
    return tree.metadata.get(comment or "label", from_root)


class LabelFile:
    """A table of labels by `sent_id` or, for pairs, by `sent_id1` and `sent_id2`. Both sides must match in full."""

    def __init__(self, path: str | Path, columns: Columns, is_score: bool | None) -> None:
        table = read_table(path)
        self.path, self.pairs = path, "sent_id1" in table.columns
        keys = ("sent_id1", "sent_id2") if self.pairs else ("sent_id",)
        if missing := set(keys) - set(table.columns):
            raise ValueError(f"{path} has no column {min(missing)}. Add it, to say which tree each label belongs to.")
        others = [name for name in table.columns if name not in keys]
        self.column = others[0] if len(others) == 1 else columns.find_labels(table, is_score)
        self.waiting: dict[tuple[str, ...], tuple[str, str]] = {}
        for row in table.rows:
            ids = tuple(label_text(row.cells.get(key)) for key in keys)
            if row.problem or ids in self.waiting:
                raise ValueError(f"{row.place}: {row.problem or ' with '.join(ids) + ' has a label already'}. Fix it.")
            self.waiting[ids] = (row.place, label_text(row.cells.get(self.column)))

    def join(self, trees: Iterable[tuple[str, Tree]]) -> Iterator[Record]:
        by_id: dict[str, tuple[str, Tree]] = {}
        for place, tree in trees:
            if (key := tree.metadata.get("sent_id")) is None or key in by_id:
                problem = "has no sent_id" if key is None else f"repeats the sent_id {key}"
                raise ValueError(f"{place}: this tree {problem}. Give each its own, so that it can find its label.")
            by_id[key] = (place, tree)
        joined = [ids for ids in self.waiting if all(key in by_id for key in ids)]
        used = {key for ids in joined for key in ids}
        for key, (place, _) in by_id.items():
            if key not in used:
                raise ValueError(
                    f"{place}: {self.path} has no label for the sent_id {key}. Add it, or remove the tree."
                )
        for ids in joined:
            place, label = self.waiting.pop(ids)
            yield Record(place, tuple(by_id[key][1] for key in ids), label)

    def check_all_used(self) -> None:
        for ids, (place, _) in self.waiting.items():
            raise ValueError(f"{place}: no tree has the sent_id {' or '.join(ids)}. Fix or remove the row.")


def _plain_rows(origin: Any) -> Iterable[Any]:
    """A DataFrame's rows, or a Dataset's with the names of its classes in place of their numbers."""
    if hasattr(origin, "iterrows"):
        return origin.astype(object).where(origin.notna(), None).to_dict("records")
    if not hasattr(origin, "features"):
        return origin
    names = {column: kind.names for column, kind in (origin.features or {}).items() if hasattr(kind, "names")}
    return (
        row | {column: dict(enumerate(names[column])).get(row[column]) for column in names}
        for row in origin.with_format(None)
    )
