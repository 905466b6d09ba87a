"""The algorithms behind `Tree`, on bare lists. All are iterative, and linear up to a logarithm."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple


class Nodes(NamedTuple):
    """One entry per node. Parents and word positions are 1-based, and 0 is "none"."""

    parents: list[int]
    positions: list[int]
    labels: list[str | None]

    def add(self, position: int = 0, label: str | None = None, children: Iterable[int] = ()) -> int:
        """Append a node, make it the parent of `children`, and return its number."""
        self.parents.append(0)
        self.positions.append(position)
        self.labels.append(label)
        for child in children:
            self.parents[child - 1] = len(self.parents)
        return len(self.parents)

    def append_shifted(
        self, parents: Iterable[int], positions: Iterable[int], labels: Iterable[str | None], *, words_before: int
    ) -> None:
        """Append the nodes of a following sentence."""
        nodes_before = len(self.parents)
        self.parents.extend([parent and parent + nodes_before for parent in parents])
        self.positions.extend([position and position + words_before for position in positions])
        self.labels.extend(labels)

    def children(self) -> list[list[int]]:
        """Entry 0 lists the roots, and entry n the children of node n."""
        children: list[list[int]] = [[] for _ in range(len(self.parents) + 1)]
        for node, parent in enumerate(self.parents, 1):
            children[parent].append(node)
        return children


def postorder(nodes: Nodes) -> Nodes:
    """Renumber the nodes children first, with siblings in reading order."""
    children = nodes.children()
    top_down = [0]
    for node in top_down:
        top_down.extend(children[node])
    if len(top_down) < len(children):
        node = min(set(range(len(children))) - set(top_down))
        raise ValueError(f"Node {node} never reaches a root: its heads form a cycle. Give each sentence a head of 0.")
    place = [0, *nodes.positions]
    for node in reversed(top_down):
        below = children[node]
        if below:
            below.sort(key=place.__getitem__)
            place[node] = place[node] or place[below[0]]
    order = []
    stack = children[0]
    while stack:
        order.append(stack.pop())
        stack.extend(children[order[-1]])
    order.reverse()
    number = [0] * len(children)
    for new, old in enumerate(order, 1):
        number[old] = new
    return Nodes(
        [number[nodes.parents[old - 1]] for old in order],
        [nodes.positions[old - 1] for old in order],
        [nodes.labels[old - 1] for old in order],
    )


def nodes_from_nested(root: Any, unfold: Callable[[Any], tuple[Any, Sequence[Any] | None]]) -> tuple[list[str], Nodes]:
    """Flatten another library's tree. `unfold` gives a node's label and children, or a leaf's word and None."""
    words: list[str] = []
    nodes = Nodes([], [], [])
    stack = [(root, 0)]
    while stack:
        item, parent = stack.pop()
        text, children = unfold(item)
        if children is None:
            words.append(text)
            nodes.add(len(words))
        elif len(children) == 1 and unfold(children[0])[1] is None:  # A tag and its word are one node.
            words.append(unfold(children[0])[0])
            nodes.add(len(words), text or None)
        else:
            node = nodes.add(label=text or None)
            stack.extend((child, node) for child in reversed(children))
        nodes.parents[-1] = parent
    return words, nodes


def prune_nodes(nodes: Nodes, keep: Sequence[bool]) -> Nodes:
    """Drop the words not kept, and inner nodes left with fewer than two children. `nodes` are children first."""
    new_position = [0]
    for is_kept in keep:
        new_position.append(new_position[-1] + 1 if is_kept else new_position[-1])
    pruned = Nodes([], [], [])
    survivors: list[list[int]] = [[] for _ in range(len(nodes.parents) + 1)]
    for node, (parent, position, label) in enumerate(zip(*nodes, strict=True), 1):
        below = survivors[node]
        stays = keep[position - 1] if position else len(below) > 1
        if stays:
            below = [pruned.add(new_position[position], label, below)]
        elif below and not position and label:
            pruned.labels[below[0] - 1] = label
        if survivors[parent]:
            survivors[parent] += below
        else:
            survivors[parent] = below
    return pruned


