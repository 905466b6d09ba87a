"""Quora Question Pairs: the BiMPM split, GLUE's, or the original file from Quora or Kaggle."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..data.arguments import DataArguments
from ..data.columns import CLASS_NAMES, filled_cells
from ..data.examples import BadRows, Example
from ..data.reading import Reader, open_table
from ..data.sources import SPLITS, Source, local_files
from ..formats.rows import Table, column_key
from ..storage.downloads import load_hub_dataset
from ..tasks.heads import make_task

TASK = make_task("classification", ("different", "duplicate"))
_FILES = {
    "train": ("train.tsv", "train.csv", "quora_duplicate_questions.tsv", "questions.csv"),
    "validation": ("dev.tsv", "dev.csv", "validation.tsv"),
    "test": ("test.tsv", "test.csv"),
}
_HUB_CONFIGS = {"nyu-mll/glue": "qqp", "sentence-transformers/quora-duplicates": "pair-class"}


def find_qqp(arguments: DataArguments) -> Source:
    origins: dict[str, Any] = local_files(arguments, _FILES, "questions.tsv")
    name = arguments.data or "nyu-mll/glue"
    if not origins:
        dataset = load_hub_dataset(name, name=_HUB_CONFIGS.get(name))
        origins = {split: dataset[split] for split in SPLITS if split in dataset}
    tables = {
        split: open_table(origin, arguments, pairs=True, name=f"{name} {split}") for split, origin in origins.items()
    }
    if "test" in tables and not arguments.test_file and not _is_labelled(tables["test"], arguments):
        # GLUE and Kaggle withhold their test labels. As is usual, the validation split is then the test split.
        del tables["test"]
        tables = {"test" if split == "validation" else split: table for split, table in tables.items()}
    readers = {split: Reader(table, arguments, True, TASK) for split, table in tables.items()}
    splits = {split: _without_empty_questions(reader) for split, reader in readers.items()}
    return Source("Quora Question Pairs", splits, TASK, readers["train"].label_column)


def _without_empty_questions(reader: Reader) -> Iterator[Example]:
    """Skips and reports the pairs with an empty question, of which Quora's own file has a few."""
    empty = [f"{name} is empty" for name in reader.texts]
    for example in reader:
        if example.problem in empty:
            BadRows(skip=True).report(example.place, example.problem)
        else:
            yield example


def _is_labelled(table: Table, arguments: DataArguments) -> bool:
    names = [column_key(arguments.label_column)] if arguments.label_column else CLASS_NAMES
    return not table.has_header or any(str(cell) != "-1" for name in names for cell in filled_cells(table, name))
