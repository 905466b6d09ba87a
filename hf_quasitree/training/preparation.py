"""From a run's flags to `Prepared` data."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.columns import Columns
from ..data.corpora.custom import load_custom
from ..data.corpora.qqp import load_qqp
from ..data.corpora.sick import load_sick
from ..data.corpora.sst import load_sst
from ..data.examples import Corpus
from ..data.languages import warn_if_not_english
from ..data.parsed import ParsedCorpus, cache_folder, cache_key, parse_corpus, plain_text
from ..data.prepared import Prepared, count_training_data, encode_corpus
from ..data.sources import SPLITS, Source
from ..data.vectors import build_vocabulary, check_vectors
from ..models.parser_base import Parser
from ..models.parser_builtin import BuiltinParser
from ..models.text_special_tokens import SPECIAL_TOKENS
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from .arguments import DataArguments
from .parser_training import MAX_SENTENCES, agreement, train_parser

logger = logging.getLogger(__name__)

_ENGLISH_VECTORS = re.compile(r"(.*[/\\:])?(glove|en_core|all-|(distil)?bert-base-(un)?cased)[^/\\]*")
_LOADERS = {"sst": load_sst, "sick": load_sick, "qqp": load_qqp}


def prepare(
    dataset: str,
    arguments: DataArguments,
    *,
    noun_chunks: bool,
    corpus: Corpus | None = None,
    base: QuasiTreeTokenizer | None = None,
) -> Prepared:
    """Read, parse and encode the data, or load what `--prepare_only` wrote.

    `noun_chunks` asks for them. Whether the parser could give them shows in the tokenizer. `base` is the tokenizer
    of a checkpoint to fine-tune, whose words, relations and parser are kept.
    """
    if Prepared.is_at(arguments.data):
        return _load(dataset, arguments)
    corpus = corpus or read_corpus(dataset, arguments)
    corpus = replace(corpus, has_trees=corpus.has_trees and bool(arguments.tree))
    language, lower = arguments.language or "en", arguments.do_lower_case
    parser = arguments.parser or (base._parser if base else "stanza")
    vectors = "random" if base else arguments.vectors or ("glove-840b" if dataset == "qqp" else "glove-6b")
    check_vectors(vectors)
    settings: dict[str, Any] = {"tree": arguments.tree, "language": language, "pairs": corpus.pairs}
    if base and base.pairs != corpus.pairs:
        kinds = ("single texts", "pairs")
        raise ValueError(
            f"The checkpoint reads {kinds[base.pairs]}, and the data has {kinds[corpus.pairs]}. Use another."
        )
    parsing = QuasiTreeTokenizer(parser=parser, **settings)
    parsing.noun_chunks = noun_chunks and parsing._parser.gives_noun_chunks
    options: dict[str, Any] = {"truncation": arguments.truncation, "workers": arguments.preprocessing_num_workers}
    parsed = parse_corpus(corpus, parsing, max_train_samples=arguments.max_train_samples, **options)
    _check_language(parsed, corpus, parsing, vectors, base)

    counts, relations = count_training_data(parsed, lower=lower)
    words, table = build_vocabulary(vectors, counts, extra_words=arguments.vector_words, lower=lower)
    if base:
        known = base.convert_ids_to_tokens(range(len(SPECIAL_TOKENS), len(base)))
        words, relations = list(dict.fromkeys([*known, *words])), base.relations
    inference_parser: str | Parser = arguments.inference_parser or parser
    agreed: dict[str, float] = {}
    if (not base or arguments.distill_parser) and _teaches_parser(dataset, arguments, corpus, parsing):
        inference_parser, agreed = _teach_parser(parsed, language, words, table)
    tokenizer = QuasiTreeTokenizer(
        {token: row for row, token in enumerate([*SPECIAL_TOKENS, *words])},
        parser=inference_parser,
        do_lower_case=lower,
        noun_chunks=parsing.noun_chunks,
        relations=relations if arguments.tree == "dependency" else (),
        **settings,
    )
    facts = {
        "dataset": dataset,
        "name": "the package's sample" if arguments.data == "sample" else corpus.name,
        "task": arguments.task,
        "language": language,
        "label_names": list(corpus.label_names),
        "trees": "given" if corpus.has_trees else parsing.parser,
        "vectors": "the base model's" if base else portable(vectors),
        "parser_agreement": agreed,
        **({"outline": corpus.outline} if corpus.outline else {}),
    }
    splits = encode_corpus(parsed, tokenizer, is_score=not corpus.label_names, **options)
    return Prepared(splits, tokenizer, table, facts)


def _check_language(
    parsed: ParsedCorpus, corpus: Corpus, parsing: QuasiTreeTokenizer, vectors: str, base: QuasiTreeTokenizer | None
) -> None:
    rows = parsed.splits["train"]
    texts = [plain_text(texts[0]) for texts in parsed.rows[list(rows[:: max(1, len(rows) // 300)])]["texts"]]
    is_english = {"--vectors": bool(_ENGLISH_VECTORS.fullmatch(vectors))}
    if not corpus.has_trees and parsing.parser != "balanced":
        is_english["--parser"] = parsing.parser.startswith("spacy:en_") or parsing._parser.language == "en"
    if base:
        is_english["--model_name_or_path"] = base.language == "en"
    warn_if_not_english(texts, [flag for flag, english in is_english.items() if english])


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


def read_corpus(dataset: str, arguments: Any, objects: Mapping[str, Any] | None = None) -> Corpus:
    """`arguments` has the fields of `DataArguments`."""
    source = Source(
        arguments.data,
        files={split: file for split in SPLITS if (file := getattr(arguments, f"{split}_file"))},
        tree=None if arguments.reparse else arguments.tree,
        columns=Columns(arguments.text_column, arguments.text_pair_column, arguments.label_column),
        skip_bad_rows=arguments.skip_bad_rows,
        reparse=arguments.reparse,
        label_file=arguments.label_file,
        subset=arguments.dataset_config_name,
        objects=objects or {},
    )
    if dataset == "custom":
        return load_custom(source, arguments.task, arguments.language)
    if source.label_file or source.subset:
        raise ValueError(f"--label_file and --dataset_config_name are not for {dataset}. Use `train custom`.")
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
