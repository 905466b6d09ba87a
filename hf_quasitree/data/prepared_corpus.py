"""From a run's flags to all that training needs of the data: encoded splits, a tokenizer and word vectors."""

from __future__ import annotations

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import datasets
import numpy as np

from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..packaged import FORMAT_VERSION
from ..papers.parser_training import MAX_SENTENCES, agreement, train_parser
from ..papers.qqp import find_qqp
from ..papers.sick import find_sick
from ..papers.sst import find_sst
from ..papers.vectors import build_vocabulary, check_vectors
from ..parsers.builtin import BuiltinParser
from ..tasks.task import Task
from ..text.parser import Parser
from ..text.special_tokens import SPECIAL_TOKENS, UNKNOWN_ID
from ..text.vocabulary import OpenVocabulary
from ..text.words import spellings
from .arguments import DataArguments
from .cache import cache_folder, cache_key, draft_file
from .custom import find_custom
from .labels.names import label_texts
from .labels.readers import task_of_prepared
from .languages import warn_if_not_english
from .privacy import FEWEST_TEXTS, TextCounter
from .rare_words import RareWords
from .raw_corpus import RawCorpus
from .sources import SPLITS
from .tokenizing import Parses, parse_corpus, tokenize_corpus

logger = logging.getLogger(__name__)

FEW_A_CLASS = 20
"""With fewer rows than this, a class gains from its name, and none should be held out."""
_MANIFEST = "prepared.json"
_ENGLISH_VECTORS = re.compile(r"(.*[/\\:])?(glove|en_core|all-|(distil)?bert-base-(un)?cased)[^/\\]*")
_FINDERS = {"sst": find_sst, "sick": find_sick, "qqp": find_qqp}
_ONLY_FOR_CUSTOM = ("label_file", "label_separator", "dataset_config_name", "labels", "none_label")
_RULE_PARSERS = ("balanced", "chain")


