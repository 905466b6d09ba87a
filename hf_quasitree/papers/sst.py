"""The Stanford Sentiment Treebank, with five classes or two."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..data.arguments import DataArguments
from ..data.examples import Example
from ..data.labels.cells import LabelColumn
from ..data.labels.sst import CLASSES, LABELS, as_binary
from ..data.reading import Reader, open_table
from ..data.sources import SPLITS, Source, local_files
from ..formats.brackets import read_brackets
from ..formats.rows import Row
from ..formats.tables import read_binary_table
from ..formats.text_files import TextFile
from ..formats.tree_files import tree_format, tree_rows
from ..storage.downloads import CONVERTED, download_file, load_hub_dataset
from ..tasks.heads import make_task
from ..text.tree import Tree

_FILES = {"train": ("train.txt",), "validation": ("dev.txt",), "test": ("test.txt",)}
_HUB = "stanfordnlp/sst"
_LONGEST_PHRASE = 64

Phrase = tuple[int, int, int]
"""The start, end and class of a labelled run of words."""


def find_sst(arguments: DataArguments) -> Source:
    origins: dict[str, Any] = local_files(arguments, _FILES, "sentiment.tsv") or _from_the_hub(arguments.data or _HUB)
    task = str(arguments.task)
    splits = {split: _examples(origin, split, task, arguments) for split, origin in origins.items()}
    return Source("SST", splits, make_task("classification", LABELS[task]), LabelColumn("SST"))


def _from_the_hub(repo: str) -> dict[str, Any]:
    if repo == _HUB:  # `load_dataset` would cache this folder under a name that it cannot find offline.
        options = {"repo_type": "dataset", "revision": CONVERTED}
        return {split: download_file(repo, f"ptb/{split}/0000.parquet", **options) for split in SPLITS}
    dataset = load_hub_dataset(repo)
    return {split: dataset[split] for split in SPLITS if split in dataset}


def _examples(origin: Any, split: str, task: str, arguments: DataArguments) -> Iterator[Example]:
    """A split's sentences. Those for training also have their labelled phrases, if they come from trees."""
    rows = _tree_rows(origin, split, arguments)
    if rows is None:
        table = open_table(origin, arguments, name=f"the {split} split")
        reader = Reader(table, arguments, False, make_task("classification", LABELS["fine"]))
        yield from as_binary(reader) if task == "binary" else reader
        return
    classes = CLASSES[task]
    keep_trees = arguments.tree == "constituency" and not arguments.reparse
    trees = [(row.place, _checked(row)) for row in rows]
    phrase_classes = {}
    if split == "train" and not keep_trees:
        phrase_classes = _phrase_classes((tree for _, tree in trees), classes)
    for place, tree in trees:
        root = tree.labels[-1]
        if root not in classes:
            continue
        if split != "train":
            phrases = []
        elif keep_trees:
            phrases = list(_own_phrases(tree, classes))
        else:
            phrases = list(_matches(tree.words, phrase_classes))
        text = tree if keep_trees else tree.words
        yield Example(place, (text,), LABELS[task][classes[root]], phrases)


def _tree_rows(origin: Any, split: str, arguments: DataArguments) -> Iterator[Row] | None:
    """The trees of a file, or of the Hub's column of them. None for a table of sentences."""
    if isinstance(origin, Path) and not read_binary_table(origin, False, ()):
        file = TextFile.open(origin, arguments.encoding)
        return tree_rows(file, labelled=True) if tree_format(file) else None
    table = open_table(origin, arguments, name=f"the {split} split")
    if "ptb_tree" in table.columns:
        lines = enumerate((row.cells["ptb_tree"] for row in table.rows), 1)
        return read_brackets(lines, table.source, labelled=True)
    if not isinstance(origin, Path):
        raise ValueError(f"This Hub data set has no ptb_tree column of SST trees. Use {_HUB}, or --data FOLDER.")
    return None


def _checked(row: Row) -> Tree:
    tree = row.tree()
    labels = [tree.labels[-1], *filter(None, tree.labels)]  # Only the root must have a label.
    if wrong := [label for label in labels if label not in CLASSES["fine"]]:
        raise ValueError(f"{row.place}: the label {wrong[0]!r} is not a sentiment. SST's labels are 0 to 4.")
    return tree


def _own_phrases(tree: Tree, classes: dict[str, int]) -> Iterator[Phrase]:
    for (start, end), label in zip(tree.spans(), tree.labels, strict=True):
        if label in classes:
            yield start, end, classes[label]


def _phrase_classes(trees: Iterable[Tree], classes: dict[str, int]) -> dict[str, int]:
    """The class of each phrase in the trees, by its words."""
    return {
        " ".join(tree.words[start:end]): label for tree in trees for start, end, label in _own_phrases(tree, classes)
    }


def _matches(words: list[str], phrase_classes: dict[str, int]) -> Iterator[Phrase]:
    """Every run of words that spells a phrase of the treebank, so that any parser's nodes can take their labels."""
    for start in range(len(words)):
        for end in range(start + 1, min(len(words), start + _LONGEST_PHRASE) + 1):
            label = phrase_classes.get(" ".join(words[start:end]))
            if label is not None:
                yield start, end, label
