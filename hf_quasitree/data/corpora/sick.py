"""SICK: sentence pairs with an entailment class and a relatedness score."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...formats.tables import read_table, table_of_records
from ...formats.text_files import find_file
from ...formats.tree_files import read_trees
from ...hub.downloads import load_hub_dataset
from ...models.text_tree import Tree, TreeKind
from ..examples import Corpus, Example, table_examples
from ..sources import SPLITS, Source, read_splits

LABELS = {"entailment": ("entailment", "neutral", "contradiction"), "relatedness": ()}
_FILES = {"train": ("SICK_train.txt",), "validation": ("SICK_trial.txt",), "test": ("SICK_test_annotated.txt",)}
_PARSES = {"SICK_train": "train", "SICK_trial": "dev", "SICK_test_annotated": "test"}
_HUB = "RobZamp/sick"


def load_sick(source: Source, task: str) -> Corpus:
    origins: dict[str, Any] = source.local_files(_FILES, sample="entailment.tsv")
    repo = source.data or _HUB
    if not origins:
        dataset = load_hub_dataset(repo, revision="refs/convert/parquet" if repo == _HUB else None)
        origins = {split: dataset[split] for split in SPLITS if split in dataset}

    def read(origin: Any) -> Iterator[Example]:
        table = read_table(origin) if isinstance(origin, Path) else table_of_records(f"{repo} {origin.split}", origin)
        trees: dict[str, tuple[Tree, ...]] = {}
        if files := _parse_files(origin, source.tree):
            rows, parses = list(table.rows), [list(read_trees(file)) for file in files]
            if any(len(side) != len(rows) for side in parses):
                raise ValueError(
                    f"{origin} has {len(rows)} pairs, but {files[0].parent} has {len(parses[0])} and {len(parses[1])} "
                    "trees. Keep them row for row, or pass --reparse."
                )
            trees = {row.place: tuple(pair) for row, *pair in zip(rows, *parses, strict=True)}
            table = table._replace(rows=iter(rows))
        for example in table_examples(
            table, LABELS[task], pairs=True, columns=source.columns, bad_rows=source.bad_rows
        ):
            if task == "relatedness" and not 1 <= example.label <= 5:
                source.bad_rows.report(example.place, f"the score {example.label:g} is not between 1 and 5")
            else:
                yield example._replace(texts=trees.get(example.place, example.texts))

    has_trees = bool(_parse_files(origins["train"], source.tree))
    return Corpus("SICK", LABELS[task], pairs=True, splits=read_splits(origins, read), has_trees=has_trees)


def _parse_files(origin: Any, kind: TreeKind | None) -> list[Path]:
    """The two files of ready-made trees that lie beside a SICK file, if any."""
    if kind is None or not isinstance(origin, Path) or (name := origin.name.partition(".")[0]) not in _PARSES:
        return []
    suffix = "cparents" if kind == "constituency" else "parents"
    files = [file for side in "ab" if (file := find_file(origin.parent / "parses" / _PARSES[name], f"{side}.{suffix}"))]
    return files if len(files) == 2 else []
