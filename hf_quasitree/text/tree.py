"""The `Tree` value. Nothing here recurses, so a tree may be as deep as it is long."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from operator import index
from typing import Any, Literal

from .tree_building import Nodes, binarize_heads, binarize_nodes, nodes_from_nested, postorder, prune_nodes

TreeKind = Literal["constituency", "dependency"]
Span = tuple[int, int]
_TRACE = re.compile(r"\*(T|ICH|CL|pro|con|exp|arb)\*(-\d+)?|\*-\d+")


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Tree:
    """The syntax of one text: immutable, validated, and with one root for each sentence.

    Nodes may be given in any order. They are stored children first and left to right, so equal trees compare equal.

    Args:
        words: The text's words, in reading order.
        parents: For each node, the 1-based number of its parent, or 0 for a root.
        word_positions: For each node, the 1-based place of its word, or 0 for an inner node.
        kind: In a constituency tree the words are the leaves. In a dependency tree every node is a word.
        labels: For each node, its category, class or dependency relation, or None.
        noun_chunks: For each word, whether it lies in a noun chunk.
        offsets: For each word, its start and end in the text's characters.
        metadata: Comments that came with the tree, such as CoNLL-U's `sent_id`.
    """

    _words: tuple[str, ...]
    parents: tuple[int, ...]
    word_positions: tuple[int, ...]
    kind: TreeKind
    labels: tuple[str | None, ...]
    noun_chunks: tuple[bool, ...] | None
    offsets: tuple[Span, ...] | None
    _metadata: tuple[tuple[str, str], ...]

    def __init__(
        self,
        words: Iterable[str],
        parents: Sequence[int],
        word_positions: Sequence[int],
        *,
        kind: TreeKind,
        labels: Sequence[str | None] | None = None,
        noun_chunks: Iterable[bool] | None = None,
        offsets: Iterable[Sequence[int]] | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        words = tuple(words)
        nodes = Nodes(
            list(map(index, parents)),
            list(map(index, word_positions)),
            [None] * len(parents) if labels is None else list(labels),
        )
        chunks = None if noun_chunks is None else tuple(map(bool, noun_chunks))
        spans = None if offsets is None else tuple((start, end) for start, end in offsets)
        _check(words, nodes, kind, noun_chunks=chunks, offsets=spans)
        nodes = postorder(nodes)
        if kind == "constituency" and list(filter(None, nodes.positions)) != list(range(1, len(words) + 1)):
            raise ValueError("The brackets cross: every constituent must cover an unbroken run of words.")
        self._fill(words, nodes, kind, chunks, spans, tuple((metadata or {}).items()))

    def _fill(self, words: tuple[str, ...], nodes: Nodes, kind: TreeKind, *rest: Any) -> None:
        values = (words, tuple(nodes.parents), tuple(nodes.positions), kind, tuple(nodes.labels), *rest)
        for set_field, value in zip(_SETTERS, values, strict=True):
            set_field(self, value)

    @classmethod
    def _unchecked(
        cls,
        words: Sequence[str],
        nodes: Nodes,
        kind: TreeKind,
        *,
        noun_chunks: Sequence[bool] | None = None,
        offsets: Sequence[Span] | None = None,
    ) -> Tree:
        """A tree of nodes that are valid and in order by construction. Checking them would cost more than parsing."""
        tree = object.__new__(cls)
        tree._fill(tuple(words), nodes, kind, noun_chunks and tuple(noun_chunks), offsets and tuple(offsets), ())
        return tree

    @classmethod
    def from_heads(
        cls, words: Iterable[str], heads: Sequence[int], relations: Sequence[str | None] | None = None, **extras: Any
    ) -> Tree:
        """A dependency tree from each word's 1-based head (0 for a root). `extras` go to the constructor."""
        return cls(words, heads, range(1, len(heads) + 1), kind="dependency", labels=relations, **extras)

    @classmethod
    def from_spacy(cls, doc: Any) -> Tree:
        """The dependency tree of a parsed spaCy `Doc` or sentence, without its white-space tokens."""
        tokens = list(doc)
        if not all(token.dep_ for token in tokens):
            raise ValueError("This spaCy Doc has no dependency parse. Use a pipeline with a parser component.")
        first = tokens[0].i if tokens else 0
        heads = [0 if token.head.i == token.i else token.head.i - first + 1 for token in tokens]
        relations = [token.dep_ for token in tokens]
        offsets = [(token.idx, token.idx + len(token)) for token in tokens]
        tree = cls.from_heads([token.text for token in tokens], heads, relations, offsets=offsets)
        return tree._keep_words([not token.is_space for token in tokens])

    @classmethod
    def from_stanza(cls, document: Any, kind: TreeKind = "dependency") -> Tree:
        """The tree of a parsed Stanza `Document` or `Sentence`."""
        trees = []
        for sentence in getattr(document, "sentences", [document]):
            words = [word.text for word in sentence.words]
            # The words of a contraction such as German "zum" share their token's characters.
            spans = [(word.parent.start_char, word.parent.end_char) for word in sentence.words]
            offsets = None if any(start is None for start, _ in spans) else spans
            heads = [word.head for word in sentence.words]
            if kind == "constituency" and sentence.constituency is not None:
                _, nodes = nodes_from_nested(sentence.constituency, lambda n: (n.label, n.children or None))
                trees.append(
                    cls(words, nodes.parents, nodes.positions, kind=kind, labels=nodes.labels, offsets=offsets)
                )
            elif kind == "dependency" and None not in heads:
                trees.append(cls.from_heads(words, heads, [word.deprel for word in sentence.words], offsets=offsets))
            else:
                raise ValueError(f"This Stanza document has no {kind} parse. Add that processor to the pipeline.")
        return cls.join(trees)

    @classmethod
    def from_nltk(cls, tree: Any) -> Tree:
        """The constituency tree of an `nltk.Tree` whose leaves are words."""
        words, nodes = nodes_from_nested(tree, lambda n: (n, None) if isinstance(n, str) else (str(n.label()), n))
        return cls(words, nodes.parents, nodes.positions, kind="constituency", labels=nodes.labels)

    @classmethod
    def join(cls, trees: Sequence[Tree]) -> Tree:
        """One text from the trees of its sentences."""
        if len(trees) == 1:
            return trees[0]
        if len({tree.kind for tree in trees}) != 1:
            raise ValueError("Tree.join takes one or more trees, all of the same kind.")
        words: list[str] = []
        nodes = Nodes([], [], [])
        for tree in trees:
            nodes.append_shifted(tree.parents, tree.word_positions, tree.labels, words_before=len(words))
            words += tree._words
        chunks = _concatenate([tree.noun_chunks for tree in trees])
        offsets = _concatenate([tree.offsets for tree in trees])
        return cls._unchecked(words, nodes, trees[0].kind, noun_chunks=chunks, offsets=offsets)

    @property
    def words(self) -> list[str]:
        return list(self._words)

    @property
    def metadata(self) -> dict[str, str]:
        return dict(self._metadata)

    @property
    def heads(self) -> list[int]:
        """For each word of a dependency tree, the 1-based place of its head, or 0."""
        places = (0, *self.word_positions)
        return self._by_word([places[parent] for parent in self.parents])

    @property
    def relations(self) -> list[str | None]:
        """For each word of a dependency tree, its relation to its head."""
        return self._by_word(self.labels)

    def spans(self) -> list[Span]:
        """For each node, the slice of `words` from the first to the last word below it."""
        starts = [position - 1 if position else len(self._words) for position in self.word_positions]
        ends = list(self.word_positions)
        for node, parent in enumerate(self.parents):
            if parent:
                starts[parent - 1] = min(starts[parent - 1], starts[node])
                ends[parent - 1] = max(ends[parent - 1], ends[node])
        return list(zip(starts, ends, strict=True))

    def character_spans(self) -> list[Span]:
        """For each node, its slice of the parsed text, or of the words joined by spaces if there was no text."""
        offsets = list(self.offsets or ())
        if not offsets:
            for word in self._words:
                start = offsets[-1][1] + 1 if offsets else 0
                offsets.append((start, start + len(word)))
        return [(offsets[start][0], offsets[end - 1][1]) for start, end in self.spans()]

    def simplify(self) -> Tree:
        """Strip a constituency tree of ROOT, function tags, traces and unary chains, which keep their top label."""
        if self.kind == "dependency":
            return self
        labels = [label and _category(label) for label in self.labels]
        leaves = zip(self.word_positions, labels, strict=True)
        traces = {place for place, label in leaves if place and label and _is_trace(label, self._words[place - 1])}
        return self._keep_words([place not in traces for place in range(1, len(self._words) + 1)], labels)

    def binarize(self) -> Tree:
        """A binary constituency tree over the same words, from a tree of either kind."""
        if self.kind == "dependency":
            return self._with(binarize_heads(self.heads), kind="constituency")
        if self._is_binary and all(map(_is_plain, set(self.labels))):
            return self
        tree = self.simplify()
        return tree if tree._is_binary else tree._with(binarize_nodes(tree._nodes))

    def truncate(self, max_words: int) -> Tree:
        """A valid tree over the first `max_words` words. A word that loses its head takes the next one up."""
        if max_words >= len(self._words):
            return self
        return self._keep_words([place < max_words for place in range(len(self._words))])

    def replace(self, **changes: Any) -> Tree:
        """A copy with some of the constructor's arguments changed."""
        return Tree(**{**self.to_dict(), **changes})

    def to_dict(self) -> dict[str, Any]:
        """The constructor's arguments, fit for JSON."""
        return {name.lstrip("_"): getattr(self, name.lstrip("_")) for name in _FIELDS}

    def __repr__(self) -> str:
        return f"<Tree, {self.kind}, {len(self.parents)} nodes: {' '.join(self._words)[:80]!r}>"

    @property
    def _is_binary(self) -> bool:
        """Whether each inner node has exactly two children."""
        edges = sorted(filter(None, self.parents))
        return edges[::2] == edges[1::2] and len(edges) == 2 * self.word_positions.count(0)

    @property
    def _nodes(self) -> Nodes:
        return Nodes(list(self.parents), list(self.word_positions), list(self.labels))

    def _with(self, nodes: Nodes, **changes: Any) -> Tree:
        return self.replace(parents=nodes.parents, word_positions=nodes.positions, labels=nodes.labels, **changes)

    def _by_word(self, values: Sequence[Any]) -> list[Any]:
        if self.kind != "dependency":
            raise ValueError("Only a dependency tree has heads and relations; this is a constituency tree.")
        return [value for _, value in sorted(zip(self.word_positions, values, strict=True))]

    def _keep_words(self, keep: Sequence[bool], labels: list[str | None] | None = None) -> Tree:
        nodes = self._nodes
        pruned = prune_nodes(nodes._replace(labels=labels or nodes.labels), keep)
        if pruned == nodes:
            return self
        per_word = {"words": self._words, "noun_chunks": self.noun_chunks, "offsets": self.offsets}
        kept = {
            name: values and [value for value, stays in zip(values, keep, strict=True) if stays]
            for name, values in per_word.items()
        }
        return self._with(pruned, **kept)


