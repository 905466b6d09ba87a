"""From texts to trees, and from trees to rows of the batch format. It needs neither torch nor transformers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from .parser_base import Parser, TextError
from .text_padding import Rows
from .text_tree import Tree, TreeKind
from .text_vocabulary import ClosedVocabulary
from .text_words import normalize


def is_tree(text: Any) -> bool:
    return hasattr(text, "word_positions")  # Not isinstance: a checkpoint has its own copy of Tree.


@dataclass(frozen=True)
class TextReader:
    """A tokenizer's work. `QuasiTreeTokenizer` describes the settings."""

    parser: Parser
    vocabulary: ClosedVocabulary
    vocabulary_id: int
    tree: TreeKind | None
    noun_chunks: bool
    relations: Sequence[str]

    def encode(
        self,
        sides: Sequence[Sequence[Any]],
        *,
        limit: int,
        truncate: bool = False,
        allow_words: bool = False,
        offsets: bool = False,
    ) -> Rows:
        """`sides` is one list of texts, or two for pairs. A row may have `limit` nodes."""
        by_side = [self.trees(side, limit=limit, truncate=truncate, allow_words=allow_words) for side in sides]
        rows = (self._fit(index, row, limit, truncate) for index, row in enumerate(zip(*by_side, strict=True)))
        return self._encode(list(chain.from_iterable(rows)), pairs=len(sides) == 2, offsets=offsets)

    def trees(
        self, texts: Sequence[Any], *, limit: int, truncate: bool = False, allow_words: bool = False
    ) -> list[Tree]:
        """A tree of the model's kind for each string, tree or, with `allow_words`, list of one sentence's words."""
        trees: dict[int, Tree] = {}
        raw: dict[int, Any] = {}
        for index, text in enumerate(texts):
            if isinstance(text, str) or (allow_words and isinstance(text, Sequence)):
                raw[index] = text
            elif not is_tree(text):
                raise TextError(
                    index,
                    f"is a {type(text).__name__}, not a string or a Tree. Give a pair as text and text_pair, "
                    "and a list of words with is_split_into_words=True.",
                )
            elif self.noun_chunks and text.noun_chunks is None:
                raw[index] = text.words
            elif self.tree != "dependency" or text.kind == "dependency":
                trees[index] = text.binarize() if self.tree == "constituency" else text.simplify()
            elif self.parser.name == "chain":
                raw[index] = text.simplify().words
            else:
                raise TextError(index, "is a constituency tree, and this model reads dependency trees. Give its text.")
        if raw:
            try:
                parsed = self.parser.parse(
                    list(raw.values()),
                    self.tree,
                    noun_chunks=self.noun_chunks,
                    max_words=self._words_in(limit),
                    truncation=truncate,
                    is_known=self.vocabulary.knows,
                )
            except TextError as error:
                raise TextError(list(raw)[error.index], error.problem) from None
            trees.update(zip(raw, parsed, strict=True))
        return [trees[index] for index in range(len(texts))]

    def _words_in(self, nodes: int) -> int:
        """The most words that are sure to fit in so many nodes."""
        return (nodes + 1) // 2 if self.tree == "constituency" else nodes

    def _fit(self, index: int, trees: Sequence[Tree], limit: int, truncate: bool) -> Sequence[Tree]:
        """Keep row `index` to `limit` nodes. The longer text of a pair gives way first."""
        sizes = [len(tree.parents if self.tree else tree._words) for tree in trees]
        if sum(sizes) <= limit:
            return trees
        if not truncate or limit < len(trees):
            problem = f"makes a row of {sum(sizes):,} nodes; the limit is {limit:,}"
            raise TextError(index, f"{problem}. Shorten it, or pass truncation=True.")
        first = max(limit // len(trees), limit - sum(sizes[1:]))
        shares = (first, limit - min(first, sizes[0]))
        return [tree.truncate(self._words_in(share)) for tree, share in zip(trees, shares, strict=False)]

    def _encode(self, trees: list[Tree], *, pairs: bool, offsets: bool) -> Rows:
        """`trees` are those of all rows, text after text."""
        by_word = self.vocabulary.look_up(list(chain.from_iterable(tree._words for tree in trees)))
        if pairs:  # Like the vocabulary's fields, these start with the value for an inner node.
            by_word["exact_match"] = _join([[0], *map(_exact_matches, trees[::2], trees[1::2])])
        if self.noun_chunks:
            by_word["phrase_ids"] = _join([[0], *(tree.noun_chunks or () for tree in trees)])

        places = [tree.word_positions if self.tree else range(1, len(tree._words) + 1) for tree in trees]
        positions, sizes = _join(places), _join([map(len, places)])
        word_counts = _join([[len(tree._words) for tree in trees]])
        words = np.where(positions, positions + (word_counts.cumsum() - word_counts).repeat(sizes), 0)
        fields = {name: field.take(words, axis=0) for name, field in by_word.items()}
        fields.update(attention_mask=np.ones_like(positions), word_positions=positions)
        if self.tree:
            fields["parents"] = _join(tree.parents for tree in trees)
        if self.relations:
            fields["relation_ids"] = _join(map(self._relation_ids, trees))
        if offsets:
            spans = chain.from_iterable(map(self._character_spans, trees))
            fields["offset_mapping"] = _join(spans).reshape(-1, 2)
        if pairs:
            fields["token_type_ids"] = (np.arange(len(trees)) % 2).repeat(sizes)
            if self.tree:  # The second text's nodes are numbered after the first's.
                first_sizes = np.roll(sizes, 1).repeat(sizes)
                fields["parents"] += first_sizes * fields["token_type_ids"] * (fields["parents"] > 0)
            sizes = sizes[::2] + sizes[1::2]
        fields["vocabulary_id"] = np.full_like(positions, self.vocabulary_id)
        return Rows(fields, sizes)

    def _relation_ids(self, tree: Tree) -> list[int]:
        if not any(tree.labels):
            raise ValueError(f"This model reads dependency relations, and {tree!r} has none. Use a real parser.")
        numbers: dict[str | None, int] = {relation: number for number, relation in enumerate(self.relations, 1)}
        return [numbers.get(relation, 0) for relation in tree.labels]

    def _character_spans(self, tree: Tree) -> list[tuple[int, int]]:
        nodes = tree if self.tree else Tree.from_heads(tree.words, [0] * len(tree.words), offsets=tree.offsets)
        return nodes.character_spans()


def _exact_matches(first: Tree, second: Tree) -> list[bool]:
    """For each word of a pair, whether the other text has it. By spelling, or all unknown words would match."""
    ours, theirs = list(map(_spelling, first._words)), list(map(_spelling, second._words))
    shared = set(ours).intersection(theirs)
    return [word in shared for word in ours + theirs]


@lru_cache(maxsize=2**16)
def _spelling(word: str) -> str:
    return normalize(word, lower=True)


def _join(parts: Iterable[Iterable[int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(parts), np.int64)
