"""A run's examples as they were read, before they are encoded."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..migrations import hold_out_by_checksum
from ..tasks.heads import Heads, Labels
from ..tasks.task import Task
from ..text.tree import TreeKind
from .arguments import DataArguments
from .examples import BadRows, Example
from .labels.cells import label_key
from .labels.guessing import refuse_placeholders
from .labels.readers import READERS, choose_heads, report_unlabelled
from .languages import detect_language
from .sources import SPLITS, Source
from .splitting import SHARE, are_among, exact_identity, hold_out, identity, sample
from .store import Store

logger = logging.getLogger(__name__)


class Outline(NamedTuple):
    """What the defaults for a user's own data depend on. It counts the training rows before any are held out."""

    pairs: bool
    rows: int
    class_sizes: Sequence[int]
    """The rows of each class or intent. It is empty where the label is a score."""
    tree: TreeKind | None
    """The kind of tree, if the data comes with trees."""
    language: str
    characters: int = 0
    """In all the rows, estimated from a few hundred."""
    spans: int = 0


@dataclass(frozen=True)
class DataRules:
    """How a run chooses and splits its rows. A resumed run keeps the rules that it began with."""

    finds_near_copies: bool = True
    """Whether near copies of a text count as one text, and so stay on one side of a split."""
    splits_by_checksum: bool = False
    most_rows: int | None = 300_000
    """A run from a base trains on no more, unless `--max_train_samples` asks for more."""
    most_held_out: int | None = 10_000
    learns_label_names: bool = True
    """Whether the name of a class with few rows is a training row too."""
    has_dev: bool | None = None
    """Whether the run has a dev split. None leaves that to the size of the data."""


@dataclass(frozen=True)
class RawCorpus:
    """A run's examples, with the heads that their labels need, and their splits."""

    name: str
    heads: Heads
    outline: Outline
    store: Store
    splits: dict[str, np.ndarray]
    """The numbers of each split's rows in the store."""
    values: Labels
    """The value of each of the store's different labels."""
    descriptions: Mapping[str, str]
    has_rows: bool
    """These two are as in `Source`."""
    held_out: Sequence[str] = ()
    """The splits that were taken from the training rows."""
    repeats: dict[str, int] = field(default_factory=dict)
    """How many rows left dev and test for being in training too."""

    @classmethod
    def read(cls, source: Source, arguments: DataArguments, *, finds_near_copies: bool = True) -> RawCorpus:
        """With the splits as they were given."""
        bad_rows = BadRows(arguments.skip_bad_rows)
        likeness = identity if finds_near_copies and not source.is_published else exact_identity
        store, splits = _store_examples(source, bad_rows, likeness, words_only=arguments.reparse)
        heads = _choose_heads(store, splits["train"], source, arguments.none_label)
        values, is_usable = _read_labels(store, heads, source, bad_rows)
        splits = {split: _filled(split, rows[is_usable[rows]]) for split, rows in splits.items()}
        if finds_near_copies:
            values = _merge_copies(store, splits, values, heads)
        outline = _outline(store, splits["train"], heads, values, arguments.language)
        return cls(source.name, heads, outline, store, splits, values, source.descriptions, source.has_rows)

    def without_repeats(self) -> RawCorpus:
        """Rows that were trained on would flatter the model, so they leave dev and test. A split may end up empty."""
        identities = self.store.identities
        splits = dict(self.splits)
        repeats = {}
        for name in (name for name in SPLITS[1:] if name in splits):
            is_repeat = are_among(identities[splits[name]], identities[splits["train"]])
            if is_repeat.any():
                splits[name] = splits[name][~is_repeat]
                repeats[name] = int(is_repeat.sum())
                logger.warning(
                    f"Leaving out {repeats[name]:,} of {len(is_repeat):,} {name} rows: they are in training."
                )
        return replace(self, splits=splits, repeats=repeats)

    def has_split(self, name: str) -> bool:
        return len(self.splits.get(name, ())) > 0

    def with_held_out(self, *, at_most: int | None = None, by_checksum: bool = False) -> RawCorpus:
        """Holds out dev if there is none, test if there is neither, and any split that was given but is empty."""
        wanted = self.splits if "validation" in self.splits else SPLITS
        missing = [name for name in SPLITS if name in wanted and not self.has_split(name)]
        if not missing:
            return self
        train = self.splits["train"]
        if by_checksum:
            parts = hold_out_by_checksum(self.store.texts(train), len(missing))
        else:
            share = min(SHARE, at_most / len(train)) if at_most else SHARE
            parts = hold_out(self.store.identities[train], self.heads.strata(self.labels(train)), len(missing), share)
        made = {name: _filled(name, train[parts == part]) for part, name in enumerate(["train", *missing])}
        held = " and ".join(f"{len(made[name]):,} for {name}" for name in missing)
        logger.info(f"Of {len(train):,} rows, holding out {held}.")
        return replace(self, splits=self.splits | made, held_out=missing)

    def for_training(self, max_train_samples: int | None) -> RawCorpus:
        """With no empty split, and with at most so many training rows, drawn at random."""
        splits = {name: self.splits[name] for name in SPLITS if self.has_split(name)}
        if max_train_samples is not None:
            splits["train"] = _filled("train", np.array(sample(splits["train"].tolist(), max_train_samples), int))
        return replace(self, splits=splits)

    @property
    def pairs(self) -> bool:
        return self.outline.pairs

    def labels(self, rows: np.ndarray) -> Labels:
        return self.values.take(self.store.label_codes[rows])