_FIELDS = tuple(field.name for field in fields(Tree))
_SETTERS = tuple(getattr(Tree, name).__set__ for name in _FIELDS)  # These are the quickest way past `frozen`.


def _concatenate(parts: Sequence[Any]) -> list[Any] | None:
    """The parts' values in one list, or None if any part is missing."""
    return [value for part in parts for value in part] if all(parts) else None


def _category(label: str) -> str | None:
    """A label without function tags: NP for NP-SBJ-1 or NP=2, and None for ROOT. A class such as "so-so" is whole."""
    if label in ("ROOT", "TOP"):
        return None
    category = label.replace("=", "-").partition("-")[0]
    return category if category.isupper() else label


def _is_plain(label: str | None) -> bool:
    """Whether `simplify` leaves a node with this label alone, whatever its word, as with the class "3"."""
    return not label or label.isdigit()


def _is_trace(category: str, word: str) -> bool:
    """Whether a leaf stands for something that nobody said.

    The Penn Treebank tags such a leaf -NONE-. CorpusSearch leaves it under its phrase, and adds an ID.
    """
    if category in ("-NONE-", "ID", "CODE"):
        return True
    if word in ("0", "*"):
        return category in ("C", "NP", "WNP", "WADVP", "WADJP", "WPP", "WQP")
    return category.isupper() and bool(_TRACE.fullmatch(word))


