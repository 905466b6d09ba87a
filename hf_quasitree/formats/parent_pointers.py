"""The format of Tai et al.: `a.toks` with `a.parents` and `a.rels`, or with `a.cparents`, a sentence to a line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from ..text.tree import Tree
from ..text.words import unescape
from .rows import Row, tree_row
from .text_files import TextFile, find_file

_FIELD = re.compile(r"\S+", re.ASCII)


def read_parent_pointers(path: Path) -> Iterator[Row]:
    """The trees of a parents file. A line with 2n - 1 parents for n words is a binary constituency tree."""
    stem = Path(path.name.removesuffix(".gz")).stem
    tokens = find_file(path.parent, f"{stem}.toks", "sents.toks", "sents.txt")
    if tokens is None:
        raise ValueError(f"{path} holds parent pointers, but their words are missing. Put {stem}.toks beside it.")
    binary = "cparents" in path.name
    relations = None if binary else find_file(path.parent, f"{stem}.rels")
    files = [path, tokens, relations] if relations else [path, tokens]
    side_by_side = zip_longest(*(TextFile.open(file).lines() for file in files), fillvalue=(0, ""))
    for number, lines in enumerate(side_by_side, 1):
        columns = [_FIELD.findall(line) for _, line in lines]
        if any(columns):
            yield tree_row(f"{path}, line {number}", _build, columns, [file.name for file in files], binary)


def _build(columns: list[list[str]], names: list[str], binary: bool) -> Tree:
    pointers, words, *relations = columns
    if wrong := next((field for field in pointers if not re.fullmatch("[0-9]{1,9}", field)), None):
        raise ValueError(f"{wrong[:40]!r} is not a parent. Use node numbers from 1, and 0 for the root.")
    parents = list(map(int, pointers))
    words = list(map(unescape, words))
    is_constituency = len(parents) == 2 * len(words) - 1 and (binary or len(words) > 1)
    if is_constituency:
        inner_nodes = len(words) - 1
        positions = list(range(1, len(words) + 1)) + [0] * inner_nodes
        return Tree(words, parents, positions, kind="constituency")
    if binary or len(set(map(len, columns))) > 1:
        counts = ", ".join(f"{len(column)} in {name}" for column, name in zip(columns, names, strict=True))
        raise ValueError(f"the files do not match: this line's entries number {counts}. Keep them line for line.")
    return Tree.from_heads(words, parents, *relations)
