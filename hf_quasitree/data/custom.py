"""A user's own data: single texts or pairs, with classes, several labels or a score, as the data itself tells."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from ..formats.rows import Row, Table
from ..storage.downloads import load_hub_dataset
from .arguments import DataArguments, ReadingArguments
from .columns import find_labels
from .examples import Example
from .labels.cells import LabelColumn, label_key, label_text
from .labels.names import label_texts, read_labels
from .labels.readers import wanted_columns
from .raw_corpus import RawCorpus
from .reading import Reader, open_table
from .sources import SPLITS, SUFFIXES, Source, local_files

logger = logging.getLogger(__name__)

_STEMS = {"train": ("train",), "validation": ("validation", "dev", "valid"), "test": ("test",)}
_FILES = {split: [stem + suffix for stem in stems for suffix in SUFFIXES] for split, stems in _STEMS.items()}


def read_custom(
    arguments: DataArguments, objects: Mapping[str, Any] | None = None, *, finds_near_copies: bool = True
) -> RawCorpus:
    """The data, with nothing held out yet. `objects` has any splits that were handed over in Python."""
    corpus = RawCorpus.read(find_custom(arguments, objects), arguments, finds_near_copies=finds_near_copies)
    return corpus.without_repeats() if finds_near_copies and corpus.has_rows else corpus


def find_custom(arguments: DataArguments, objects: Mapping[str, Any] | None = None) -> Source:
    """The training split decides whether rows are pairs. With `--labels` and no data, the names are the rows."""
    described = read_labels(arguments.labels) if arguments.labels else {}
    has_rows = bool(not described or arguments.data or arguments.train_file or "train" in (objects or ()))
    if not has_rows:
        files = {split: file for split in SPLITS if (file := getattr(arguments, f"{split}_file"))}
        objects = {**files, **(objects or {}), "train": _names_as_rows(described, arguments.none_label)}
    name, origins = _origins(arguments, objects)
    kind = arguments.task or "auto"
    label_file = LabelFile(arguments) if arguments.label_file else None
    pairs = None
    readers = {}
    for split in SPLITS if has_rows else SPLITS[1:]:
        if split in origins:
            table = open_table(origins[split], arguments, None if label_file else pairs, name=f"the {split} data")
            readers[split] = Reader(label_file.join(table) if label_file else table, arguments, pairs, kind)
            pairs = readers[split].pairs
    column = readers["train"].label_column if has_rows else LabelColumn("--labels")
    splits = dict(readers) if has_rows else {"train": origins["train"], **readers}
    if label_file:
        label_file.check_all_used()
        column = column._replace(name=label_file.column)
    if described:
        classes = list(described)
        if arguments.none_label and label_key(arguments.none_label) not in map(label_key, described):
            classes.append(arguments.none_label)
        column = column._replace(classes=classes)
        if len(column.classes) < 2:
            raise ValueError("--labels has one name, and a model needs two. Give another, or add --none_label.")
    return Source(name if has_rows else "the labels' names", splits, kind, column, False, described, has_rows)


def _names_as_rows(described: Mapping[str, str], none_label: str | None) -> list[Example]:
    texts = label_texts([name for name in described if name != none_label], described)
    if mute := [name for name, found in texts.items() if not found]:
        raise ValueError(
            f"The label {mute[0]} has no rows, and its name is not words. Give rows, or give --labels a table with "
            "the columns label and description."
        )
    return [Example("--labels", (found[-1],), name) for name, found in texts.items()]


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
        raise ValueError(
            "There is no data to train on. Give a file, as in hf-quasitree train custom FILE, or --labels."
        )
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
            others = find_labels(table, arguments.label_column, wanted_columns(arguments.task or "auto"), self.keys, ())
        if len(others) != 1:
            raise ValueError(f"{self.path} has several columns of labels. Put a tree's labels in one, as in a|b.")
        self.column = others[0]
        self.waiting: dict[tuple[str, ...], Row] = {}
        for row in (row for row in table.rows if not row.is_empty):
            ids = tuple(label_text(row.cell(key)) for key in self.keys)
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
