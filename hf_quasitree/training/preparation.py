"""From a run's flags to `Prepared` data."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.examples import Columns, Corpus
from ..data.parsed import ParsedCorpus, cache_folder, cache_key, parse_corpus
from ..data.prepared import Prepared, count_training_data, encode_corpus
from ..data.qqp import load_qqp
from ..data.sick import load_sick
from ..data.sources import SPLITS, Source
from ..data.sst import load_sst
from ..data.vectors import build_vocabulary, check_vectors
from ..models.parser_base import Parser
from ..models.parser_builtin import BuiltinParser
from ..models.special_tokens import SPECIAL_TOKENS
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from .arguments import DataArguments
from .parser_training import MAX_SENTENCES, agreement, train_parser

logger = logging.getLogger(__name__)

_LOADERS = {"sst": load_sst, "sick": load_sick, "qqp": load_qqp}


def prepare(dataset: str, arguments: DataArguments, *, noun_chunks: bool) -> Prepared:
    """Read, parse and encode the data, or load what `--prepare_only` wrote.

    `noun_chunks` asks for them. Whether the parser could give them shows in the tokenizer.
    """
    if Prepared.is_at(arguments.data):
        return _load(dataset, arguments)
    corpus = _read(dataset, arguments)
    is_sample = arguments.data == "sample"
    parser = arguments.parser or ("builtin" if is_sample else "stanza")
    vectors = arguments.vectors or ("random" if is_sample else "glove-840b" if dataset == "qqp" else "glove-6b")
    check_vectors(vectors)
    settings: dict[str, Any] = {"tree": arguments.tree, "language": arguments.language, "pairs": corpus.pairs}
    parsing = QuasiTreeTokenizer(parser=parser, **settings)
    parsing.noun_chunks = noun_chunks and parsing._parser.gives_noun_chunks
    options: dict[str, Any] = {"truncation": arguments.truncation, "workers": arguments.preprocessing_num_workers}
    parsed = parse_corpus(corpus, parsing, max_train_samples=arguments.max_train_samples, **options)

    counts, relations = count_training_data(parsed, lower=arguments.do_lower_case)
    words, table = build_vocabulary(vectors, counts, extra_words=arguments.vector_words, lower=arguments.do_lower_case)
    inference_parser: str | Parser = arguments.inference_parser or parser
    agreed: dict[str, float] = {}
    if _teaches_parser(dataset, arguments, corpus, parsing):
        inference_parser, agreed = _teach_parser(parsed, arguments.language, words, table)
    tokenizer = QuasiTreeTokenizer(
        {token: row for row, token in enumerate([*SPECIAL_TOKENS, *words])},
        parser=inference_parser,
        do_lower_case=arguments.do_lower_case,
        noun_chunks=parsing.noun_chunks,
        relations=relations if arguments.tree == "dependency" else (),
        **settings,
    )
    facts = {
        "dataset": dataset,
        "name": "the package's sample" if is_sample else corpus.name,
        "task": arguments.task,
        "language": arguments.language,
        "label_names": list(corpus.label_names),
        "trees": "given" if corpus.has_trees else parsing.parser,
        "vectors": _portable(vectors),
        "parser_agreement": agreed,
    }
    return Prepared(
        encode_corpus(parsed, tokenizer, is_score=not corpus.label_names, **options), tokenizer, table, facts
    )


def _teaches_parser(dataset: str, arguments: DataArguments, corpus: Corpus, parsing: QuasiTreeTokenizer) -> bool:
    """Whether the checkpoint gets a builtin parser of its own, taught on the training trees."""
    has_teacher = corpus.has_trees or (
        parsing.parser not in ("builtin", "balanced") and bool(parsing.tree or parsing.noun_chunks)
    )
    is_wanted = arguments.inference_parser in (None, "builtin")
    if arguments.distill_parser and not (has_teacher and is_wanted):
        raise ValueError(
            "--distill_parser needs --parser stanza or spacy, a model that reads trees or noun chunks, and no other "
            "--inference_parser."
        )
    return has_teacher and is_wanted and (corpus.has_trees or arguments.distill_parser or dataset == "sst")


def _teach_parser(
    parsed: ParsedCorpus, language: str, words: list[str], table: np.ndarray | None
) -> tuple[Parser, dict[str, float]]:
    """The parser, which is cached like the trees, and its agreement with them on dev."""
    cached = cache_folder() / f"{cache_key(parsed.key, words, table is not None and float(table.sum()))}.safetensors"
    if not cached.exists():
        draft = cached.with_suffix(f".{os.getpid()}")
        draft.write_bytes(train_parser(parsed.distinct_trees("train", MAX_SENTENCES), language, words, table).content)
        draft.replace(cached)
    parser = BuiltinParser(cached.read_bytes())
    agreed = agreement(parser, parsed.distinct_trees("validation", 2000))
    logger.info(
        f"The builtin parser's agreement on dev: {', '.join(f'{name} {share:.1%}' for name, share in agreed.items())}."
    )
    return parser, agreed


def _read(dataset: str, arguments: DataArguments) -> Corpus:
    source = Source(
        arguments.data,
        files={split: file for split in SPLITS if (file := getattr(arguments, f"{split}_file"))},
        tree=None if arguments.reparse else arguments.tree,
        columns=Columns(arguments.text_column, arguments.text_pair_column, arguments.label_column),
        skip_bad_rows=arguments.skip_bad_rows,
    )
    assert arguments.task
    return _LOADERS[dataset](source, arguments.task)


def _load(dataset: str, arguments: DataArguments) -> Prepared:
    prepared = Prepared.load(Path(str(arguments.data)))
    made_for = (prepared.facts["dataset"], prepared.facts["task"], prepared.tokenizer.tree or "no")
    if made_for != (wanted := (dataset, arguments.task, arguments.tree or "no")):
        describe = "{} with --task {} and {} trees".format
        raise ValueError(
            f"{arguments.data} was prepared for {describe(*made_for)}, but this run is {describe(*wanted)}. "
            "Repeat the flags that prepared it, or prepare it again."
        )
    fixed = ("parser", "vectors", "reparse", "distill_parser", *(f"{split}_file" for split in SPLITS))
    if given := [f"--{name}" for name in fixed if getattr(arguments, name)]:
        logger.warning(f"{arguments.data} is already prepared, so {' and '.join(given)} will have no effect.")
    if arguments.inference_parser:
        prepared.tokenizer.parser = arguments.inference_parser
    train = prepared.splits["train"]
    if arguments.max_train_samples is not None and arguments.max_train_samples < len(train):
        subset = np.random.default_rng(0).permutation(len(train))[: arguments.max_train_samples]
        prepared = replace(prepared, splits={**prepared.splits, "train": train.select(subset)})
    return prepared


def _portable(vectors: str) -> str:
    """The source's name with no local folder in it."""
    family, _, name = vectors.partition(":")
    if family in ("spacy", "hub"):
        return f"{family}:{Path(name).name if Path(name).exists() else name}"
    return Path(vectors).name
