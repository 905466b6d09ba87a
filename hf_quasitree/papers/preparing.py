"""Preparing data for a model that looks whole words up: parse it, count its words, and find their vectors."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.arguments import DataArguments
from ..data.cache import cache_folder, cache_key, draft_file
from ..data.prepared_corpus import DataFacts, PreparedCorpus, portable
from ..data.preparing import RULE_PARSERS, check_language, check_pairs
from ..data.privacy import FEWEST_TEXTS
from ..data.rare_words import RareWords
from ..data.raw_corpus import DataRules, RawCorpus
from ..data.tokenizing import Parses, parse_corpus, tokenize_corpus
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..parsers.builtin import BuiltinParser
from ..text.parser import Parser
from ..text.special_tokens import SPECIAL_TOKENS
from .parser_training import MAX_SENTENCES, agreement, train_parser
from .qqp import find_qqp
from .sick import find_sick
from .sst import find_sst
from .vectors import build_vocabulary, check_vectors

logger = logging.getLogger(__name__)

_FINDERS = {"sst": find_sst, "sick": find_sick, "qqp": find_qqp}
_ONLY_FOR_CUSTOM = ("label_file", "label_separator", "dataset_config_name", "labels", "none_label")


def read_papers_corpus(dataset: str, arguments: DataArguments, rules: DataRules) -> RawCorpus:
    """SST, SICK or Quora's pairs, with all three splits."""
    if given := [name for name in _ONLY_FOR_CUSTOM if getattr(arguments, name)]:
        raise ValueError(f"--{given[0]} is not for {dataset}. Use `train custom`.")
    arguments = replace(arguments, language=arguments.language or "en")
    corpus = RawCorpus.read(_FINDERS[dataset](arguments), arguments)
    return corpus.with_held_out(by_checksum=rules.splits_by_checksum).for_training(arguments.max_train_samples)


def prepare_with_vectors(
    dataset: str,
    corpus: RawCorpus,
    arguments: DataArguments,
    *,
    noun_chunks: bool = False,
    earlier: QuasiTreeTokenizer | None = None,
    resumed_tokens: Sequence[str] = (),
) -> PreparedCorpus:
    """Parse the data, choose a vocabulary and its vectors, and encode the data with it.

    Args:
        noun_chunks: Whether the model wants them. Whether the parser could give them shows in the tokenizer.
        earlier: The tokenizer of a checkpoint to fine-tune, whose words, relations and parser are kept and added to.
        resumed_tokens: The vocabulary of a run that is resumed. It keeps that even if a new run would choose less.
    """
    vectors = "random" if earlier else arguments.vectors or ("glove-840b" if dataset == "qqp" else "glove-6b")
    check_vectors(vectors)
    if earlier:
        check_pairs(earlier, corpus)
    parsing = _parsing_tokenizer(corpus, arguments, earlier, noun_chunks)
    has_trees = bool(corpus.outline.tree and parsing.tree)
    check_language(corpus, None if has_trees else parsing, vectors, earlier)

    parses = parse_corpus(corpus, parsing, arguments)
    words, relations, table = _vocabulary(corpus, parses, arguments, vectors, earlier)
    tokens: Sequence[str] = [*SPECIAL_TOKENS, *words]
    if set(tokens) <= set(resumed_tokens):
        tokens = resumed_tokens

    parser = arguments.inference_parser or parsing._parser
    agreed: dict[str, float] = {}
    may_change_parser = arguments.distill_parser or not earlier
    if may_change_parser and _teaches_parser(dataset, arguments, has_trees, parsing):
        texts = corpus.store.all_texts(corpus.splits["train"])
        rare = None if arguments.keep_rare_words else RareWords(texts, parsing._vocabulary.knows, parsing.language)
        parser, agreed = _teach_parser(corpus, parses, parsing.language, words, table, rare)

    tokenizer = QuasiTreeTokenizer(
        {token: row for row, token in enumerate(tokens)},
        tree=parsing.tree,
        parser=parser,
        language=parsing.language,
        do_lower_case=arguments.do_lower_case,
        pairs=parsing.pairs,
        noun_chunks=parsing.noun_chunks,
        relations=relations if arguments.tree == "dependency" else (),
    )
    facts = DataFacts.of(
        dataset,
        corpus,
        arguments,
        trees="given" if has_trees else parsing.parser,
        vectors="the base model's" if earlier else portable(vectors),
        parser_agreement=agreed,
    )
    return PreparedCorpus(tokenize_corpus(corpus, parses, tokenizer, arguments, None), tokenizer, table, facts)


def _parsing_tokenizer(
    corpus: RawCorpus, arguments: DataArguments, earlier: QuasiTreeTokenizer | None, noun_chunks: bool
) -> QuasiTreeTokenizer:
    """A tokenizer that is only used to parse. The real one's words are counted in its trees."""
    parser = arguments.parser or (earlier._parser if earlier else "stanza")
    language = arguments.language or "en"
    words = earlier.get_vocab() if earlier else ()
    parsing = QuasiTreeTokenizer(words, parser=parser, tree=arguments.tree, language=language, pairs=corpus.pairs)
    parsing.noun_chunks = noun_chunks and parsing._parser.gives_noun_chunks
    return parsing


def _vocabulary(
    corpus: RawCorpus, parses: Parses, arguments: DataArguments, vectors: str, earlier: QuasiTreeTokenizer | None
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
    if earlier:
        known = earlier.convert_ids_to_tokens(range(len(SPECIAL_TOKENS), len(earlier)))
        return list(dict.fromkeys([*known, *words])), earlier.relations, table
    return words, relations, table


def _teaches_parser(dataset: str, arguments: DataArguments, has_trees: bool, parsing: QuasiTreeTokenizer) -> bool:
    """Whether the checkpoint gets a builtin parser of its own, taught on the training trees."""
    has_teacher = has_trees or (
        parsing.parser not in ("builtin", *RULE_PARSERS) and bool(parsing.tree or parsing.noun_chunks)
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
