"""Everything that training needs of the data: encoded splits, a tokenizer and word vectors."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np

from ..models.parser_base import TextError
from ..models.text_padding import IGNORED
from ..models.text_tree import Tree
from ..models.text_words import normalize
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from .parsed import ParsedCorpus, cache_key, cached_map, plain_text

_MANIFEST = "prepared.json"


@dataclass(frozen=True)
class Prepared:
    splits: dict[str, datasets.Dataset]
    tokenizer: QuasiTreeTokenizer
    vectors: np.ndarray | None
    facts: dict[str, Any]
    """How the data was made: `dataset`, `task`, `label_names`, `trees`, `vectors`."""

    def labels(self, split: str) -> np.ndarray:
        return np.asarray(self.splits[split].with_format("numpy")["labels"][:])

    def save(self, folder: Path, *, with_splits: bool = True) -> None:
        """Splits that were loaded from `folder` cannot be written over themselves, and need not be."""
        self.tokenizer.save_pretrained(folder)
        for name, split in self.splits.items() if with_splits else ():
            split.save_to_disk(folder / name)
        if self.vectors is not None:
            np.save(folder / "vectors.npy", self.vectors)
        manifest = {"splits": list(self.splits), "has_vectors": self.vectors is not None, "facts": self.facts}
        (folder / _MANIFEST).write_text(
            json.dumps(manifest, indent=2), encoding="utf-8"
        )  # Last: it marks the folder as whole.

    @classmethod
    def load(cls, folder: Path) -> Prepared:
        manifest = cls.read_manifest(folder)
        return cls(
            {name: datasets.load_from_disk(folder / name) for name in manifest["splits"]},
            QuasiTreeTokenizer.from_pretrained(folder),
            np.load(folder / "vectors.npy") if manifest["has_vectors"] else None,
            manifest["facts"],
        )

    @staticmethod
    def read_manifest(folder: Path) -> dict[str, Any]:
        return json.loads((folder / _MANIFEST).read_bytes())

    @staticmethod
    def is_at(data: str | None) -> bool:
        return data is not None and Path(data, _MANIFEST).is_file()


def count_training_data(corpus: ParsedCorpus, *, lower: bool) -> tuple[Counter[str], list[str]]:
    """How often each word occurs in the training split, and its dependency relations from the most frequent down."""
    spellings: Counter[str] = Counter()
    relations: Counter[str] = Counter()
    for batch in corpus.batches("train"):
        for tree in batch:
            spellings.update(tree["words"])
            if tree["kind"] == "dependency":
                relations.update(filter(None, tree["labels"]))
    words: Counter[str] = Counter()
    for spelling, count in spellings.items():
        words[normalize(spelling, lower=lower)] += count
    return words, [relation for relation, _ in relations.most_common()]


def encode_corpus(
    corpus: ParsedCorpus, tokenizer: QuasiTreeTokenizer, *, is_score: bool, truncation: bool, workers: int | None
) -> dict[str, datasets.Dataset]:
    """The splits in the batch format, with `labels`, `length`, `texts` and, for labelled phrases, `node_labels`."""
    settings = (sorted(tokenizer.get_vocab().items()), tokenizer._vocabulary_id, tokenizer.relations, is_score)
    splits = {}
    for name, span in corpus.splits.items():
        rows = corpus.rows.select(span)
        with_nodes = name == "train" and tokenizer.tree is not None and bool(rows[0]["phrases"])
        encode = partial(
            _encode_batch,
            corpus=corpus,
            first_row=span.start,
            tokenizer=tokenizer,
            is_score=is_score,
            with_nodes=with_nodes,
            truncation=truncation,
        )
        splits[name] = cached_map(
            rows, encode, cache_key(corpus.key, name, settings), f"Encoding {name}", workers=workers
        )
    return splits


def _encode_batch(
    batch: dict[str, list[Any]],
    numbers: list[int],
    *,
    corpus: ParsedCorpus,
    first_row: int,
    tokenizer: QuasiTreeTokenizer,
    is_score: bool,
    with_nodes: bool,
    truncation: bool,
) -> dict[str, list[Any]]:
    trees = [Tree(**record) for record in corpus.tree_records([first_row + number for number in numbers])]
    try:
        columns = dict(tokenizer(*((trees[::2], trees[1::2]) if tokenizer.pairs else (trees,)), truncation=truncation))
    except TextError as error:
        raise ValueError(f"{batch['place'][error.index]}: {error.for_command_line()}") from None
    del columns["vocabulary_id"]
    columns["texts"] = [list(map(plain_text, texts)) for texts in batch["texts"]]
    columns["labels"] = list(map(float if is_score else int, batch["label"]))
    columns["length"] = list(map(len, columns["input_ids"]))
    if with_nodes:
        columns["node_labels"] = [
            _node_labels(tree, phrases)[:length]
            for tree, phrases, length in zip(trees, batch["phrases"], columns["length"], strict=True)
        ]
    return columns


def _node_labels(tree: Tree, phrases: list[int]) -> list[int]:
    """A node takes the label of the phrase that its subtree spells. A subtree with a gap spells none."""
    labels = {(phrases[at], phrases[at + 1]): phrases[at + 2] for at in range(0, len(phrases), 3)}
    sizes = [int(position > 0) for position in tree.word_positions]
    for node, parent in enumerate(tree.parents):
        if parent:
            sizes[parent - 1] += sizes[node]
    return [
        labels.get((start, end), IGNORED) if end - start == size else IGNORED
        for (start, end), size in zip(tree.spans(), sizes, strict=True)
    ]
