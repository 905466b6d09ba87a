"""Quora Question Pairs: the BiMPM split, GLUE's, or the original file from Quora or Kaggle."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...formats.tables import read_table, table_of_records
from ...hub.downloads import load_hub_dataset
from ..examples import Corpus, Example, table_examples
from ..sources import SPLITS, Source, read_splits

LABELS = ("different", "duplicate")
_FILES = {
    "train": ("train.tsv", "train.csv", "quora_duplicate_questions.tsv", "questions.csv"),
    "validation": ("dev.tsv", "dev.csv", "validation.tsv"),
    "test": ("test.tsv", "test.csv"),
}
_HUB_CONFIGS = {"nyu-mll/glue": "qqp", "sentence-transformers/quora-duplicates": "pair-class"}


def load_qqp(source: Source, task: str) -> Corpus:
    origins: dict[str, Any] = source.local_files(_FILES, sample="questions.tsv")
    name = source.data or "nyu-mll/glue"
    if not origins:
        dataset = load_hub_dataset(name, name=_HUB_CONFIGS.get(name))
        origins = {split: dataset[split] for split in SPLITS if split in dataset}
    if "test" in origins and "test" not in source.files and not _is_labelled(origins["test"], source):
        # GLUE and Kaggle keep their test labels. As is usual, the public validation split is then the test split.
        del origins["test"]
        if "validation" in origins:
            origins["test"] = origins.pop("validation")

    def read(origin: Any) -> Iterator[Example]:
        table = read_table(origin) if isinstance(origin, Path) else table_of_records(f"{name} {origin.split}", origin)
        # Quora's own file has a few empty questions.
        return table_examples(
            table, LABELS, pairs=True, columns=source.columns, bad_rows=source.bad_rows, skip_empty=True
        )

    return Corpus("Quora Question Pairs", LABELS, pairs=True, splits=read_splits(origins, read))


def _is_labelled(origin: Any, source: Source) -> bool:
    table = read_table(origin) if isinstance(origin, Path) else table_of_records("", origin)
    try:
        column = source.columns.find_labels(table, is_score=False)
    except ValueError:
        return False
    return any(str(row.cells.get(column)) != "-1" for row, _ in zip(table.rows, range(100), strict=False))
