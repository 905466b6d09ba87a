"""SICK: sentence pairs with an entailment class and a relatedness score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..data.arguments import DataArguments
from ..data.examples import Example
from ..data.reading import Reader, open_table
from ..data.sources import SPLITS, Source, local_files
from ..formats.rows import as_number
from ..formats.text_files import find_file
from ..formats.tree_files import read_trees
from ..storage.downloads import CONVERTED, load_hub_dataset
from ..tasks.heads import make_task
from ..text.tree import TreeKind

TASKS = {
    "entailment": make_task("classification", ("entailment", "neutral", "contradiction")),
    "relatedness": make_task("regression"),
}
_FILES = {"train": ("SICK_train.txt",), "validation": ("SICK_trial.txt",), "test": ("SICK_test_annotated.txt",)}
_PARSES = {"SICK_train": "train", "SICK_trial": "dev", "SICK_test_annotated": "test"}
_HUB = "RobZamp/sick"


def find_sick(arguments: DataArguments) -> Source:
    origins: dict[str, Any] = local_files(arguments, _FILES, "entailment.tsv")
    repo = arguments.data or _HUB
    task = TASKS[str(arguments.task)]
    if not origins:
        dataset = load_hub_dataset(repo, revision=CONVERTED if repo == _HUB else None)
        origins = {split: dataset[split] for split in SPLITS if split in dataset}
    readers = {}
    splits = {}
    for split, origin in origins.items():
        table = open_table(origin, arguments, pairs=True, name=f"{repo} {split}")
        readers[split] = Reader(table, arguments, True, task)
        examples: Iterator[Example] = iter(readers[split])
        if arguments.task == "relatedness":
            examples = map(_check_score, examples)
        files = _parse_files(origin, None if arguments.reparse else arguments.tree)
        splits[split] = _with_trees(examples, origin, files) if files else examples
    return Source("SICK", splits, task, readers["train"].label_column)


def _check_score(example: Example) -> Example:
    score = as_number(example.label)
    if score is not None and not 1 <= score <= 5:
        return example._replace(problem=f"the score {score:g} is not between 1 and 5")
    return example


def _with_trees(examples: Iterable[Example], origin: Path, files: list[Path]) -> Iterator[Example]:
    rows = list(examples)
    first, second = (list(read_trees(file)) for file in files)
    if not len(rows) == len(first) == len(second):
        raise ValueError(
            f"{origin} has {len(rows)} pairs, but {files[0].parent} has {len(first)} and {len(second)} trees. "
            "Keep them row for row, or pass --reparse."
        )
    pairs = zip(first, second, strict=True)
    return (example._replace(texts=pair) for example, pair in zip(rows, pairs, strict=True))


def _parse_files(origin: Any, kind: TreeKind | None) -> list[Path]:
    """The two files of ready-made trees that lie beside a SICK file, if any."""
    if kind is None or not isinstance(origin, Path):
        return []
    name, _, _ = origin.name.partition(".")
    if name not in _PARSES:
        return []
    folder = origin.parent / "parses" / _PARSES[name]
    suffix = "cparents" if kind == "constituency" else "parents"
    files = [file for side in "ab" if (file := find_file(folder, f"{side}.{suffix}"))]
    return files if len(files) == 2 else []
