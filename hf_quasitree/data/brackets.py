"""Bracketed trees, as in the Penn Treebank and SST: n-ary, over several lines, with or without labels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

from ..models.tree import Tree
from ..models.tree_building import Nodes
from ..models.words import unescape

_TOKEN = re.compile(r"[()]|[^()\s]+", re.ASCII)  # ASCII, since U+00A0 occurs inside words.
_ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-", **dict.fromkeys(" \t\n\r\f\v", "\xa0")})


def read_brackets(lines: Iterable[tuple[int, str]], source: str, labelled: bool | None = None) -> Iterator[Tree]:
    """Trees from numbered lines. Unless told, the first hundred trees decide whether brackets open with a label."""
    groups = _group_tokens(lines, source)
    sample = list(islice(groups, 100))
    if labelled is None:
        labelled = _look_labelled([tokens for _, tokens in sample])
    for number, tokens in chain(sample, groups):
        try:
            yield _build(tokens, labelled)
        except ValueError as error:
            raise ValueError(f"{source}, line {number}: {error}") from None


def format_brackets(tree: Tree) -> str:
    """One line per sentence. A space inside a word becomes U+00A0."""
    words, depth = tree.words, 0
    labelled = any(tree.labels)
    opened: list[list[str]] = [[] for _ in words]
    closed = [0] * len(words)
    for (start, end), position, label in zip(tree.spans(), tree.word_positions, tree.labels, strict=True):
        if not position or label:
            opened[start].append(f"({label.translate(_ESCAPES)} " if label else "( " if labelled else "(")
            closed[end - 1] += 1
    parts = []
    for word, before, after in zip(words, opened, closed, strict=True):
        if not depth and not before:  # A sentence of one bare word.
            before, after = ["("], 1
        depth += len(before) - after
        parts.append("".join(reversed(before)) + word.translate(_ESCAPES) + ")" * after + (" " if depth else "\n"))
    return "".join(parts)


def _group_tokens(lines: Iterable[tuple[int, str]], source: str) -> Iterator[tuple[int, list[str]]]:
    """Each tree's first line number and tokens."""
    tokens: list[str] = []
    depth = first = 0
    for number, line in lines:
        if not depth and line.lstrip().startswith(("#", "*x*")):  # Comments, and the Penn Treebank's banner.
            continue
        for token in _TOKEN.findall(line):
            if not depth:
                if token != "(":
                    cause = "a ')' closes nothing" if token == ")" else f"{token[:40]!r} stands outside any bracket"
                    raise ValueError(f"{source}, line {number}: {cause}. Balance the brackets; write -RRB- for ')'.")
                first = number
            tokens.append(token)
            depth += (token == "(") - (token == ")")
            if not depth:
                yield first, tokens
                tokens = []
    if depth:
        raise ValueError(f"{source}, line {first}: this tree is never closed. Add {depth} ')', or write -LRB- for '('.")


def _look_labelled(trees: list[list[str]]) -> bool:
    """Whether brackets open with a label. `(big cat)` could be either, but `((big cat) sat)` and `(cat)` have none."""
    brackets = bare = 0
    for tokens in trees:
        for at, (token, following) in enumerate(pairwise(tokens)):
            if token == "(":
                brackets += 1
                lone_word = following != ")" and tokens[at + 2 : at + 3] == [")"]
                bare += lone_word or (following == "(" and (at > 0 or not _only_wraps(tokens)))
    return bare <= brackets // 20


def _only_wraps(tokens: list[str]) -> bool:
    """Whether the outer bracket holds a single tree, as in the Penn Treebank's `( (S ...) )`."""
    depth = 0
    for token in tokens[1:-2]:
        depth += (token == "(") - (token == ")")
        if not depth:
            return False
    return True


def _build(tokens: list[str], labelled: bool) -> Tree:
    words: list[str] = []
    nodes = Nodes([], [], [])
    labels: list[str | None] = []
    children: list[list[int]] = [[]]
    for previous, token in pairwise(["", *tokens]):
        if token == "(":
            labels.append(None)
            children.append([])
        elif token == ")":
            label, below = labels.pop(), children.pop()
            if not below:
                raise ValueError(f"the bracket ({label or ''}) holds no word. Remove it, or write -LRB- and -RRB-.")
            if len(below) == 1 and previous != ")":  # A tag and its word are one node.
                nodes.labels[-1] = label
                children[-1] += below
            else:
                children[-1].append(nodes.add(label=label, children=below))
        elif labelled and previous == "(":
            labels[-1] = token
        else:
            words.append(unescape(token))
            children[-1].append(nodes.add(len(words)))
    return Tree(words, nodes.parents, nodes.positions, kind="constituency", labels=nodes.labels)
