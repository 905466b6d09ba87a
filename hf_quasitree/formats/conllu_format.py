"""CoNLL-U. The `conllu` library reads the fields, and this module adds line numbers and makes trees."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from conllu.exceptions import ParseException
from conllu.parser import parse_comment_line, parse_id_value, parse_int_value

from ..text.tree import Tree
from .rows import Row, tree_row


class _Word(NamedTuple):
    form: str
    head: int
    relation: str | None


def read_conllu(lines: Iterable[tuple[int, str]], source: str) -> Iterator[Row]:
    """Trees over syntactic words: the lines of multiword tokens and of empty nodes are passed over."""
    metadata: dict[str, str] = {}
    for is_blank, block in groupby(lines, key=lambda numbered: not numbered[1].strip()):
        if is_blank:
            continue
        if row := _read_block(block, source, metadata):
            yield row
            metadata = {}


def _read_block(lines: Iterable[tuple[int, str]], source: str, metadata: dict[str, str]) -> Row | None:
    """The row of one sentence. A block of comments alone gives None, and leaves them in `metadata` for the next."""
    words: list[_Word] = []
    line_numbers: list[int] = []
    for number, line in lines:
        try:
            if line.startswith("#"):
                metadata.update((key, value or "") for key, value in parse_comment_line(line))
            elif word := _parse_word(line, expected_id=len(words) + 1):
                words.append(word)
                line_numbers.append(number)
        except ParseException as error:
            return Row(f"{source}, line {number}", {}, f"{error} Use whole numbers for ID and HEAD.")
        except ValueError as error:
            return Row(f"{source}, line {number}", {}, str(error))
    if not words:
        return None
    forms, heads, relations = zip(*words, strict=True)
    lines_with_bad_heads = (n for n, head in zip(line_numbers, heads, strict=True) if not 0 <= head <= len(heads))
    number = next(lines_with_bad_heads, line_numbers[0])
    return tree_row(f"{source}, line {number}", Tree.from_heads, forms, heads, relations, metadata=metadata)


def format_conllu(tree: Tree) -> str:
    lines = [f"# {key} = {value}" if value else f"# {key}" for key, value in tree.metadata.items()]
    for number, (word, head, relation) in enumerate(zip(tree.words, tree.heads, tree.relations, strict=True), 1):
        lines.append(f"{number}\t{word}\t_\t_\t_\t_\t{head}\t{relation or '_'}\t_\t_")
    return "\n".join(lines) + "\n\n"


def _parse_word(line: str, expected_id: int) -> _Word | None:
    """The line's word, or None for the line of a multiword token or an empty node."""
    fields = line.split("\t")
    if len(fields) < 8:
        raise ValueError(f"there are {len(fields)} columns, and CoNLL-U has 10. Separate them with tabs.")
    number = parse_id_value(fields[0].strip())
    if isinstance(number, tuple):
        return None
    if number != expected_id:
        raise ValueError(
            f"word {expected_id} is numbered {fields[0]!r}. Count from 1, with a blank line between sentences."
        )
    head = parse_int_value(fields[6].strip())
    relation = fields[7].strip()
    if head is None:
        raise ValueError(f"{fields[1]!r} has no head. Parse the file first, or give its sentences as plain text.")
    return _Word(fields[1], head, None if relation == "_" else relation)
