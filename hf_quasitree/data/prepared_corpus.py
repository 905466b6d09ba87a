"""All that training needs of the data: encoded splits, a tokenizer and any word vectors. `--prepare_only` saves it."""

from __future__ import annotations

import json
import logging
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import datasets
import numpy as np

from ..migrations import upgrade_prepared, upgrade_prepared_split
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..packaged import FORMAT_VERSION
from ..storage.markers import MANIFEST
from ..tasks.heads import Heads, Labels, heads_of
from ..tasks.spans import spans_from_json
from .arguments import DataArguments
from .privacy import TextCounter
from .raw_corpus import Outline, RawCorpus
from .sources import SPLITS

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataFacts:
    """How the data was made. It is stored in `prepared.json`, and most of it is published as the results' `data`."""

    dataset: str
    """The command's argument: "custom", "sst", "sick" or "qqp"."""
    name: str
    task: str | None
    """What `--task` said, which may be "auto"."""
    kind: str
    """The kind of label that the data turned out to have."""
    task_fields: dict[str, Any]
    """The config fields that describe the heads."""
    label_names: list[str]
    """The classes, or a tagger's types of span."""
    language: str
    trees: str
    """The parser that made the trees, or "given"."""
    vectors: str
    has_rows: bool
    """False if the labels' names are all the data."""
    held_out: list[str]
    dev_is_held_out: bool
    hides_rare_words: bool
    repeats_of_training: dict[str, int]
    outline: Outline | None = None
    """Only a user's own data has one."""
    label_texts: dict[str, list[str]] = field(default_factory=dict)
    """The names and descriptions that count as training rows, for each class."""
    parser_agreement: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: str, corpus: RawCorpus, arguments: DataArguments, **others: Any) -> DataFacts:
        heads = corpus.heads
        return cls(
            dataset=dataset,
            name="the package's sample" if arguments.data == "sample" else corpus.name,
            task=arguments.task,
            kind=heads.kind,
            task_fields=heads.config_fields(),
            label_names=list(heads.spans.types if heads.spans else heads.class_names),
            language=arguments.language or "en",
            has_rows=corpus.has_rows,
            held_out=list(corpus.held_out),
            dev_is_held_out="validation" in corpus.held_out,
            hides_rare_words=not arguments.keep_rare_words,
            repeats_of_training=corpus.repeats,
            outline=corpus.outline if dataset == "custom" else None,
            **others,
        )

    @property
    def heads(self) -> Heads:
        return heads_of(self.task_fields)


@dataclass(frozen=True)
class Manifest:
    """What a folder of prepared data says of itself."""

    splits: list[str]
    has_vectors: bool
    facts: DataFacts

    @classmethod
    def find(cls, data: str | None) -> Manifest | None:
        """None unless `--data` names such a folder."""
        return cls.read(Path(data)) if data and Path(data, MANIFEST).is_file() else None

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields.get("format_version", 1) > FORMAT_VERSION:
            raise ValueError(f"{folder} has format_version {fields['format_version']}. Upgrade hf_quasitree.")
        facts = DataFacts(**upgrade_prepared(fields))
        outline = Outline(*facts.outline) if facts.outline else None
        return cls(fields["splits"], fields["has_vectors"], replace(facts, outline=outline))


@dataclass(frozen=True)
class PreparedCorpus:
    splits: dict[str, datasets.Dataset]
    tokenizer: QuasiTreeTokenizer
    vectors: np.ndarray | None
    facts: DataFacts

    @cached_property
    def heads(self) -> Heads:
        return self.facts.heads

    def labels(self, split: str) -> Labels:
        return labels_of(self.splits[split])

    def for_text_head(self) -> PreparedCorpus:
        """Without the rows that the head for whole texts cannot learn from: those of a tagger that lack an intent."""
        splits = {}
        for name, split in self.splits.items():
            known = np.flatnonzero(self.heads.task.is_known(_text_labels(split)))
            if len(known):
                splits[name] = split if len(known) == len(split) else split.select(known)
        return replace(self, splits=splits)

    def text_counter(self, *, keep_rare_words: bool) -> TextCounter:
        """A new one, to which the labels' names and descriptions are public."""
        return TextCounter(chain.from_iterable(self.facts.label_texts.values()), all_public=keep_rare_words)

    def save(self, folder: Path) -> None:
        self.tokenizer.save_pretrained(folder)
        for name, split in self.splits.items():
            split.save_to_disk(folder / name)
        if self.vectors is not None:
            np.save(folder / "vectors.npy", self.vectors)
        manifest = Manifest(list(self.splits), self.vectors is not None, self.facts)
        fields = {"format_version": FORMAT_VERSION, **asdict(manifest)}
        (folder / MANIFEST).write_text(json.dumps(fields, indent=2), encoding="utf-8")  # Last: it marks a whole folder.

    @classmethod
    def load(cls, folder: Path) -> PreparedCorpus:
        manifest = Manifest.read(folder)
        splits = {name: datasets.load_from_disk(folder / name) for name in manifest.splits}
        return cls(
            {name: upgrade_prepared_split(split, manifest.facts.task_fields) for name, split in splits.items()},
            QuasiTreeTokenizer.from_pretrained(folder),
            np.load(folder / "vectors.npy") if manifest.has_vectors else None,
            manifest.facts,
        )


def labels_of(split: datasets.Dataset) -> Labels:
    if "spans" not in split.column_names:
        return Labels(_text_labels(split))
    return Labels(_text_labels(split), [spans_from_json(stored) or () for stored in split["spans"]])


def load_prepared(dataset: str, arguments: DataArguments) -> PreparedCorpus:
    """The folder that `--data` names. Raises if it was prepared for another run."""
    prepared = PreparedCorpus.load(Path(str(arguments.data)))
    made_for = (prepared.facts.dataset, prepared.facts.task, prepared.tokenizer.tree or "no")
    wanted = (dataset, arguments.task, arguments.tree or "no")
    if made_for != wanted:
        describe = "{} with --task {} and {} trees".format
        raise ValueError(
            f"{arguments.data} was prepared for {describe(*made_for)}, but this run is {describe(*wanted)}. "
            "Repeat the flags that prepared it, or prepare it again."
        )
    chosen = () if dataset == "custom" else ("parser", "vectors")  # There, the recipe sets them.
    fixed = (*chosen, "reparse", "distill_parser", *(f"{split}_file" for split in SPLITS))
    if given := [f"--{name}" for name in fixed if getattr(arguments, name)]:
        logger.warning(f"{arguments.data} is already prepared, so {' and '.join(given)} will have no effect.")
    if arguments.inference_parser:
        prepared.tokenizer.parser = arguments.inference_parser
    train = prepared.splits["train"]
    if arguments.max_train_samples is not None and arguments.max_train_samples < len(train):
        subset = np.random.default_rng(0).permutation(len(train))[: arguments.max_train_samples]
        prepared = replace(prepared, splits={**prepared.splits, "train": train.select(subset)})
    return prepared


def portable(source: str) -> str:
    """The name of vectors or of a model, with no local folder in it."""
    family, _, name = source.partition(":")
    if family in ("spacy", "hub"):
        return f"{family}:{portable(name)}"
    return Path(source).resolve().name if Path(source).exists() else source


def _text_labels(split: datasets.Dataset) -> np.ndarray:
    return np.asarray(split.with_format("numpy")["labels"][:])
