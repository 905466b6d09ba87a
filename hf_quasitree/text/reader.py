"""From texts to trees, and from trees to rows of the batch format. It needs neither torch nor transformers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from .padding import NodeRows
from .parser import Parser, TextError
from .tree import Tree, TreeKind
from .vocabulary import ClosedVocabulary, OpenVocabulary
from .words import normalize, shape_of


def is_tree(text: Any) -> bool:
    return hasattr(text, "word_positions")  # `isinstance` would fail, since a checkpoint has its own copy of Tree.


@dataclass(frozen=True)
class TextReader:
    """Turns texts into rows, for a tokenizer or a runtime. `QuasiTreeTokenizer` describes the settings."""

    parser: Parser
    vocabulary: ClosedVocabulary
    vocabulary_id: int
    tree: TreeKind | None
    noun_chunks: bool
    relations: Sequence[str]
    shapes: bool = False

    def encode(
        self,
        sides: Sequence[Sequence[Any]],
        *,
        limit: int,
        truncate: bool = False,
        allow_words: bool = False,
        offsets: bool = False,
        only_side: int | None = None,
    ) -> NodeRows:
        """`sides` is one list of texts, or two for pairs. A row may have `limit` nodes.

        With `truncate`, the longer text of a pair gives way first, unless `only_side` says which.
        """
        is_plain = self._reads_chains and len(sides) == 1 and not (offsets or self.shapes)
        if is_plain and all(isinstance(text, str) for text in sides[0]):
            return self._encode_chains(sides[0], limit, truncate)
        by_side = [self.trees(side, limit=limit, truncate=truncate, allow_words=allow_words) for side in sides]
        trees = list(chain.from_iterable(zip(*by_side, strict=True)))
        may_pass_limit = len(sides) * max(self._sizes(trees), default=0) > limit
        if may_pass_limit:
            rows = enumerate(zip(*by_side, strict=True))
            trees = [tree for index, row in rows for tree in self._fit(index, row, limit, truncate, only_side)]
        encoded = self._encode(trees, pairs=len(sides) == 2, offsets=offsets)
        if offsets:
            pieces = zip(sides[0], by_side[0], strict=True)
            encoded.texts = [text if isinstance(text, str) else " ".join(tree.words) for text, tree in pieces]
        return encoded

    def trees(
        self,
        texts: Sequence[Any],
        *,
        limit: int,
        truncate: bool = False,
        allow_words: bool = False,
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
            elif self._knows_only_chains and not _is_chain(text):
                raw[index] = text.simplify().words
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
                    segmenter=self.vocabulary.segmenter,
                )
            except TextError as error:
                raise TextError(list(raw)[error.index], error.problem) from None
            trees.update(zip(raw, parsed, strict=True))
        return [trees[index] for index in range(len(texts))]

    @property
    def _knows_only_chains(self) -> bool:
        """Whether the model comes from a base. It has seen only chains, so of any other tree it reads the words."""
        return self._reads_chains and isinstance(self.vocabulary, OpenVocabulary)

    @property
    def _reads_chains(self) -> bool:
        return self.parser.name == "chain" and self.tree == "dependency" and not (self.relations or self.noun_chunks)

    def _encode_chains(self, texts: Sequence[str], limit: int, truncate: bool) -> NodeRows:
        """The rows that `trees` and `_encode` would give. Making the trees would take as long as all the rest."""
        documents = self.parser.split(
            texts,
            max_words=limit,
            sentence_limit=limit,
            truncation=truncate,
            segmenter=self.vocabulary.segmenter,
        )
        words: list[str] = []
        roots = []
        bounds = [0]
        for sentences in documents:
            for sentence in sentences:
                words += sentence.words
                roots.append(len(words) - 1)
            bounds.append(len(words))
        edges = np.array(bounds, np.int64)
        starts = edges[:-1]
        lengths = edges[1:] - starts
        positions = np.arange(1, len(words) + 1, dtype=np.int64) - starts.repeat(lengths)
        parents = positions + 1
        parents.put(roots, 0)
        fields = self.vocabulary.look_up(words)
        fields["attention_mask"] = np.ones(len(words), np.int64)
        fields["word_positions"] = positions
        fields["parents"] = parents
        fields["vocabulary_id"] = fields["attention_mask"] * self.vocabulary_id
        return NodeRows(fields, lengths)

    def _words_in(self, nodes: int) -> int:
        """The most words that are sure to fit in so many nodes."""
        return (nodes + 1) // 2 if self.tree == "constituency" else nodes

    def _sizes(self, trees: Sequence[Tree]) -> list[int]:
        """Each text's number of nodes."""
        return [len(tree.parents if self.tree else tree._words) for tree in trees]

    def _fit(
        self, index: int, trees: Sequence[Tree], limit: int, truncate: bool, only_side: int | None
    ) -> Sequence[Tree]:
        """Keep row `index` to `limit` nodes."""
        sizes = self._sizes(trees)
        if sum(sizes) <= limit:
            return trees
        if len(trees) == 1:
            shares = [limit]
        elif only_side is None:
            first = min(sizes[0], max(limit // 2, limit - sizes[1]))
            shares = [first, limit - first]
        else:
            shares = sizes.copy()
            shares[only_side] -= sum(sizes) - limit
        if not truncate or min(shares) < 1:
            remedy = "raise max_length" if truncate else "pass truncation=True"
            problem = f"makes a row of {sum(sizes):,} nodes; the limit is {limit:,}"
            raise TextError(index, f"{problem}. Shorten it, or {remedy}.")
        return [
            tree if size <= share else tree.truncate(self._words_in(share))
            for tree, size, share in zip(trees, sizes, shares, strict=True)
        ]

    def _encode(self, trees: list[Tree], *, pairs: bool, offsets: bool) -> NodeRows:
        """The batch format's fields for `trees`, in which the two texts of a pair follow each other."""
        places = [tree.word_positions if self.tree else range(1, len(tree._words) + 1) for tree in trees]

        def by_node(by_word: Iterable[Any], inner: Any) -> list[Any]:
            """One list with a value for each node, from each text's values for its words. Inner nodes get `inner`."""
            texts = zip(by_word, places, strict=True)
            return [values[place - 1] if place else inner for values, nodes in texts for place in nodes]

        fields = self.vocabulary.look_up(by_node([tree._words for tree in trees], None))
        positions = _join(places)
        sizes = np.array(list(map(len, places)), np.int64)
        if pairs:
            matches = chain.from_iterable(map(_exact_matches, trees[::2], trees[1::2]))
            fields["exact_match"] = _join([by_node(matches, False)])
        if self.shapes:
            fields["shape_ids"] = _join([by_node([list(map(shape_of, tree._words)) for tree in trees], 0)])
        if self.noun_chunks:
            fields["phrase_ids"] = _join([by_node([tree.noun_chunks for tree in trees], False)])
        fields["attention_mask"] = np.ones(len(positions), np.int64)
        fields["word_positions"] = positions
        if self.tree:
            fields["parents"] = _join([tree.parents for tree in trees])
        if self.relations:
            fields["relation_ids"] = _join(map(self._relation_ids, trees))
        if offsets:
            spans = chain.from_iterable(map(self._character_spans, trees))
            fields["offset_mapping"] = _join(spans).reshape(-1, 2)
        if pairs:
            fields["token_type_ids"] = (np.arange(len(trees)) % 2).repeat(sizes)
            if self.tree:  # The second text's nodes are numbered after the first's.
                first_sizes = np.roll(sizes, 1).repeat(sizes)
                is_shifted = (fields["token_type_ids"] == 1) & (fields["parents"] > 0)
                fields["parents"] += np.where(is_shifted, first_sizes, 0)
            sizes = sizes[::2] + sizes[1::2]
        fields["vocabulary_id"] = fields["attention_mask"] * self.vocabulary_id
        return NodeRows(fields, sizes)

    def _relation_ids(self, tree: Tree) -> list[int]:
        if not any(tree.labels):
            raise ValueError(f"This model reads dependency relations, and {tree!r} has none. Use a real parser.")
        numbers: dict[str | None, int] = {relation: number for number, relation in enumerate(self.relations, 1)}
        return [numbers.get(relation, 0) for relation in tree.labels]

    def _character_spans(self, tree: Tree) -> list[tuple[int, int]]:
        """The characters that each node covers: those of its phrase or, for a model of no phrases, of its word."""
        if self.tree and not self._knows_only_chains:
            return tree.character_spans()
        if tree.offsets:
            return list(tree.offsets)
        return Tree.from_heads(tree.words, [0] * len(tree.words)).character_spans()


def _is_chain(tree: Tree) -> bool:
    nodes = enumerate(zip(tree.word_positions, tree.parents, strict=True), 1)
    return all(position == node and parent in (0, node + 1) for node, (position, parent) in nodes)


def _exact_matches(first: Tree, second: Tree) -> tuple[list[bool], list[bool]]:
    """For each word of a pair, whether the other text has it. Spellings are compared, as all unknown ids are equal."""
    first_words = [normalize(word, lower=True) for word in first._words]
    second_words = [normalize(word, lower=True) for word in second._words]
    shared = set(first_words).intersection(second_words)
    return [word in shared for word in first_words], [word in shared for word in second_words]


def _join(parts: Iterable[Iterable[int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(parts), np.int64)
