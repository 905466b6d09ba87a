"""A corpus on disk with a tree for every text. Each distinct text is parsed once, and only the index is in memory."""

from __future__ import annotations

import hashlib
import json
import os
import random
import uuid
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import torch

from ..models.parser_base import TextError
from ..models.text_tree import Tree
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from .examples import Corpus, Example, Text, as_string

BATCH = 1000
_SCHEMA = pa.schema(
    {"place": pa.string(), "texts": pa.list_(pa.string()), "label": pa.float64(), "phrases": pa.list_(pa.int32())}
)


@dataclass(frozen=True)
class ParsedCorpus:
    rows: datasets.Dataset
    """The examples of all splits, one after another."""
    splits: dict[str, range]
    trees: datasets.Dataset
    """One row per distinct text."""
    tree_numbers: np.ndarray
    """`[rows, texts in a row]`: where in `trees` each text's tree is."""
    key: str
    """Changes whenever the examples or the way of parsing them do."""

    def tree_records(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        """The trees of these rows, text after text, as `Tree.to_dict` gives them."""
        return list(map(json.loads, self.trees[self.tree_numbers[rows].ravel().tolist()]["tree"]))

    def distinct_trees(self, split: str, limit: int) -> list[Tree]:
        """Up to `limit` of the split's trees, evenly spread over it."""
        numbers = np.unique(self.tree_numbers[self.splits[split]])
        numbers = numbers[:: -(-len(numbers) // limit)]
        return [Tree(**json.loads(record)) for record in self.trees[numbers.tolist()]["tree"]]

    def batches(self, split: str) -> Iterator[list[dict[str, Any]]]:
        rows = self.splits[split]
        return (self.tree_records(rows[start : start + BATCH]) for start in range(0, len(rows), BATCH))


def parse_corpus(
    corpus: Corpus,
    tokenizer: QuasiTreeTokenizer,
    *,
    max_train_samples: int | None,
    truncation: bool,
    workers: int | None,
) -> ParsedCorpus:
    """Give every text the tree that `tokenizer` would. The result is cached by the texts and the parser's settings."""
    splits = dict(corpus.splits)
    if max_train_samples is not None:
        splits["train"] = _sample(splits["train"], max_train_samples)
    rows, ranges, text_hashes, rows_key = _store(splits)
    _, firsts, tree_numbers = np.unique(text_hashes, return_index=True, return_inverse=True)
    order = np.argsort(firsts)  # In reading order, the file is read from start to end and errors come in order.
    firsts, tree_numbers = firsts[order], np.argsort(order)[tree_numbers]
    width = 1 + corpus.pairs
    settings = (
        tokenizer.tree,
        tokenizer.noun_chunks,
        tokenizer.model_max_length,
        truncation,
        tokenizer._parser.fingerprint,
    )
    key = cache_key(hashlib.sha256(text_hashes.data).hexdigest(), settings)
    parse = partial(_parse_batch, tokenizer=tokenizer, sides=(firsts % width).astype(np.int8), truncation=truncation)
    distinct = rows.select(firsts // width)
    if not any(cache_folder().glob(f"{key}*")):
        parse(distinct[:1], [0])  # Any download happens once, and any error comes before the workers start.
    on_gpu = tokenizer.parser == "stanza" and torch.cuda.is_available()
    trees = cached_map(distinct, parse, key, "Parsing", workers=1 if on_gpu else workers)
    return ParsedCorpus(rows, ranges, trees, tree_numbers.reshape(-1, width), cache_key(key, rows_key))


def cache_folder() -> Path:
    folder = Path(datasets.config.HF_DATASETS_CACHE) / "hf_quasitree"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cache_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps([metadata.version("hf_quasitree"), parts]).encode()).hexdigest()[:32]


def cached_map(
    dataset: datasets.Dataset,
    function: Callable[..., Any],
    key: str,
    description: str,
    *,
    workers: int | None,
    **options: Any,
) -> datasets.Dataset:
    """Map batches and their row numbers on all cores, with `key` in place of the hash that `datasets` would guess."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = workers or min(cores, len(dataset) // (2 * BATCH))
    return dataset.map(
        partial(_on_one_thread, function) if workers > 1 else function,
        batched=True,
        batch_size=BATCH,
        with_indices=True,
        remove_columns=dataset.column_names,
        num_proc=workers if workers > 1 else None,
        cache_file_name=str(cache_folder() / f"{key}.arrow"),
        new_fingerprint=key,
        desc=description,
        **options,
    )


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    torch.set_num_threads(1)
    return function(*arguments)


def _sample(examples: Iterable[Example], size: int) -> Iterator[Example]:
    """A fixed random subset, since the first rows of a sorted file would all have one label."""
    chosen: list[Example] = []
    draw = random.Random(0).randrange
    for seen, example in enumerate(examples):
        if seen < size:
            chosen.append(example)
        elif (slot := draw(seen + 1)) < size:
            chosen[slot] = example
    yield from chosen


def _store(splits: dict[str, Iterable[Example]]) -> tuple[datasets.Dataset, dict[str, range], np.ndarray, str]:
    """Stream the examples into an Arrow file named after its content. Also returns a hash of each text."""
    draft = cache_folder() / f"draft-{uuid.uuid4().hex}"
    content, text_hashes = hashlib.sha256(), array("Q")
    ranges, total = {}, 0
    try:
        with pa.OSFile(str(draft), "wb") as sink, pa.ipc.new_stream(sink, _SCHEMA) as writer:
            for split, examples in splits.items():
                start, batch = total, []
                for total, (place, texts, label, phrases) in enumerate(examples, start + 1):  # noqa: B007
                    encoded = list(map(_to_json, texts))
                    text_hashes.frombytes(
                        b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in encoded)
                    )
                    flat = [number for phrase in phrases for number in phrase]
                    batch.append({"place": place, "texts": encoded, "label": label, "phrases": flat})
                    content.update(repr((split, batch[-1])).encode())
                    if len(batch) == BATCH:
                        writer.write_table(pa.Table.from_pylist(batch, _SCHEMA))
                        batch = []
                writer.write_table(pa.Table.from_pylist(batch, _SCHEMA))
                ranges[split] = range(start, total)
                if total == start:
                    raise ValueError(
                        f"The {split} split has no examples. Give more data, or a file with --{split}_file."
                    )
        key = cache_key(content.hexdigest())
        path = draft.with_name(f"{key}.arrow")
        if not path.exists():
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return datasets.Dataset.from_file(str(path)), ranges, np.frombuffer(text_hashes, dtype=np.uint64), key


def _to_json(text: Text) -> str:
    return json.dumps(text.to_dict() if isinstance(text, Tree) else text, separators=(",", ":"))


def plain_text(stored: str) -> str:
    """A text of `ParsedCorpus.rows` as a string, whatever it came as."""
    text = json.loads(stored)
    if isinstance(text, dict):
        return (text.get("metadata") or {}).get("text") or " ".join(text["words"])
    return as_string(text)


def _parse_batch(
    batch: dict[str, list[Any]],
    numbers: list[int],
    *,
    tokenizer: QuasiTreeTokenizer,
    sides: np.ndarray,
    truncation: bool,
) -> dict[str, list[str]]:
    values = [json.loads(texts[side]) for texts, side in zip(batch["texts"], sides[numbers], strict=True)]
    try:
        trees = tokenizer.parse(
            [Tree(**value) if isinstance(value, dict) else value for value in values], truncation=truncation
        )
    except TextError as error:
        raise ValueError(f"{batch['place'][error.index]}: {error.for_command_line()}") from None
    return {"tree": list(map(_to_json, trees))}
