"""The one store: every example of a run in one Arrow file, with only its label and its split in memory."""

from __future__ import annotations

import hashlib
import json
import logging
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa

from ..models.task import Task
from ..models.text_tree import Tree, TreeKind
from .arguments import DataArguments
from .cache import BATCH, cache_key, draft_file
from .examples import BadRows, Example, Text, as_string
from .labels import Written, choose_task, label_values, report_unlabelled
from .languages import detect_language
from .sources import SPLITS, Source
from .splitting import hold_out, hold_out_as_released, identity, sample

logger = logging.getLogger(__name__)

_SCHEMA = pa.schema({"place": pa.string(), "texts": pa.list_(pa.string()), "phrases": pa.list_(pa.int32())})
_SCORE_STRATA = 5
to_json = json.JSONEncoder(separators=(",", ":"), default=Tree.to_dict).encode
"""How a text is stored, whichever of its three forms it has."""


class Outline(NamedTuple):
    """What the defaults for a user's own data depend on. It counts the training rows before any are held out."""

    pairs: bool
    rows: int
    class_sizes: Sequence[int]
    """Empty where the label is a score."""
    tree: TreeKind | None
    """The kind of its own trees."""
    language: str
    multi_label: bool = False


class Store:
    """Examples on disk, in a file that is named after its content. With `words_only`, trees give only their words."""

    def __init__(self, examples: Iterable[Example], *, words_only: bool = False) -> None:
        hashes, identities, codes = array("Q"), array("Q"), array("i")
        labels: dict[Written, int] = {}
        kinds: set[TreeKind | None] = set()
        content, examples = hashlib.sha256(), iter(examples)
        with draft_file() as draft:
            with pa.OSFile(str(draft), "wb") as sink, pa.ipc.new_stream(sink, _SCHEMA) as writer:
                while batch := list(islice(examples, BATCH)):
                    rows = [list(map(_words, one.texts)) if words_only else one.texts for one in batch]
                    columns: dict[str, list[Any]] = {
                        "place": [one.place.encode(errors="replace").decode() for one in batch],
                        "texts": [list(map(to_json, texts)) for texts in rows],
                        "phrases": [[number for phrase in one.phrases for number in phrase] for one in batch],
                    }
                    writer.write_table(pa.table(columns, _SCHEMA))
                    content.update(repr(columns).encode())
                    hashes.frombytes(b"".join(_hash(text) for texts in columns["texts"] for text in texts))
                    identities.frombytes(b"".join(identity(as_string(text)) for texts in rows for text in texts))
                    codes.extend(labels.setdefault(one.label, len(labels)) for one in batch)
                    kinds.update(getattr(text, "kind", None) for texts in rows for text in texts)
            self.key = cache_key(content.hexdigest())
            if not (path := draft.with_name(f"{self.key}.arrow")).exists():
                draft.replace(path)
        self.rows = datasets.Dataset.from_file(str(path))
        width = len(hashes) // len(codes) if codes else 1
        self.hashes = np.frombuffer(hashes, np.uint64).reshape(-1, width)
        """`[rows, texts in a row]`: equal where the texts are exactly equal."""
        self.identities = np.frombuffer(identities, np.uint64).reshape(-1, width)
        self.labels, self.label_codes = list(labels), np.frombuffer(codes, np.intc)
        """The different labels as written, and which of them each row has."""
        self.tree = kinds.pop() if len(kinds) == 1 else None
        """The kind of tree, if every text is one."""

    def texts(self, rows: np.ndarray) -> Iterator[list[str]]:
        """Each row's texts as strings, whatever they came as."""
        for start in range(0, len(rows), BATCH):
            for texts in self.rows[rows[start : start + BATCH].tolist()]["texts"]:
                yield list(map(plain_text, texts))

    def some_texts(self, rows: np.ndarray) -> list[str]:
        """A few hundred, evenly spread."""
        return [texts[0] for texts in self.texts(rows[:: max(1, len(rows) // 300)])]


@dataclass(frozen=True)
class Corpus:
    """A run's examples, with their task and their splits."""

    name: str
    task: Task
    outline: Outline
    store: Store
    splits: dict[str, np.ndarray]
    """The numbers of each split's rows in the store."""
    values: np.ndarray
    """The value of each of the store's different labels."""
    dev_is_held_out: bool

    @classmethod
    def build(cls, source: Source, arguments: DataArguments, *, released_split: bool = False) -> Corpus:
        bad_rows, sizes = BadRows(arguments.skip_bad_rows), dict.fromkeys(source.splits, 0)

        def examples() -> Iterator[Example]:
            for split, given in source.splits.items():
                for example in bad_rows.without(given):
                    sizes[split] += 1
                    yield example

        store = Store(examples(), words_only=arguments.reparse)
        ranges = np.split(np.arange(len(store.rows)), np.cumsum(list(sizes.values()))[:-1])
        splits = dict(zip(sizes, ranges, strict=True))
        if not isinstance(task := source.task, Task):
            counts = Counter(store.labels[code] for code in store.label_codes[splits["train"]].tolist())
            task = choose_task(counts, source.label_column, task)
        values, usable = _read_labels(store, task, source, bad_rows)
        splits = {split: _filled(split, rows[usable[rows]]) for split, rows in splits.items()}

        train = splits["train"]
        codes = store.label_codes[train]
        class_sizes = _class_sizes(values, codes, task)
        language = arguments.language or detect_language(store.some_texts(train))
        outline = Outline(
            store.hashes.shape[1] == 2, len(train), class_sizes, store.tree, language, task.is_multi_label
        )
        if dev_is_held_out := "validation" not in splits:
            names = SPLITS[: 2 if "test" in splits else 3]
            if released_split:
                parts = hold_out_as_released(store.texts(train), len(names) - 1)
            else:
                parts = hold_out(store.identities[train], _strata(values, codes, task, class_sizes), len(names) - 1)
            splits.update({name: _filled(name, train[parts == part]) for part, name in enumerate(names)})
            held = " and ".join(f"{len(splits[name]):,} for {name}" for name in names[1:])
            logger.info(f"Of {len(train):,} rows, holding out {held}.")
        if arguments.max_train_samples is not None:
            splits["train"] = _filled("train", sample(splits["train"], arguments.max_train_samples))
        in_order = {name: splits[name] for name in SPLITS if name in splits}
        return cls(source.name, task, outline, store, in_order, values, dev_is_held_out)

    @property
    def pairs(self) -> bool:
        return self.outline.pairs

    @property
    def label_names(self) -> tuple[str, ...]:
        """Empty for a score."""
        return () if self.task.is_score else self.task.labels

    def labels(self, rows: Any) -> np.ndarray:
        return self.values[self.store.label_codes[rows]]


def plain_text(stored: str) -> str:
    """Half a surrogate pair, which JSON can hold and Arrow cannot, becomes a question mark."""
    text = json.loads(stored)
    if isinstance(text, dict):
        text = (text.get("metadata") or {}).get("text") or text["words"]
    return as_string(text).encode(errors="replace").decode()


def _words(text: Text) -> Text:
    return text.words if isinstance(text, Tree) else text


def _hash(stored: str) -> bytes:
    return hashlib.blake2b(stored.encode(), digest_size=8).digest()


def _read_labels(store: Store, task: Task, source: Source, bad_rows: BadRows) -> tuple[np.ndarray, np.ndarray]:
    """The value of each different label, and whether each row has one."""
    found = list(label_values(store.labels, task, source.label_column).values())
    has_value = np.array([not isinstance(value, str | None) for value in found], bool)
    usable, unlabelled = has_value[store.label_codes], []
    for row in np.flatnonzero(~usable).tolist():
        place, problem = store.rows[row]["place"], found[store.label_codes[row]]
        if problem:
            bad_rows.report(place, problem)
        else:
            unlabelled.append(place)
    report_unlabelled(unlabelled)
    shape = (len(found), len(task.labels)) if task.is_multi_label else len(found)
    values = np.zeros(shape, np.float64 if task.is_score else task.label_dtype)
    for code in np.flatnonzero(has_value):
        values[code] = found[code]
    return values, usable


def _filled(split: str, rows: np.ndarray) -> np.ndarray:
    if not len(rows):
        raise ValueError(f"The {split} split has no examples. Give more data, or a file with --{split}_file.")
    return rows


def _class_sizes(values: np.ndarray, codes: np.ndarray, task: Task) -> list[int]:
    if task.is_multi_label:
        return (np.bincount(codes, minlength=len(values)) @ values.astype(int)).tolist()
    return [] if task.is_score else np.bincount(values[codes], minlength=len(task.labels)).tolist()


def _strata(values: np.ndarray, codes: np.ndarray, task: Task, class_sizes: list[int]) -> np.ndarray:
    """What the splits share evenly: each row's class, its rarest label, or the fifth of the scores that it is in."""
    if task.is_score:
        return values[codes].argsort(kind="stable").argsort() * _SCORE_STRATA // len(codes)
    if task.is_multi_label:
        return np.where(values.any(1), np.where(values, class_sizes, np.inf).argmin(1), len(class_sizes))[codes]
    return values[codes]
