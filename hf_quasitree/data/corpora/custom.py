"""A user's own data: single texts or pairs, with classes, several labels or a score, as the data itself tells."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from ...formats.rows import Row, Table
from ...hub.downloads import load_hub_dataset
from ..arguments import DataArguments, ReadingArguments
from ..columns import find_labels
from ..labels import label_text
from ..reading import Reader, open_table
from ..sources import SPLITS, Source, local_files

logger = logging.getLogger(__name__)

_SUFFIXES = ("csv", "tsv", "jsonl", "parquet", "xlsx", "conllu", "txt", "json")
_STEMS = {"train": ("train",), "validation": ("validation", "dev", "valid"), "test": ("test",)}
_FILES = {split: [f"{stem}.{suffix}" for stem in stems for suffix in _SUFFIXES] for split, stems in _STEMS.items()}


def find_custom(arguments: DataArguments, objects: Mapping[str, Any] | None = None) -> Source:
    """`objects` has any splits that were handed over in Python. The training split decides if rows are pairs."""
    name, origins = _origins(arguments, objects)
    kind, pairs, readers = arguments.task or "auto", None, {}
    label_file = LabelFile(arguments) if arguments.label_file else None
    for split in (split for split in SPLITS if split in origins):
        table = open_table(origins[split], arguments, None if label_file else pairs, name=f"the {split} data")
        readers[split] = Reader(label_file.join(table) if label_file else table, arguments, pairs, kind)
        pairs = readers[split].pairs
    column = readers["train"].label_column
    if label_file:
        label_file.check_all_used()
        column = column._replace(name=label_file.column)
    return Source(name, readers, kind, column)


def labelled_splits(dataset: Any) -> dict[str, Any]:
    """Those of a `DatasetDict`, less a test split whose labels are withheld, which the Hub marks with -1."""
    splits = {split: dataset[stem] for split, stems in _STEMS.items() for stem in stems[::-1] if stem in dataset}
    if hasattr(splits.get("test"), "features") and all(row.get("label") == -1 for row in islice(splits["test"], 100)):
        logger.warning("The test split has no labels, so it is left out.")
        del splits["test"]
    return splits


def _origins(arguments: DataArguments, objects: Mapping[str, Any] | None) -> tuple[str, Mapping[str, Any]]:
    """A name for the data with no local folder in it, and each split's file or rows."""
    if origins := objects or local_files(arguments, _FILES, "sentiment.tsv", class_folders=True):
        train = origins["train"]
        return Path(train).absolute().name if isinstance(train, str | os.PathLike) else "own data", origins
    if not arguments.data:
        raise ValueError("There is no data to train on. Give a file: hf-quasitree train custom FILE.")
    dataset = load_hub_dataset(arguments.data, name=arguments.dataset_config_name)
    if "train" not in dataset:
        raise ValueError(f"{arguments.data} has no train split, only {', '.join(dataset)}. Save one as a file.")
    return arguments.data, labelled_splits(dataset)


class LabelFile:
    """A table of labels by `sent_id` or, for pairs, by `sent_id1` and `sent_id2`. Both sides must match in full."""

    def __init__(self, arguments: DataArguments) -> None:
        table = open_table(arguments.label_file, ReadingArguments(text_column="sent_id", text_pair_column="sent_id1"))
        self.path = table.source
        self.keys = ["sent_id1", "sent_id2"] if "sent_id1" in table.columns else ["sent_id"]
        if missing := set(self.keys) - set(table.columns):
            raise ValueError(f"{self.path} has no column {min(missing)}. Add it, to say whose each label is.")
        others = [name for name in table.columns if name not in self.keys]
        if len(others) != 1:
            others = find_labels(table, arguments.label_column, arguments.task or "auto", self.keys, ())
        if len(others) != 1:
            raise ValueError(f"{self.path} has several columns of labels. Put a tree's labels in one, as in a|b.")
        self.column = others[0]
        self.waiting: dict[tuple[str, ...], Row] = {}
        for row in (row for row in table.rows if not row.is_empty):
            ids = tuple(label_text(row.cells.get(key)) for key in self.keys)
            if row.problem or ids in self.waiting:
                raise ValueError(f"{row.place}: {row.problem or ' with '.join(ids) + ' has a label already'}. Fix it.")
            self.waiting[ids] = row

    def join(self, trees: Table) -> Table:
        if not trees.form.endswith("trees"):
            raise ValueError(f"--label_file is for trees, and {trees.source} is a table. Put the labels in a column.")
        names = [*["text", "text_pair"][: len(self.keys)], "label"]
        rows = [Row(place, dict(zip(names, cells, strict=True))) for place, *cells in self._joined(trees.rows)]
        return Table(trees.source, trees.form, {name: name for name in names}, iter(rows), is_fixed=True)

    def check_all_used(self) -> None:
        for ids, row in self.waiting.items():
            raise ValueError(f"{row.place}: no tree has the sent_id {' or '.join(ids)}. Fix or remove the row.")

    def _joined(self, trees: Iterator[Row]) -> Iterator[tuple[Any, ...]]:
        by_id: dict[str, Row] = {}
        for row in trees:
            if (key := row.tree().metadata.get("sent_id")) is None or key in by_id:
                problem = "has no sent_id" if key is None else f"repeats the sent_id {key}"
                raise ValueError(f"{row.place}: this tree {problem}. Give each its own, so that it can find its label.")
            by_id[key] = row
        joined = [ids for ids in self.waiting if all(key in by_id for key in ids)]
        used = {key for ids in joined for key in ids}
        if key := next((key for key in by_id if key not in used), None):
            place = by_id[key].place
            raise ValueError(f"{place}: {self.path} has no label for the sent_id {key}. Add it, or remove the tree.")
        for ids in joined:
            row = self.waiting.pop(ids)
            yield row.place, *(by_id[key].tree() for key in ids), row.cells.get(self.column, "")