def _store_examples(
    source: Source, bad_rows: BadRows, likeness: Callable[[str], bytes], *, words_only: bool
) -> tuple[Store, dict[str, np.ndarray]]:
    """The store, and the numbers of each split's rows in it."""
    sizes = dict.fromkeys(source.splits, 0)

    def examples() -> Iterator[Example]:
        for split, given in source.splits.items():
            for example in bad_rows.without(given):
                sizes[split] += 1
                yield example

    store = Store(examples(), words_only=words_only, identity=likeness)
    ranges = np.split(np.arange(len(store.rows)), np.cumsum(list(sizes.values()))[:-1])
    return store, dict(zip(sizes, ranges, strict=True))


def _choose_heads(store: Store, train: np.ndarray, source: Source, none_label: str | None) -> Heads:
    if isinstance(source.task, Task):
        return Heads(source.task)
    is_guessed = source.task == "auto"
    counts = Counter(store.labels[code] for code in store.label_codes[train])
    heads = choose_heads(counts, source.label_column, source.task)
    if is_guessed:
        READERS[heads.kind].check_guess(store.hashes[train], store.label_codes[train], source.label_column)
    if none_label:
        as_the_data_spells_it = (name for name in heads.labels if label_key(name) == label_key(none_label))
        heads = heads.with_none(next(as_the_data_spells_it, none_label))
    if is_guessed and not heads.spans:
        refuse_placeholders(heads.task, source.label_column)
    return heads


def _read_labels(store: Store, heads: Heads, source: Source, bad_rows: BadRows) -> tuple[Labels, np.ndarray]:
    """The value of each different label, and whether each row has one. A label with no value borrows another's."""
    reader = READERS[heads.kind]
    found = list(reader.values(store.labels, heads, source.label_column).values())
    has_value = np.array([not isinstance(value, str | None) for value in found], bool)
    is_usable = has_value[store.label_codes]
    unlabelled = []
    for row in np.flatnonzero(~is_usable).tolist():
        place = store.rows[row]["place"]
        code = store.label_codes[row]
        if problem := found[code]:
            bad_rows.report(place, problem)
        else:
            unlabelled.append((place, store.labels[code]))
    report_unlabelled(unlabelled)
    values = reader.as_labels(list(compress(found, has_value)), heads)
    if has_value.any():
        values = values.take((has_value.cumsum() - 1).clip(min=0))
    return values, is_usable


def _merge_copies(store: Store, splits: dict[str, np.ndarray], values: Labels, heads: Heads) -> Labels:
    """Changes `splits` and the store's label codes, and returns the values that those codes then stand for."""
    for name, rows in splits.items():
        kept, labels = READERS[heads.kind].merge_copies(store.hashes[rows], values.text[store.label_codes[rows]])
        if len(kept) < len(rows):
            distinct, codes = np.unique(labels, axis=0, return_inverse=True)
            splits[name] = rows[kept]
            store.label_codes[rows[kept]] = len(values.text) + codes.ravel()
            values = Labels.join([values, Labels(distinct)])
    return values


def _outline(store: Store, train: np.ndarray, heads: Heads, values: Labels, language: str | None) -> Outline:
    labels = values.take(store.label_codes[train])
    some_texts = store.some_texts(train)
    return Outline(
        pairs=store.hashes.shape[1] == 2,
        rows=len(train),
        class_sizes=heads.class_sizes(labels),
        tree=store.tree,
        language=language or detect_language(some_texts),
        characters=len("".join(some_texts)) * len(train) // len(some_texts),
        spans=sum(map(len, labels.spans)),
    )


def _filled(split: str, rows: np.ndarray) -> np.ndarray:
    if not len(rows):
        raise ValueError(f"The {split} split has no examples. Give more data, or a file with --{split}_file.")
    return rows