def binarize_nodes(nodes: Nodes) -> Nodes:
    """Branch wide nodes to the right: (a b c) becomes (a (b c)). The new nodes have no label."""
    binary = Nodes(*map(list, nodes))  # type: ignore[arg-type]
    for parent, children in enumerate(nodes.children()):
        if parent and len(children) > 2:
            rest = children[-1]
            for child in reversed(children[1:-1]):
                rest = binary.add(children=(child, rest))
            binary.parents[rest - 1] = parent
    return binary


def split_at_gaps(ranks: Sequence[Any]) -> Nodes:
    """The binary tree that splits every span at its lowest-ranked gap. `ranks[i]` lies after word i (0-based)."""
    size = 2 * len(ranks) + 1
    parents = [0] * size
    positions = [0] * size
    waiting: list[tuple[Any, int]] = []  # Each entry is a gap's rank, and the finished subtree on its left.
    node = 0  # The nodes come out in post-order.
    for word, rank in enumerate([*ranks, None], 1):
        positions[node] = word
        node += 1
        while waiting and (rank is None or waiting[-1][0] > rank):
            _, left = waiting.pop()
            parents[left - 1] = node + 1
            parents[node - 1] = node + 1
            node += 1
        waiting.append((rank, node))
    return Nodes(parents, positions, [None] * size)


def heads_from_splits(nodes: Nodes, head_is_left: Sequence[bool]) -> list[int]:
    """Dependencies from `split_at_gaps`' tree, given for each gap which side has its span's head."""
    heads = [0] * len(head_is_left)
    open_spans: list[tuple[int, int]] = []  # Each entry is a span's head and its last word.
    for position in nodes.positions:
        if position:
            open_spans.append((position, position))
        else:
            right, last = open_spans.pop()
            left, gap = open_spans.pop()
            head, dependent = (left, right) if head_is_left[gap - 1] else (right, left)
            heads[dependent - 1] = head
            open_spans.append((head, last))
    return heads


def binarize_heads(heads: Sequence[int]) -> Nodes:
    """Turn dependencies into binary constituents: a head takes its right dependents, then its left, nearest first.

    A gap between two words is ranked by the depth of their lowest common ancestor. That needs no projectivity, so
    crossing arcs still give a tree with the words in order.
    """
    ancestors = _Ancestors(heads)
    nodes = Nodes([], [], [])
    ranks: list[tuple[int, bool, int]] = []
    for word in range(1, len(heads) + 1):
        head = ancestors.lowest_common(word, word + 1) if word < len(heads) else 0
        if head:
            is_right_of_head = word >= head
            ranks.append((ancestors.depth[head], is_right_of_head, -word if is_right_of_head else word))
        else:  # The sentence ends.
            nodes.append_shifted(*split_at_gaps(ranks), words_before=word - len(ranks) - 1)
            ranks = []
    return nodes


class _Ancestors:
    """Lowest common ancestors in logarithmic time, by skew-binary jump pointers. Word 0 stands above the roots."""

    def __init__(self, heads: Sequence[int]) -> None:
        self.head = [0, *heads]
        self.depth = depth = [0] * len(self.head)
        self.jump = jump = [0] * len(self.head)
        children = Nodes(list(heads), [], []).children()
        top_down = children[0]
        for word in top_down:
            head = self.head[word]
            depth[word] = depth[head] + 1
            evenly_spaced = depth[head] - depth[jump[head]] == depth[jump[head]] - depth[jump[jump[head]]]
            jump[word] = jump[jump[head]] if evenly_spaced else head
            top_down.extend(children[word])

    def lowest_common(self, a: int, b: int) -> int:
        head = self.head
        depth = self.depth
        jump = self.jump
        if depth[a] < depth[b]:
            a, b = b, a
        while depth[a] > depth[b]:
            a = jump[a] if depth[jump[a]] >= depth[b] else head[a]
        while a != b:
            step = head if jump[a] == jump[b] else jump
            a = step[a]
            b = step[b]
        return a
