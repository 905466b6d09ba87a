"""Bracketed trees, as in the Penn Treebank and SST: n-ary, over several lines, with or without labels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

from ..text.tree import Tree
from ..text.tree_building import Nodes
from ..text.words import unescape
from .rows import Row, tree_row

_TOKEN = re.compile(r"[()]|[^()\s]+", re.ASCII)  # Only ASCII spaces separate tokens, since U+00A0 occurs inside words.
_DEPTH_CHANGES = {"(": 1, ")": -1}
_NO_LABEL = "_"
_ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-", **dict.fromkeys(" \t\n\r\f\v", "\xa0")})


def read_brackets(
    lines: Iterable[tuple[int, str]], source: str, labelled: bool | None = None, *, resume: bool = False
) -> Iterator[Row]:
    """Trees from numbered lines. If `labelled` is None, the first hundred decide whether brackets open with a label.

    With `resume`, an unindented "(" after a line that ends in ")" starts a new tree even if the last is still open.
    """
    groups = _group_tokens(lines, resume)
    sample = list(islice(groups, 100))
    if labelled is None:
        labelled = _groups_look_labelled(sample)
    for number, tokens in chain(sample, groups):
        yield tree_row(f"{source}, line {number}", _build, tokens, labelled)


def are_labelled(texts: Iterable[str]) -> bool:
    """Whether the brackets of these trees open with a label."""
    return _groups_look_labelled([group for text in texts for group in _group_tokens([(1, text)], resume=False)])


def _groups_look_labelled(groups: list[tuple[int, list[str]]]) -> bool:
    """Only the trees whose brackets are balanced count."""
    return _look_labelled([tokens for _, tokens in groups if _imbalance(tokens) is None])


def format_brackets(tree: Tree) -> str:
    """The tree in brackets, a line per sentence. A missing label becomes "_", and a space inside a word U+00A0."""
    words = tree.words
    opened: list[list[str]] = [[] for _ in words]
    closed = [0] * len(words)
    for (start, end), label in zip(tree.spans(), tree.labels, strict=True):
        opened[start].append(f"({(label or _NO_LABEL).translate(_ESCAPES)} ")
        closed[end - 1] += 1
    parts = []
    depth = 0
    for word, openings, closings in zip(words, opened, closed, strict=True):
        depth += len(openings) - closings
        separator = " " if depth else "\n"
        parts.append("".join(reversed(openings)) + word.translate(_ESCAPES) + ")" * closings + separator)
    return "".join(parts)


def _group_tokens(lines: Iterable[tuple[int, str]], resume: bool) -> Iterator[tuple[int, list[str]]]:
    """Each tree's first line number and tokens. The rest of a line that goes wrong stays with the tree before it."""
    tokens: list[str] = []
    depth = 0
    first_line = 0
    for number, line in lines:
        if not depth and line.lstrip().startswith(("#", "*x*")):  # These start comments and the Penn Treebank's banner.
            continue
        if resume and depth and line.startswith("(") and tokens[-1] == ")":
            yield first_line, tokens
            tokens = []
            depth = 0
        for token in _TOKEN.findall(line):
            if token == "(" and not depth and tokens[-1:] == [")"]:
                yield first_line, tokens
                tokens = []
            if not tokens:
                first_line = number
            tokens.append(token)
            depth += _DEPTH_CHANGES.get(token, 0)
        if depth <= 0 and tokens:
            yield first_line, tokens
            tokens = []
            depth = 0
    if tokens:
        yield first_line, tokens


def _imbalance(tokens: list[str]) -> str | None:
    """What is wrong with a tree's brackets, or None if they are balanced."""
    depth = 0
    for token in tokens:
        if not depth and token != "(":
            return "a ')' closes nothing" if token == ")" else f"{token[:40]!r} stands outside any bracket"
        depth += _DEPTH_CHANGES.get(token, 0)
    return f"this tree lacks {depth} ')'" if depth else None


def _look_labelled(trees: list[list[str]]) -> bool:
    """Whether brackets open with a label. `(big cat)` could be either, but `((big cat) sat)` and `(cat)` have none.

    Where most brackets open with what looks like a category (NP, 3), a root may lack one, and a lone `(NN )` is a typo.
    """
    brackets = categories = lone_words = bare_roots = bare_phrases = 0
    for tokens in trees:
        for at, (token, following) in enumerate(pairwise(tokens)):
            if token != "(":
                continue
            brackets += 1
            if following.isupper() or following.isdigit():
                categories += 1
            if following != ")" and tokens[at + 2 : at + 3] == [")"]:
                lone_words += 1
            if following == "(" and at > 0:
                bare_phrases += 1
            elif following == "(" and not _only_wraps(tokens):
                bare_roots += 1
    tolerated = brackets // 20
    has_categories = 2 * categories > brackets and 3 * lone_words <= brackets
    if has_categories:
        return bare_phrases <= tolerated
    return lone_words + bare_roots + bare_phrases <= tolerated


def _only_wraps(tokens: list[str]) -> bool:
    """Whether the outer bracket holds a single tree, as in the Penn Treebank's `( (S ...) )`."""
    depth = 0
    for token in tokens[1:-2]:
        depth += _DEPTH_CHANGES.get(token, 0)
        if not depth:
            return False
    return True


def _build(tokens: list[str], labelled: bool) -> Tree:
    if cause := _imbalance(tokens):
        raise ValueError(f"{cause}. Balance the brackets, and write -LRB- and -RRB- for those in the text.")
    words: list[str] = []
    nodes = Nodes([], [], [])
    labels: list[str | None] = []
    children: list[list[int]] = [[]]
    for previous, token in pairwise(["", *tokens]):
        if token == "(":
            labels.append(None)
            children.append([])
        elif token == ")":
            label = labels.pop()
            below = children.pop()
            if not below:
                raise ValueError(f"the bracket ({label or ''}) holds no word. Remove it, or write -LRB- and -RRB-.")
            if len(below) == 1 and previous != ")":  # A tag and its word are one node.
                nodes.labels[-1] = label
                children[-1] += below
            else:
                children[-1].append(nodes.add(label=label, children=below))
        elif labelled and previous == "(":
            labels[-1] = None if token == _NO_LABEL else token
        else:
            words.append(unescape(token))
            children[-1].append(nodes.add(len(words)))
    return Tree(words, nodes.parents, nodes.positions, kind="constituency", labels=nodes.labels)
