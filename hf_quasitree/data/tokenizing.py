"""From the store to rows of the batch format. Both steps are cached by their inputs, and run on all cores."""

from __future__ import annotations

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..tasks.heads import Labels
from ..text.padding import IGNORED, NodeRows
from ..text.tree import Tree
from ..text.words import normalize
from .arguments import DataArguments
from .cache import BATCH, cache_folder, cache_key, cached_map
from .examples import BadRows, Example, Text, around_errors, as_string
from .privacy import shared_parts
from .rare_words import RareWords
from .raw_corpus import RawCorpus
from .sources import SPLITS
from .store import Store, plain_text, to_json

logger = logging.getLogger(__name__)

_SKIPPED = "null"


@dataclass(frozen=True)
class Parses:
    """The tree of each distinct text of a corpus, on disk."""

    trees: datasets.Dataset
    numbers: np.ndarray
    """`[rows of the store, texts in a row]`: where in `trees` each text's tree is."""
    key: str

    def of_rows(self, rows: np.ndarray) -> list[Any]:
        """Text after text, as `Tree.to_dict` gives them. None for a text that was skipped."""
        return list(map(json.loads, self.trees[self.numbers[rows].ravel().tolist()]["tree"]))

    def distinct(self, rows: np.ndarray, limit: int) -> list[Tree]:
        """Up to `limit` trees of these rows, evenly spread over them."""
        numbers = np.unique(self.numbers[rows])
        stored = self.trees[numbers[:: -(-len(numbers) // limit)].tolist()]["tree"]
        return [Tree(**json.loads(tree)) for tree in stored if tree != _SKIPPED]

    def count(self, rows: np.ndarray, *, lower: bool) -> tuple[Counter[str], list[str]]:
        """How often each word occurs in these rows, and their dependency relations from the most frequent down."""
        spellings: Counter[str] = Counter()
        relations: Counter[str] = Counter()
        for start in range(0, len(rows), BATCH):
            for tree in filter(None, self.of_rows(rows[start : start + BATCH])):
                spellings.update(tree["words"])
                if tree["kind"] == "dependency":
                    relations.update(filter(None, tree["labels"]))
        words: Counter[str] = Counter()
        for spelling, count in spellings.items():
            words[normalize(spelling, lower=lower)] += count
        return words, [relation for relation, _ in relations.most_common()]

    def shared_words(self, rows: np.ndarray, *, lower: bool) -> set[str]:
        """The words that three or more texts of these rows have."""

        def trees() -> Iterator[Tree]:
            for start in range(0, len(rows), BATCH):
                yield from (Tree(**tree) for tree in self.of_rows(rows[start : start + BATCH]) if tree)

        return shared_parts(trees(), lambda tree: (normalize(word, lower=lower) for word in tree.words))


def parse_corpus(corpus: RawCorpus, tokenizer: QuasiTreeTokenizer, arguments: DataArguments) -> Parses:
    """Give every text the tree that `tokenizer` would. A text that recurs is parsed once."""
    store = corpus.store
    rows = np.concatenate(list(corpus.splits.values()))
    hashes = store.hashes[rows]
    width = hashes.shape[1]
    _, firsts, numbers = np.unique(hashes.ravel(), return_index=True, return_inverse=True)
    order = np.argsort(firsts)  # In reading order, the file is read from start to end and errors come in order.
    by_row = np.zeros(store.hashes.shape, np.int32)
    by_row[rows] = np.argsort(order)[numbers].reshape(-1, width)
    firsts = firsts[order]
    key = cache_key(_digest(hashes), _parser_settings(tokenizer, arguments))
    parse = partial(_parse_batch, tokenizer=tokenizer, sides=(firsts % width).astype(np.int8), arguments=arguments)
    distinct = store.rows.select(rows[firsts // width])
    if not any(cache_folder().glob(f"{key}*")):
        parse(distinct[:1], [0])  # Any download happens once, and any error comes before the workers start.
    return Parses(cached_map(distinct, parse, key, "Parsing", workers=_workers(tokenizer, arguments)), by_row, key)


def tokenize_corpus(
    corpus: RawCorpus,
    parses: Parses | None,
    tokenizer: QuasiTreeTokenizer,
    arguments: DataArguments,
    rare: RareWords | None,
) -> dict[str, datasets.Dataset]:
    """The splits, with `labels`, `length`, `place` and `texts`, and any `spans` as JSON or phrases' `node_labels`.

    With no `parses`, the tokenizer parses as it goes. `rare` words are hidden in the training rows' fields, and in
    a further column, `public_texts`.
    """
    return {
        name: _Encoder(corpus.store, rows, tokenizer, arguments, rare, parses, corpus.values).run(name)
        for name, rows in corpus.splits.items()
    }


def tokenize_examples(
    examples: Iterable[Example], tokenizer: QuasiTreeTokenizer, arguments: DataArguments, rare: RareWords | None = None
) -> datasets.Dataset:
    """Like a split, but with no labels."""
    store = Store(BadRows(arguments.skip_bad_rows).without(examples), words_only=arguments.reparse)
    return _Encoder(store, np.arange(len(store.rows)), tokenizer, arguments, rare).run("unlabelled")


@dataclass(frozen=True)
class _Encoder:
    store: Store
    rows: np.ndarray
    tokenizer: QuasiTreeTokenizer
    arguments: DataArguments
    rare: RareWords | None
    parses: Parses | None = None
    values: Labels | None = None

    def run(self, split: str) -> datasets.Dataset:
        tokenizer = self.tokenizer
        source = self.store.rows.select(self.rows)
        with_nodes = split == "train" and tokenizer.tree is not None and bool(source[0]["phrases"])
        key = cache_key(
            [self.store.key, _digest(self.rows), with_nodes, self.parses and self.parses.key],
            []
            if self.values is None
            else [_digest(self.values.text), self.values.spans, _digest(self.store.label_codes)],
            [
                sorted(tokenizer.get_added_vocab().items()),
                tokenizer._vocabulary_id,
                tokenizer.relations,
                tokenizer.open_words,
                tokenizer.word_shapes,
                tokenizer.word_rules,
            ],
            _parser_settings(tokenizer, self.arguments),
            self.rare and [split, sorted(self.rare.common)],
        )
        workers = self.arguments.preprocessing_num_workers if self.parses else _workers(tokenizer, self.arguments)
        encode = partial(self._encode_batch, with_nodes=with_nodes, is_learned=split not in SPLITS[1:])
        encoded = cached_map(source, encode, key, f"Encoding {split}", workers=workers)
        if not len(encoded):
            raise ValueError(f"No row of the {split} split is left to use. Pass --truncation, or give other texts.")
        if len(encoded) < len(source):  # A run that finds them in the cache has not heard of each.
            logger.warning(
                f"Skipped {len(source) - len(encoded):,} {split} row(s) as too long. --truncation cuts them."
            )
        return encoded

    def _encode_batch(
        self, batch: dict[str, list[Any]], numbers: list[int], with_nodes: bool, is_learned: bool
    ) -> pa.Table:
        rows = self.rows[numbers]
        width = self.store.hashes.shape[1]
        stored = (
            self.parses.of_rows(rows) if self.parses else [json.loads(t) for texts in batch["texts"] for t in texts]
        )
        texts = list(map(_as_text, stored))
        public = [self.rare.hide(texts[at : at + width]) for at in range(0, len(texts), width)] if self.rare else []
        if public and is_learned:
            texts = list(chain.from_iterable(public))
        reader = self.tokenizer._reader()
        options = {"limit": self.tokenizer.model_max_length, "truncate": self.arguments.truncation, "allow_words": True}

        def encode(chosen: Sequence[int]) -> NodeRows:
            sides: list[list[Any]] = [[texts[at * width + side] for at in chosen] for side in range(width)]
            sides = [reader.trees(sides[0], **options)] if with_nodes else sides
            encoded = reader.encode(sides, **options)
            if with_nodes:
                labels = (_node_labels(tree, batch["phrases"][at]) for at, tree in zip(chosen, sides[0], strict=True))
                cut = (row[:length] for row, length in zip(labels, encoded.lengths, strict=True))
                encoded.fields["node_labels"] = np.fromiter(chain.from_iterable(cut), np.int32)
            return encoded

        parsed = [at for at in range(len(rows)) if None not in stored[at * width : (at + 1) * width]]
        encoded, problems = around_errors(encode, parsed)
        for number, problem in problems.items():
            BadRows(self.arguments.skip_bad_rows).report(batch["place"][parsed[number]], problem)
        kept = [at for number, at in enumerate(parsed) if number not in problems]
        del encoded.fields["vocabulary_id"]
        columns = {name: as_lists(field.astype(np.int32), encoded.lengths) for name, field in encoded.fields.items()}
        columns["length"] = pa.array(encoded.lengths, pa.int64())
        columns["place"] = pa.array([batch["place"][at] for at in kept], pa.string())
        columns["texts"] = pa.array([list(map(plain_text, batch["texts"][at])) for at in kept], pa.list_(pa.string()))
        if public:
            strings = [[plain_text(to_json(as_string(text))) for text in public[at]] for at in kept]
            columns["public_texts"] = pa.array(strings, pa.list_(pa.string()))
        if self.values is not None:
            labels = self.values.take(self.store.label_codes[rows[kept]])
            columns["labels"] = as_lists(labels.text)
            if self.values.spans:
                columns["spans"] = pa.array(map(json.dumps, labels.spans), pa.string())
        return pa.table(columns)


def _parse_batch(
    batch: dict[str, list[Any]],
    numbers: list[int],
    *,
    tokenizer: QuasiTreeTokenizer,
    sides: np.ndarray,
    arguments: DataArguments,
) -> dict[str, list[str]]:
    texts = [_as_text(json.loads(texts[side])) for texts, side in zip(batch["texts"], sides[numbers], strict=True)]
    trees, problems = around_errors(partial(tokenizer.parse, truncation=arguments.truncation), texts)
    stored = list(map(to_json, trees))
    for number, problem in problems.items():
        BadRows(arguments.skip_bad_rows).report(batch["place"][number], problem)
        stored.insert(number, _SKIPPED)
    return {"tree": stored}


def as_lists(values: np.ndarray, lengths: np.ndarray | None = None) -> pa.Array:
    """An Arrow list for each row of a matrix. With `lengths`, runs of so many entries become lists in their turn."""
    array = pa.array(values.ravel())
    if values.ndim == 2:
        array = pa.ListArray.from_arrays(np.arange(len(values) + 1) * values.shape[1], array)
    return array if lengths is None else pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), array)


def _as_text(stored: Any) -> Text:
    return Tree(**stored) if isinstance(stored, dict) else stored


def _digest(numbers: np.ndarray) -> str:
    return hashlib.sha256(numbers.tobytes()).hexdigest()


def _parser_settings(tokenizer: QuasiTreeTokenizer, arguments: DataArguments) -> list[Any]:
    limits = [tokenizer.model_max_length, arguments.truncation, arguments.skip_bad_rows]
    return [tokenizer._vocabulary_id, tokenizer.tree, tokenizer.noun_chunks, tokenizer._parser.fingerprint, *limits]


def _workers(tokenizer: QuasiTreeTokenizer, arguments: DataArguments) -> int | None:
    """Each worker would load its own Stanza, of a gigabyte or so. One process already uses all cores, or the GPU."""
    loads_stanza = tokenizer.parser == "stanza" and (
        tokenizer.tree or tokenizer.noun_chunks or tokenizer.language != "en"
    )
    return arguments.preprocessing_num_workers or (1 if loads_stanza else None)


def _node_labels(tree: Tree, phrases: list[int]) -> list[int]:
    """A node takes the label of the phrase that its subtree spells. A subtree with a gap spells none."""
    labels = {(phrases[at], phrases[at + 1]): phrases[at + 2] for at in range(0, len(phrases), 3)}
    sizes = [int(position > 0) for position in tree.word_positions]
    for node, parent in enumerate(tree.parents):
        if parent:
            sizes[parent - 1] += sizes[node]
    return [
        labels.get((start, end), IGNORED) if end - start == size else IGNORED
        for (start, end), size in zip(tree.spans(), sizes, strict=True)
    ]
