"""A run's examples as they were read, with their task and their splits."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..packaged import FORMAT_VERSION
from ..tasks.task import Task
from ..text.tree import TreeKind
from .arguments import DataArguments
from .examples import BadRows, Example
from .labels.cells import label_key
from .labels.guessing import refuse_placeholders
from .labels.readers import READERS, choose_task, report_unlabelled
from .languages import detect_language
from .sources import SPLITS, Source
from .splitting import SHARE, are_among, exact_identity, hold_out, hold_out_in_format_1, identity, sample
from .store import Store

logger = logging.getLogger(__name__)


class Outline(NamedTuple):
    """What the defaults for a user's own data depend on. It counts the training rows before any are held out."""

    pairs: bool
    rows: int
    class_sizes: Sequence[int]
    """Empty where the label is a score."""
    tree: TreeKind | None
    """The kind of its own trees."""
    language: str
    characters: int = 0
    """In all the rows, estimated from a few hundred."""


@dataclass(frozen=True)
class RawCorpus:
    """A run's examples, with their task and their splits."""

    name: str
    task: Task
    outline: Outline
    store: Store
    splits: dict[str, np.ndarray]
    """The numbers of each split's rows in the store."""
    values: np.ndarray
    """The value of each of the store's different labels."""
    held_out: Sequence[str] = ()
    """The splits that were taken from the training rows."""
    repeats: dict[str, int] = field(default_factory=dict)
    """How many rows left dev and test for being in training too."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    has_rows: bool = True
    """Both as in `Source`."""

    @classmethod
    def read(cls, source: Source, arguments: DataArguments, run_format: int = FORMAT_VERSION) -> RawCorpus:
        """With the splits as they were given."""
        bad_rows, sizes = BadRows(arguments.skip_bad_rows), dict.fromkeys(source.splits, 0)

        def examples() -> Iterator[Example]:
            for split, given in source.splits.items():
                for example in bad_rows.without(given):
                    sizes[split] += 1
                    yield example

        likeness = identity if run_format > 2 and not source.is_published else exact_identity
        store = Store(examples(), words_only=arguments.reparse, identity=likeness)
        ranges = np.split(np.arange(len(store.rows)), np.cumsum(list(sizes.values()))[:-1])
        splits = dict(zip(sizes, ranges, strict=True))
        task = source.task if isinstance(source.task, Task) else _choose_task(store, splits, source)
        if none := arguments.none_label:
            task = task.with_none(next((name for name in task.labels if label_key(name) == label_key(none)), none))
        if source.task == "auto":
            refuse_placeholders(task, source.label_column)
        values, usable = _read_labels(store, task, source, bad_rows)
        splits = {split: _filled(split, rows[usable[rows]]) for split, rows in splits.items()}
        if run_format > 2:
            values = _merge_copies(store, splits, values, task)
        train = splits["train"]
        class_sizes = task.class_sizes(values[store.label_codes[train]]).tolist()
        some = store.some_texts(train)
        language, characters = arguments.language or detect_language(some), len("".join(some)) * len(train) // len(some)
        pairs = store.hashes.shape[1] == 2
        outline = Outline(pairs, len(train), class_sizes, store.tree, language, characters)
        return cls(
            source.name,
            task,
            outline,
            store,
            splits,
            values,
            descriptions=source.descriptions,
            has_rows=source.has_rows,
        )

    def without_repeats(self) -> RawCorpus:
        """Rows that were trained on would flatter the model, so they leave dev and test. A split may end up empty."""
        identities, splits, repeats = self.store.identities, dict(self.splits), {}
        for name in (name for name in SPLITS[1:] if name in splits):
            is_repeat = are_among(identities[splits[name]], identities[splits["train"]])
            if is_repeat.any():
                splits[name], repeats[name] = splits[name][~is_repeat], int(is_repeat.sum())
                logger.warning(
                    f"Leaving out {repeats[name]:,} of {len(is_repeat):,} {name} rows: they are in training."
                )
        return replace(self, splits=splits, repeats=repeats)

    def with_all_splits(
        self,
        max_train_samples: int | None,
        run_format: int = FORMAT_VERSION,
        *,
        keep_all: bool = False,
        most_held_out: int | None = None,
    ) -> RawCorpus:
        """Holds out dev if there is none, test if there is neither, and any split that is empty. Or else `keep_all`."""
        splits, train = dict(self.splits), self.splits["train"]
        wanted = () if keep_all else splits if "validation" in splits else SPLITS
        if missing := [name for name in SPLITS if name in wanted and not len(splits.get(name, ()))]:
            if run_format == 1:
                parts = hold_out_in_format_1(self.store.texts(train), len(missing))
            else:
                share = min(SHARE, most_held_out / len(train)) if most_held_out else SHARE
                strata = self.task.strata(self.labels(train))
                parts = hold_out(self.store.identities[train], strata, len(missing), share)
            splits.update({name: _filled(name, train[parts == part]) for part, name in enumerate(["train", *missing])})
            held = " and ".join(f"{len(splits[name]):,} for {name}" for name in missing)
            logger.info(f"Of {len(train):,} rows, holding out {held}.")
        if max_train_samples is not None:
            splits["train"] = _filled("train", np.array(sample(splits["train"].tolist(), max_train_samples), int))
        return replace(
            self, splits={name: splits[name] for name in SPLITS if len(splits.get(name, ()))}, held_out=missing
        )

    @property
    def pairs(self) -> bool:
        return self.outline.pairs

    def labels(self, rows: Any) -> np.ndarray:
        return self.values[self.store.label_codes[rows]]


def _choose_task(store: Store, splits: dict[str, np.ndarray], source: Source) -> Task:
    counts = {name: Counter(store.labels[code] for code in store.label_codes[rows]) for name, rows in splits.items()}
    task, train = choose_task(counts["train"], source.label_column, str(source.task)), splits["train"]
    if source.task == "auto":
        READERS[task.kind].check_guess(store.hashes[train], store.label_codes[train], source.label_column)
    return task


def _merge_copies(store: Store, splits: dict[str, np.ndarray], values: np.ndarray, task: Task) -> np.ndarray:
    """Changes `splits` and the store's label codes, and returns the values that those codes then stand for."""
    for name, rows in splits.items():
        kept, labels = READERS[task.kind].merge_copies(store.hashes[rows], values[store.label_codes[rows]])
        if len(kept) < len(rows):
            distinct, codes = np.unique(labels, axis=0, return_inverse=True)
            splits[name], store.label_codes[rows[kept]] = rows[kept], len(values) + codes.ravel()
            values = np.concatenate([values, distinct])
    return values


def _read_labels(store: Store, task: Task, source: Source, bad_rows: BadRows) -> tuple[np.ndarray, np.ndarray]:
    """The value of each different label, and whether each row has one."""
    found = list(READERS[task.kind].values(store.labels, task, source.label_column).values())
    has_value = np.array([not isinstance(value, str | None) for value in found], bool)
    usable = has_value[store.label_codes]
    unlabelled = []
    for row in np.flatnonzero(~usable).tolist():
        place = store.rows[row]["place"]
        code = store.label_codes[row]
        if problem := found[code]:
            bad_rows.report(place, problem)
        else:
            unlabelled.append((place, store.labels[code]))
    report_unlabelled(unlabelled)
    known = np.array(list(compress(found, has_value)), task.label_dtype)
    return known[(has_value.cumsum() - 1).clip(min=0)] if len(known) else known, usable


def _filled(split: str, rows: np.ndarray) -> np.ndarray:
    if not len(rows):
        raise ValueError(f"The {split} split has no examples. Give more data, or a file with --{split}_file.")
    return rows
