"""Preparing data for a model that reads any word by its pieces, and so has its tokenizer before it sees the data."""

from __future__ import annotations

import re
from itertools import chain

from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..text.special_tokens import UNKNOWN_ID
from ..text.words import spellings
from .arguments import DataArguments
from .labels.names import label_texts
from .languages import warn_if_not_english
from .prepared_corpus import DataFacts, PreparedCorpus, portable
from .rare_words import RareWords
from .raw_corpus import RawCorpus
from .tokenizing import tokenize_corpus

FEW_A_CLASS = 20
"""With fewer rows than this, a class gains from its name, and none should be held out."""
RULE_PARSERS = ("balanced", "chain")
_ENGLISH_VECTORS = re.compile(r"(.*[/\\:])?(glove|en_core|all-|(distil)?bert-base-(un)?cased)[^/\\]*")


def prepare_with_tokenizer(
    dataset: str,
    corpus: RawCorpus,
    arguments: DataArguments,
    tokenizer: QuasiTreeTokenizer,
    *,
    learns_label_names: bool,
) -> PreparedCorpus:
    """Hide the rare words of the training rows, and encode the data."""
    check_pairs(tokenizer, corpus)
    has_trees = bool(corpus.outline.tree and tokenizer.tree)
    check_language(corpus, None if has_trees else tokenizer, "", tokenizer)

    names = _label_texts(corpus, tokenizer) if learns_label_names else {}
    rare = None
    if not arguments.keep_rare_words:
        texts = corpus.store.all_texts(corpus.splits["train"])
        rare = RareWords(texts, tokenizer._vocabulary.knows, tokenizer.language, chain.from_iterable(names.values()))
    facts = DataFacts.of(
        dataset,
        corpus,
        arguments,
        trees="given" if has_trees else tokenizer.parser,
        vectors=portable(arguments.vectors or "the base model's"),
        label_texts=names,
    )
    return PreparedCorpus(tokenize_corpus(corpus, None, tokenizer, arguments, rare), tokenizer, None, facts)


def check_pairs(tokenizer: QuasiTreeTokenizer, corpus: RawCorpus) -> None:
    kinds = {False: "single texts", True: "pairs"}
    if tokenizer.pairs != corpus.pairs:
        raise ValueError(
            f"The checkpoint reads {kinds[tokenizer.pairs]}, and the data has {kinds[corpus.pairs]}. Use another."
        )


def check_language(
    corpus: RawCorpus, parsing: QuasiTreeTokenizer | None, vectors: str, earlier: QuasiTreeTokenizer | None
) -> None:
    """Warns if the texts are not English, and the parser, the vectors or the model to start from is."""
    is_english = {"--vectors": bool(_ENGLISH_VECTORS.fullmatch(vectors))}
    if parsing and parsing.parser not in RULE_PARSERS:
        is_english["--parser"] = parsing.parser.startswith("spacy:en_") or parsing._parser.language == "en"
    if earlier:
        is_english["--model_name_or_path"] = earlier.language == "en" and not earlier._vocabulary.rules.is_multilingual
    texts = corpus.store.some_texts(corpus.splits["train"])
    warn_if_not_english(texts, [flag for flag, english in is_english.items() if english])


def _label_texts(corpus: RawCorpus, tokenizer: QuasiTreeTokenizer) -> dict[str, list[str]]:
    """The name and any description of each class that has few rows, as far as the model can read their script."""
    if corpus.pairs:
        return {}

    def is_readable(text: str) -> bool:
        return any(tokenizer._vocabulary.pieces(word) != [UNKNOWN_ID] for word in spellings(text))

    names = corpus.heads.class_names
    sizes = dict(zip(names, corpus.outline.class_sizes, strict=True))
    found = {}
    for name, texts in label_texts(names, corpus.descriptions).items():
        readable = list(filter(is_readable, texts))
        if readable and sizes[name] < FEW_A_CLASS and name != corpus.heads.none_label:
            found[name] = readable
    return found