def _check(words: tuple[str, ...], nodes: Nodes, kind: str, **per_word: Sequence[Any] | None) -> None:
    size = len(nodes.parents)
    if kind not in ("constituency", "dependency"):
        raise ValueError(f"kind is {kind!r}; it must be 'constituency' or 'dependency'.")
    if not words or not all(isinstance(word, str) and word for word in words):
        raise ValueError("A tree needs at least one word, and every word must be a non-empty string.")
    if not size == len(nodes.positions) == len(nodes.labels):
        raise ValueError(
            f"There are {size} parents, {len(nodes.positions)} word positions and {len(nodes.labels)} labels; "
            "give one of each for every node."
        )
    for name, values in per_word.items():
        if values is not None and len(values) != len(words):
            raise ValueError(f"There are {len(words)} words but {len(values)} {name}; give one for every word.")
    if sorted(filter(None, nodes.positions)) != list(range(1, len(words) + 1)):
        raise ValueError(f"Each of the {len(words)} words must belong to exactly one of the {size} nodes.")
    if min(nodes.parents) < 0 or max(nodes.parents) > size:
        node, parent = next((n, p) for n, p in enumerate(nodes.parents, 1) if not 0 <= p <= size)
        raise ValueError(f"Node {node} has head {parent}, which is out of range: use 1 to {size}, or 0 for a root.")
    inner = {node for node, position in enumerate(nodes.positions, 1) if not position}
    if kind == "dependency" and inner:
        raise ValueError(f"Node {min(inner)} has no word, but every node of a dependency tree is a word.")
    if kind == "dependency":
        return
    with_children = set(nodes.parents) - {0}
    wrong = inner ^ with_children
    if wrong:
        raise ValueError(f"Node {min(wrong)} must have either a word or children: words are the leaves of this tree.")
