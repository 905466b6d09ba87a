"""Reading and writing files of trees, whatever their format."""

from __future__ import annotations

import gzip
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..text.tree import Tree
from .brackets import format_brackets, read_brackets
from .conllu_format import format_conllu, read_conllu
from .parent_pointers import read_parent_pointers
from .rows import Row
from .text_files import TextFile

_FIRST_LINES = {
    "brackets": re.compile(r"\s*\("),
    "pointers": re.compile(r"\s*[0-9]+(\s+[0-9]+)*\s*$"),
    "conllu": re.compile(r"[0-9]+([-.][0-9]+)?(\t[^\t]*){7}"),
}
_NESTED = re.compile(r"\s*\(([A-Z0-9]*\s*$|\d \S+\)\s*$|[^()]*\(.*\)\s*$)")


def read_trees(path: str | Path, *, labelled: bool | None = None) -> Iterator[Tree]:
    """Stream the trees of a file of brackets, CoNLL-U or parent pointers. The content tells which.

    Args:
        path: The file, gzipped or not. For parent pointers, the `.parents` or `.cparents` file.
        labelled: Whether a bracket's first item is its label. Needed only where every tree can be read both ways.

    Raises:
        ValueError: A tree is malformed. The message names the file and line.
    """
    return map(Row.tree, tree_rows(TextFile.open(path), labelled=labelled))


def tree_rows(file: TextFile, *, labelled: bool | None = None, resume: bool = False) -> Iterator[Row]:
    number, line = _first_content_line(file)
    match tree_format(file):
        case "brackets":
            yield from read_brackets(file.lines(), str(file.path), labelled, resume=resume)
        case "pointers":
            yield from read_parent_pointers(file.path)
        case "conllu":
            yield from read_conllu(file.lines(), str(file.path))
        case _ if problem := file.problem(line):
            raise ValueError(f"{file.path}, line {number}: {problem}")
        case _ if line:
            raise ValueError(
                f"{file.path}, line {number}: {line[:40]!r} starts no tree. "
                "Give bracketed trees, tab-separated CoNLL-U, or a .parents or .cparents file."
            )


def write_trees(trees: Iterable[Tree], path: str | Path) -> None:
    """Write constituency trees as brackets and dependency trees as CoNLL-U, gzipped if the name ends in `.gz`."""
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "wt", encoding="utf-8", newline="\n") as file:
        for tree in trees:
            file.write(format_brackets(tree) if tree.kind == "constituency" else format_conllu(tree))


def holds_trees(file: TextFile) -> bool:
    """Whether a file that may hold texts holds trees.

    The test is stricter than `tree_format`: "(Sigh) not again" and "42" are no trees.
    """
    found = tree_format(file)
    if found == "pointers":
        return "parents" in file.path.name
    _, line = _first_content_line(file)
    return found == "conllu" or bool(_NESTED.match(line))


def tree_format(file: TextFile) -> str | None:
    _, line = _first_content_line(file)
    return next((name for name, pattern in _FIRST_LINES.items() if pattern.match(line)), None)


def _first_content_line(file: TextFile) -> tuple[int, str]:
    """The number and text of the first line that is neither blank nor a comment, or `(0, "")` if there is none."""
    for number, line in enumerate(re.split("\r\n|\r|\n", file.head), 1):
        if line.strip() and not line.lstrip().startswith(("#", "*x*")):
            return number, line
    return 0, ""
