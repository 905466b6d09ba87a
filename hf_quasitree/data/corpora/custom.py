"""A user's own data: single texts or pairs, classes or a score, as the data itself tells."""

from __future__ import annotations

import logging
import os
import pickle
import tempfile
import weakref
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np

from ...hub.downloads import load_hub_dataset
from ...models.text_tree import Tree
from ..examples import BadRows, Corpus, Example, Outline, as_string
from ..holding_out import hold_out
from ..labels import check_commas, find_label, holds_scores, name_classes
from ..languages import detect_language
from ..records import Reader
from ..sources import SPLITS, Source

logger = logging.getLogger(__name__)

_SUFFIXES = ("csv", "tsv", "jsonl", "parquet", "xlsx", "conllu", "txt")
_STEMS = {"train": ("train",), "validation": ("validation", "dev", "valid"), "test": ("test",)}
_FILES = {split: [f"{stem}.{suffix}" for stem in stems for suffix in _SUFFIXES] for split, stems in _STEMS.items()}
_SCORE_STRATA = 5


class _Spool:
    """Holds items in a private file, so that they can be read again and again, one pass at a time."""

    def __init__(self, items: Iterable[Any]) -> None:
        self.file, self.size = tempfile.TemporaryFile(), 0  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        for item in items:
            pickle.dump(item, self.file)
            self.size += 1

    def __iter__(self) -> Iterator[Any]:
        self.file.seek(0)
        for _ in range(self.size):
            yield pickle.load(self.file)


def load_custom(source: Source, task: str, language: str | None) -> Corpus:
    """`task` is classification, regression or auto. With no `language`, it is detected."""
    name, origins = _origins(source)
    bad_rows, is_score = source.bad_rows, {"regression": True, "classification": False}.get(task)
    reader = Reader(source.columns, bad_rows, is_score, source.label_file)
    records = {split: _Spool(reader.read(origins[split], f"the {split} data")) for split in SPLITS if split in origins}
    if reader.label_file:
        reader.label_file.check_all_used()
    counts = Counter(record.label for record in records["train"])
    if not counts:
        raise ValueError(f"{name} has no rows to train on. Give a table or trees with labels.")
    if is_score is None:
        is_score = holds_scores(counts, reader.label_column, name)
    if is_score:
        check_commas(counts, name)
    label_names = () if is_score else name_classes(counts, name)
    spools = {split: _Spool(_examples(spool, label_names, bad_rows)) for split, spool in records.items()}

    train = spools["train"]
    labels = np.fromiter((example.label for example in train), float)
    kinds = {getattr(text, "kind", None) for spool in spools.values() for example in spool for text in example.texts}
    kind = kinds.pop() if len(kinds) == 1 and not source.reparse else None
    spread = islice(train, 0, None, max(1, train.size // 300))
    language = language or detect_language([as_string(example.texts[0]) for example in spread])
    sizes = [] if is_score else np.bincount(labels.astype(int), minlength=len(label_names)).tolist()
    outline = Outline(bool(reader.pairs), train.size, sizes, kind, language)
    splits = {**spools} if "validation" in spools else {**spools, **_split(train, labels, is_score, "test" in spools)}
    ordered = {
        split: _words_only(splits[split]) if source.reparse else splits[split] for split in SPLITS if split in splits
    }
    return Corpus(name, label_names, outline.pairs, ordered, has_trees=kind is not None, outline=outline)


def _origins(source: Source) -> tuple[str, dict[str, Any]]:
    """A name for the data with no local folder in it, and each split's file or rows."""
    if source.objects:
        origins = {split: Path(o) if isinstance(o, str | os.PathLike) else o for split, o in source.objects.items()}
        return origins["train"].name if isinstance(origins["train"], Path) else "own data", origins
    if files := source.local_files(_FILES, sample="sentiment.tsv"):
        return files["train"].name, files
    if not source.data:
        raise ValueError("There is no data to train on. Give a file: hf-quasitree train custom FILE.")
    dataset = load_hub_dataset(source.data, name=source.subset)
    if "train" not in dataset:
        raise ValueError(f"{source.data} has no train split, only {', '.join(dataset)}. Save one as a file.")
    return source.data, labelled_splits(dataset)


def labelled_splits(dataset: Any) -> dict[str, Any]:
    """Those of a `DatasetDict`, less a test split whose labels are withheld, which the Hub marks with -1."""
    splits = {split: dataset[stem] for split, stems in _STEMS.items() for stem in stems[::-1] if stem in dataset}
    if hasattr(splits.get("test"), "features") and all(row.get("label") == -1 for row in islice(splits["test"], 100)):
        logger.warning("The test split has no labels, so it is left out.")
        del splits["test"]
    return splits


def _examples(records: _Spool, label_names: tuple[str, ...], bad_rows: BadRows) -> Iterator[Example]:
    for place, texts, label in records:
        try:
            yield Example(place, texts, find_label(label, label_names))
        except ValueError as error:
            bad_rows.report(place, str(error))


def _words_only(examples: Iterable[Example]) -> Iterator[Example]:
    for example in examples:
        yield example._replace(texts=tuple(text.words if isinstance(text, Tree) else text for text in example.texts))


def _split(train: _Spool, labels: np.ndarray, is_score: bool, has_test: bool) -> dict[str, Iterable[Example]]:
    names = SPLITS[: 3 - has_test]
    hashes = array("Q")
    for example in train:
        for text in example.texts:
            hashes.frombytes(
                blake2b("".join(as_string(text).lower().split()).encode(errors="replace"), digest_size=8).digest()
            )
    classes = labels.argsort(kind="stable").argsort() * _SCORE_STRATA // len(labels) if is_score else labels.astype(int)
    parts = hold_out(np.frombuffer(hashes, np.uint64).reshape(len(labels), -1), classes, len(names) - 1)
    held = (f"{(parts == part).sum():,} for {name}" for part, name in enumerate(names) if part)
    logger.info(f"Of {len(labels):,} rows, holding out {' and '.join(held)}.")
    return {name: compress(train, parts == part) for part, name in enumerate(names)}
