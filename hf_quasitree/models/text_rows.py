"""From the trees of one text or one pair to a row of the batch format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .parser_base import TextError
from .text_special_tokens import INNER_ID, UNKNOWN_ID
from .text_tree import Tree, TreeKind
from .text_words import normalize

Row = dict[str, list[Any]]

_spell = lru_cache(maxsize=2**16)(normalize)


@dataclass(frozen=True)
class RowFormat:
    """A tokenizer's settings, for one call."""

    word_ids: Mapping[str, int]
    tree: TreeKind | None
    lower: bool
    noun_chunks: bool
    relations: Sequence[str]
    offsets: bool

    def fit(self, index: int, trees: Sequence[Tree], limit: int, truncate: bool) -> Sequence[Tree]:
        """Keep row `index` to `limit` nodes. The longer text of a pair gives way first."""
        sizes = [len(tree.parents if self.tree else tree.words) for tree in trees]
        if sum(sizes) <= limit:
            return trees
        if not truncate or limit < len(trees):
            problem = f"makes a row of {sum(sizes):,} nodes; the limit is {limit:,}"
            raise TextError(index, f"{problem}. Shorten it, or pass truncation=True.")
        first = max(limit // len(trees), limit - sum(sizes[1:]))
        shares = (first, limit - min(first, sizes[0]))
        return [tree.truncate(words_in(share, self.tree)) for tree, share in zip(trees, shares, strict=False)]

    def encode(self, trees: Sequence[Tree]) -> Row:
        if len(trees) == 1:
            return self._encode_text(trees[0], None)
        first, second = self._encode_text(trees[0], trees[1]), self._encode_text(trees[1], trees[0])
        size = len(first["input_ids"])
        first["token_type_ids"], second["token_type_ids"] = [0] * size, [1] * len(second["input_ids"])
        if self.tree:
            second["parents"] = [parent and parent + size for parent in second["parents"]]
        return {name: first[name] + second[name] for name in first}

    def _encode_text(self, tree: Tree, other: Tree | None) -> Row:
        words = tree.words
        nodes = tree if self.tree else None
        positions = list(nodes.word_positions if nodes else range(1, len(words) + 1))
        # Each of these has the value for an inner node first, then one for each word.
        ids = [self.word_ids.get(_spell(word, lower=self.lower), UNKNOWN_ID) for word in words]
        by_position = {"input_ids": [INNER_ID, *ids]}
        if other is not None:  # By spelling, or all unknown words would match.
            others = {_spell(word, lower=True) for word in other.words}
            by_position["exact_match"] = [0, *(int(_spell(word, lower=True) in others) for word in words)]
        if self.noun_chunks:
            by_position["phrase_ids"] = [0, *map(int, tree.noun_chunks or ())]
        row: Row = {name: [values[place] for place in positions] for name, values in by_position.items()}
        row.update(attention_mask=[1] * len(positions), word_positions=positions)
        if nodes:
            row["parents"] = list(nodes.parents)
        if self.relations:
            row["relation_ids"] = self._relation_ids(tree)
        if self.offsets:
            nodes = nodes or Tree.from_heads(words, [0] * len(words), offsets=tree.offsets)
            row["offset_mapping"] = nodes.character_spans()
        return row

    def _relation_ids(self, tree: Tree) -> list[int]:
        if not any(tree.labels):
            raise ValueError(f"This model reads dependency relations, and {tree!r} has none. Use a real parser.")
        numbers: dict[str | None, int] = {relation: number for number, relation in enumerate(self.relations, 1)}
        return [numbers.get(relation, 0) for relation in tree.labels]


def words_in(nodes: int, tree: TreeKind | None) -> int:
    """The most words that are sure to fit in so many nodes."""
    return (nodes + 1) // 2 if tree == "constituency" else nodes