@dataclass(frozen=True)
class PreparedCorpus:
    splits: dict[str, datasets.Dataset]
    tokenizer: QuasiTreeTokenizer
    vectors: np.ndarray | None
    facts: dict[str, Any]
    """How the data was made: `dataset`, `task`, `label_names`, `trees`, `vectors`."""

    @cached_property
    def task(self) -> Task:
        return task_of_prepared(self.facts)

    def labels(self, split: str) -> np.ndarray:
        return self.task.from_column(self.splits[split].with_format("numpy")["labels"][:])

    def text_counter(self, *, keep_rare_words: bool) -> TextCounter:
        """A new one, to which the labels' names and descriptions are public."""
        names = chain.from_iterable(self.facts.get("label_texts", {}).values())
        return TextCounter(names, all_public=keep_rare_words)

    def save(self, folder: Path, *, with_splits: bool = True) -> None:
        """Splits that were loaded from `folder` cannot be written over themselves, and need not be."""
        self.tokenizer.save_pretrained(folder)
        for name, split in self.splits.items() if with_splits else ():
            split.save_to_disk(folder / name)
        if self.vectors is not None:
            np.save(folder / "vectors.npy", self.vectors)
        manifest = {"splits": list(self.splits), "has_vectors": self.vectors is not None, "facts": self.facts}
        # Last: it marks the folder as whole.
        (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> PreparedCorpus:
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


def read_custom(arguments: DataArguments, objects: Mapping[str, Any] | None, run_format: int) -> RawCorpus:
    """With nothing held out yet."""
    corpus = RawCorpus.read(find_custom(arguments, objects), arguments, run_format)
    return corpus.without_repeats() if run_format > 2 and corpus.has_rows else corpus


def read_corpus(
    dataset: str, arguments: DataArguments, objects: Mapping[str, Any] | None = None, run_format: int = FORMAT_VERSION
) -> RawCorpus:
    """`objects` has any splits that come from Python. A run that is resumed is split as in its `run_format`."""
    if dataset == "custom":
        return read_custom(arguments, objects, run_format).with_all_splits(arguments.max_train_samples)
    if given := [name for name in _ONLY_FOR_CUSTOM if getattr(arguments, name)]:
        raise ValueError(f"--{given[0]} is not for {dataset}. Use `train custom`.")
    arguments = replace(arguments, language=arguments.language or "en")
    return RawCorpus.read(_FINDERS[dataset](arguments), arguments).with_all_splits(
        arguments.max_train_samples, run_format
    )


def prepare(
    dataset: str,
    arguments: DataArguments,
    *,
    noun_chunks: bool = False,
    corpus: RawCorpus | None = None,
    run_format: int = FORMAT_VERSION,
    base: QuasiTreeTokenizer | None = None,
    tokenizer: QuasiTreeTokenizer | Callable[[Callable[[], Iterable[str]]], QuasiTreeTokenizer] | None = None,
    resumed_tokens: Sequence[str] = (),
) -> PreparedCorpus:
    """Read, parse and encode the data, or load what `--prepare_only` wrote.

    Args:
        noun_chunks: Asks for them. Whether the parser could give them shows in the tokenizer.
        corpus: The data, if it has been read. Otherwise `read_corpus` reads it, with `run_format`.
        base: The tokenizer of a checkpoint to fine-tune, whose words, relations and parser are kept and added to.
        tokenizer: One to use as it is, or what makes one from the training texts. No words are then counted, and no
            vectors loaded.
        resumed_tokens: Those of a run that is resumed. It keeps them even if a new run would choose fewer.
    """
    if PreparedCorpus.is_at(arguments.data):
        return _load(dataset, arguments)
    vectors = "random" if base or tokenizer else arguments.vectors or ("glove-840b" if dataset == "qqp" else "glove-6b")
    corpus = corpus or read_corpus(dataset, arguments, None, run_format)
    check_vectors(vectors)
    if tokenizer is not None and not isinstance(tokenizer, QuasiTreeTokenizer):
        tokenizer = tokenizer(lambda: corpus.store.all_texts(corpus.splits["train"]))
    if tokenizer is not None:
        tokenizer.word_shapes = corpus.task.reads_places
    if (given := tokenizer or base) and given.pairs != corpus.pairs:
        kinds = ("single texts", "pairs")
        raise ValueError(
            f"The checkpoint reads {kinds[given.pairs]}, and the data has {kinds[corpus.pairs]}. Use another."
        )
    parsing = tokenizer or _parsing_tokenizer(corpus, arguments, base, noun_chunks)
    has_trees = bool(corpus.outline.tree and parsing.tree)
    _check_language(corpus, None if has_trees else parsing, vectors, given)

    parses, table = None, None
    agreed: dict[str, float] = {}
    names = _label_texts(corpus, parsing) if dataset == "custom" and run_format > 2 else {}
    texts, rare = corpus.store.all_texts(corpus.splits["train"]), None
    if not arguments.keep_rare_words:
        rare = RareWords(texts, parsing._vocabulary.knows, parsing.language, chain.from_iterable(names.values()))
    if tokenizer is None:
        parses = parse_corpus(corpus, parsing, arguments)
        words, relations, table = _vocabulary(corpus, parses, arguments, vectors, base)
        parser = arguments.inference_parser or parsing._parser
        if (not base or arguments.distill_parser) and _teaches_parser(dataset, arguments, has_trees, parsing):
            parser, agreed = _teach_parser(corpus, parses, parsing.language, words, table, rare)
        tokens: Sequence[str] = [*SPECIAL_TOKENS, *words]
        if set(tokens) <= set(resumed_tokens):
            tokens = resumed_tokens
        tokenizer = QuasiTreeTokenizer(
            {token: row for row, token in enumerate(tokens)},
            parser=parser,
            do_lower_case=arguments.do_lower_case,
            relations=relations if arguments.tree == "dependency" else (),
            **{name: getattr(parsing, name) for name in ("tree", "language", "pairs", "noun_chunks")},
        )
    facts = {
        "dataset": dataset,
        "name": "the package's sample" if arguments.data == "sample" else corpus.name,
        "task": arguments.task,
        "language": arguments.language or "en",
        "label_names": list(corpus.task.class_names),
        "kind": corpus.task.kind,
        "task_fields": corpus.task.config_fields(),
        "has_rows": corpus.has_rows,
        "label_texts": names,
        "trees": "given" if has_trees else parsing.parser,
        "vectors": portable(arguments.vectors or "the base model's") if given else portable(vectors),
        "parser_agreement": agreed,
        "dev_is_held_out": "validation" in corpus.held_out,
        "held_out": list(corpus.held_out),
        "hides_rare_words": bool(rare),
        "repeats_of_training": corpus.repeats,
        **({"outline": corpus.outline} if dataset == "custom" else {}),
    }
    splits = tokenize_corpus(corpus, parses, tokenizer, arguments, rare if tokenizer.open_words else None)
    return PreparedCorpus(splits, tokenizer, table, facts)


def portable(source: str) -> str:
    """The name of vectors or of a model, with no local folder in it."""
    family, _, name = source.partition(":")
    if family in ("spacy", "hub", "pieces"):
        return f"{family}:{portable(name)}"
    return Path(source).resolve().name if Path(source).exists() else source


def _label_texts(corpus: RawCorpus, tokenizer: QuasiTreeTokenizer) -> dict[str, list[str]]:
    """For the classes that have few rows, what their names and descriptions say, in a script that the model reads."""
    if corpus.pairs or tokenizer.word_shapes or not isinstance(vocabulary := tokenizer._vocabulary, OpenVocabulary):
        return {}

    def is_read(text: str) -> bool:
        return any(vocabulary.pieces(word) != [UNKNOWN_ID] for word in spellings(text))

    names = corpus.task.class_names
    few = {name for name, size in zip(names, corpus.outline.class_sizes, strict=True) if size < FEW_A_CLASS}
    usable = {name: list(filter(is_read, texts)) for name, texts in label_texts(names, corpus.descriptions).items()}
    return {name: texts for name, texts in usable.items() if texts and name in few - {corpus.task.none_label}}


def _parsing_tokenizer(
    corpus: RawCorpus, arguments: DataArguments, base: QuasiTreeTokenizer | None, noun_chunks: bool
) -> QuasiTreeTokenizer:
    """It has only the words of any `base`: the others are counted in its trees."""
    parser = arguments.parser or (base._parser if base else "stanza")
    language = arguments.language or "en"
    words = base.get_vocab() if base else ()
    parsing = QuasiTreeTokenizer(words, parser=parser, tree=arguments.tree, language=language, pairs=corpus.pairs)
    parsing.noun_chunks = noun_chunks and parsing._parser.gives_noun_chunks
    return parsing


def _vocabulary(
    corpus: RawCorpus, parses: Parses, arguments: DataArguments, vectors: str, base: QuasiTreeTokenizer | None
) -> tuple[list[str], list[str], np.ndarray | None]:
    """The words, the dependency relations, and the words' vectors."""
    lower = arguments.do_lower_case
    counts, relations = parses.count(corpus.splits["train"], lower=lower)
    if not arguments.keep_rare_words:
        shared = parses.shared_words(corpus.splits["train"], lower=lower)
        counts = Counter({word: count for word, count in counts.items() if word in shared})
    if not counts and vectors != "random":
        raise ValueError(
            f"No word of {corpus.name} is in {FEWEST_TEXTS} training texts, so none can be looked up. Give more rows "
            "or, if they are public, pass --keep_rare_words."
        )
    words, table = build_vocabulary(vectors, counts, extra_words=arguments.vector_words, lower=lower)
    if base:
        known = base.convert_ids_to_tokens(range(len(SPECIAL_TOKENS), len(base)))
        return list(dict.fromkeys([*known, *words])), base.relations, table
    return words, relations, table


def _check_language(
    corpus: RawCorpus, parsing: QuasiTreeTokenizer | None, vectors: str, base: QuasiTreeTokenizer | None
) -> None:
    is_english = {"--vectors": bool(_ENGLISH_VECTORS.fullmatch(vectors))}
    if parsing and parsing.parser not in _RULE_PARSERS:
        is_english["--parser"] = parsing.parser.startswith("spacy:en_") or parsing._parser.language == "en"
    if base:
        is_english["--model_name_or_path"] = base.language == "en"
    texts = corpus.store.some_texts(corpus.splits["train"])
    warn_if_not_english(texts, [flag for flag, english in is_english.items() if english])


def _teaches_parser(dataset: str, arguments: DataArguments, has_trees: bool, parsing: QuasiTreeTokenizer) -> bool:
    """Whether the checkpoint gets a builtin parser of its own, taught on the training trees."""
    has_teacher = has_trees or (
        parsing.parser not in ("builtin", *_RULE_PARSERS) and bool(parsing.tree or parsing.noun_chunks)
    )
    is_wanted = arguments.inference_parser in (None, "builtin")
    if arguments.distill_parser and not (has_teacher and is_wanted):
        raise ValueError(
            "--distill_parser needs --parser stanza or spacy, a model that reads trees or noun chunks, and no other "
            "--inference_parser."
        )
    return has_teacher and is_wanted and (has_trees or arguments.distill_parser or dataset == "sst")


def _teach_parser(
    corpus: RawCorpus, parses: Parses, language: str, words: list[str], table: np.ndarray | None, rare: RareWords | None
) -> tuple[Parser, dict[str, float]]:
    """The parser, which is cached like the trees, and its agreement with them on dev."""
    train = corpus.splits["train"]
    key = cache_key(parses.key, len(train), words, table is not None and float(table.sum()), bool(rare))
    if not (cached := cache_folder() / f"{key}.safetensors").exists():
        with draft_file() as draft:
            trees = [rare.hide([tree])[0] if rare else tree for tree in parses.distinct(train, MAX_SENTENCES)]
            draft.write_bytes(train_parser(trees, language, words, table, keep_rare_words=not rare).content)
            draft.replace(cached)
    parser = BuiltinParser(cached.read_bytes())
    agreed = agreement(parser, parses.distinct(corpus.splits["validation"], 2000))
    logger.info(
        f"The builtin parser's agreement on dev: {', '.join(f'{name} {share:.1%}' for name, share in agreed.items())}."
    )
    return parser, agreed


def _load(dataset: str, arguments: DataArguments) -> PreparedCorpus:
    prepared = PreparedCorpus.load(Path(str(arguments.data)))
    made_for = (prepared.facts["dataset"], prepared.facts["task"], prepared.tokenizer.tree or "no")
    if made_for != (wanted := (dataset, arguments.task, arguments.tree or "no")):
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
