"""Reading and writing files of trees, whatever their format."""

from __future__ import annotations

import gzip
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..models.text_tree import Tree
from .brackets import format_brackets, read_brackets
from .conllu_format import format_conllu, read_conllu
from .entries import Entry
from .parent_pointers import read_parent_pointers
from .text_files import read_lines, refuse_pipe
from .workbooks import is_workbook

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
    return map(Entry.unwrap, read_entries(path, labelled=labelled))


def read_entries(path: str | Path, *, labelled: bool | None = None, resume: bool = False) -> Iterator[Entry]:
    number, line = first_content_line(path)
    match tree_format(line):
        case "brackets":
            yield from read_brackets(read_lines(path), str(path), labelled, resume=resume)
        case "pointers":
            yield from read_parent_pointers(Path(path))
        case "conllu":
            yield from read_conllu(read_lines(path), str(path))
        case _ if line:
            raise ValueError(
                f"{path}, line {number}: {line[:40]!r} starts no tree. "
                "Give bracketed trees, tab-separated CoNLL-U, or a .parents or .cparents file."
            )


def write_trees(trees: Iterable[Tree], path: str | Path) -> None:
    """Write constituency trees as brackets and dependency trees as CoNLL-U, gzipped if the name ends in `.gz`."""
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "wt", encoding="utf-8", newline="\n") as file:
        for tree in trees:
            file.write(format_brackets(tree) if tree.kind == "constituency" else format_conllu(tree))


def first_content_line(path: str | Path) -> tuple[int, str]:
    refuse_pipe(path)
    lines = read_lines(path, check=False)
    return next(
        ((n, line) for n, line in lines if line.strip() and not line.lstrip().startswith(("#", "*x*"))), (0, "")
    )


def holds_trees(path: str | Path) -> bool:
    """Stricter than `tree_format`, for files that may hold texts: "(Sigh) not again" and "42" are no trees."""
    line = "" if Path(path).is_file() and is_workbook(path) else first_content_line(path)[1]
    if tree_format(line) == "pointers":
        return "parents" in Path(path).name
    return tree_format(line) == "conllu" or bool(_NESTED.match(line))


def tree_format(first_line: str) -> str | None:
    return next((name for name, pattern in _FIRST_LINES.items() if pattern.match(first_line)), None)
