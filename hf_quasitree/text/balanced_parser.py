"""Trees with no syntax in them: the control that shows what a real parser buys."""

from __future__ import annotations

from .parser import Parser
from .tree import Tree, TreeKind
from .tree_building import split_at_gaps
from .words import Sentence


class BalancedParser(Parser):
    """Halves every span. It needs no model, and suits any language."""

    name = "balanced"
    gives_noun_chunks = False

    def _parse(self, sentences: list[Sentence], kind: TreeKind | None, noun_chunks: bool) -> list[Tree]:
        trees = []
        for words, offsets in sentences:
            if kind == "dependency":
                heads, _ = _halve(len(words))
                trees.append(Tree.from_heads(words, heads, offsets=offsets))
            else:
                _, gap_depths = _halve(len(words) - 1)
                nodes = split_at_gaps(gap_depths)
                trees.append(Tree._unchecked(words, nodes, "constituency", offsets=offsets))
        return trees


def _halve(size: int) -> tuple[list[int], list[int]]:
    """Each item's 1-based head and its depth, where the middle item of a span heads both halves."""
    heads = [0] * size
    depths = [0] * size
    spans = [(0, size, 0, 0)]
    for start, end, head, depth in spans:
        if start < end:
            middle = (start + end) // 2
            heads[middle] = head
            depths[middle] = depth
            spans += [(start, middle, middle + 1, depth + 1), (middle + 1, end, middle + 1, depth + 1)]
    return heads, depths
