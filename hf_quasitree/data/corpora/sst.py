"""The Stanford Sentiment Treebank, with five classes or two."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...formats.brackets import read_brackets
from ...formats.tables import read_table
from ...formats.tree_files import first_content_line, read_entries, tree_format
from ...formats.workbooks import is_workbook
from ...hub.downloads import load_hub_dataset
from ...models.text_tree import Tree
from ..examples import Corpus, Example, table_examples
from ..sources import SPLITS, Source, read_splits

LABELS = {
    "fine": ("very negative", "negative", "neutral", "positive", "very positive"),
    "binary": ("negative", "positive"),
}
CLASSES = {"fine": {"0": 0, "1": 1, "2": 2, "3": 3, "4": 4}, "binary": {"0": 0, "1": 0, "3": 1, "4": 1}}
_FILES = {"train": ("train.txt",), "validation": ("dev.txt",), "test": ("test.txt",)}
_HUB = "stanfordnlp/sst"


def load_sst(source: Source, task: str) -> Corpus:
    origins: dict[str, Any] = source.local_files(_FILES, sample="sentiment.tsv")
    if not origins:
        repo = source.data or _HUB
        dataset = load_hub_dataset(
            repo, **({"data_dir": "ptb", "revision": "refs/convert/parquet"} if repo == _HUB else {})
        )
        origins = {split: dataset[split] for split in SPLITS if split in dataset}
    classes = CLASSES[task]
    keep_trees = source.tree == "constituency"

    def read(origin: Any) -> Iterator[Example]:
        if _is_table(origin):
            table = read_table(origin)
            for example in table_examples(
                table, LABELS["fine"], pairs=False, columns=source.columns, bad_rows=source.bad_rows
            ):
                if str(example.label) in classes:
                    yield example._replace(label=classes[str(example.label)])
            return
        is_training = origin is origins["train"]
        phrases = _phrase_classes(origin, classes) if is_training and not keep_trees else {}
        for place, tree in _trees(origin):
            if (root := tree.labels[-1]) not in classes:
                continue
            if keep_trees:
                labelled = [
                    (*span, classes[label])
                    for span, label in zip(tree.spans(), tree.labels, strict=True)
                    if label in classes
                ]
            else:
                labelled = list(_matches(tree.words, phrases))
            yield Example(place, (tree if keep_trees else tree.words,), classes[root], labelled if is_training else ())

    has_trees = keep_trees and not _is_table(origins["train"])
    return Corpus("SST", LABELS[task], pairs=False, splits=read_splits(origins, read), has_trees=has_trees)


def _is_table(origin: Any) -> bool:
    return isinstance(origin, Path) and (is_workbook(origin) or tree_format(first_content_line(origin)[1]) is None)


def _trees(origin: Any) -> Iterator[tuple[str, Tree]]:
    if isinstance(origin, Path):
        entries = read_entries(origin, labelled=True)
    elif "ptb_tree" in origin.column_names:
        entries = read_brackets(enumerate(origin["ptb_tree"], 1), f"the {origin.split} split", labelled=True)
    else:
        raise ValueError(f"This Hub data set has no ptb_tree column of SST trees. Use {_HUB}, or --data FOLDER.")
    for entry in entries:
        place, tree = entry.place, entry.unwrap()
        if wrong := [label for label in (tree.labels[-1], *filter(None, tree.labels)) if label not in CLASSES["fine"]]:
            raise ValueError(f"{place}: the label {wrong[0]!r} is not a sentiment. SST's labels are 0 to 4.")
        yield place, tree


def _phrase_classes(origin: Any, classes: dict[str, int]) -> dict[str, int]:
    phrases = {}
    for _, tree in _trees(origin):
        words = tree.words
        for (start, end), label in zip(tree.spans(), tree.labels, strict=True):
            if label in classes:
                phrases[" ".join(words[start:end])] = classes[label]
    return phrases


def _matches(words: list[str], phrases: dict[str, int], longest: int = 64) -> Iterator[tuple[int, int, int]]:
    """Every run of words that spells a phrase of the treebank, so that any parser's nodes can take their labels."""
    for start in range(len(words) if phrases else 0):
        for end in range(start + 1, min(len(words), start + longest) + 1):
            if (label := phrases.get(" ".join(words[start:end]))) is not None:
                yield start, end, label
