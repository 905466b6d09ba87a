"""Group the rows of a file that say the same, or find each row's best match in another file."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..data.arguments import ReadingArguments
from ..data.examples import Example, as_string
from ..data.reading import Reader, open_table
from ..formats.writing import RowWriter, check_output, form_of, printable, whole_file
from ..searching.index import Index
from ..serving.arrow_tables import free_prefix
from ..serving.inputs import all_columns
from .options import add_reading_flags, use_utf8

_SHOWN, _SAMPLED, _WIDTH = 5, 2000, 100


class Result(NamedTuple):
    """For each row: the columns to add, and whether it repeats an earlier row or one of the other file."""

    types: dict[str, str]
    cells: list[tuple[Any, ...]]
    are_repeats: list[bool]
    summary: list[str]
    nearest: list[tuple[float, str, str]]
    """Some texts, each with its nearest other one."""


def main(argv: Sequence[str]) -> None:
    arguments = _parse(argv)
    use_utf8()
    outputs = [path for path in (arguments.output, arguments.unique) if path]
    for path in outputs:
        check_output(path, filter(None, (arguments.file, arguments.against)))
        if path.exists() and not arguments.overwrite:
            raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")
    reading = ReadingArguments.of(arguments)
    open_one = partial(open_table, arguments=reading, pairs=False, labelled=False)
    columns, types = all_columns([arguments.file], open_one, typed="parquet" in map(form_of, outputs))
    rows, others = (
        list(Reader(open_one(path), reading, False, keep_empty=True)) if path else []
        for path in (arguments.file, arguments.against)
    )
    indexed = _texts(others if arguments.against else rows)
    index = Index(indexed, model=arguments.model, reranker=arguments.reranker, language=arguments.language)
    min_score, texts = index._min_score(arguments.min_score), _texts(rows)
    result = _matches(index, texts, min_score) if arguments.against else _groups(index, texts, min_score)

    prefix = free_prefix(result.types, columns)
    own_types = {name: types.get(name, "string") for name in columns.values()}
    own = [{name: (row.cells or {}).get(key) for key, name in columns.items()} for row in rows]
    added = [prefix + name for name in result.types]
    records = [cells | dict(zip(added, more, strict=True)) for cells, more in zip(own, result.cells, strict=True)]
    if arguments.output or not (arguments.unique or sys.stdout.isatty()):
        _write(arguments.output, own_types | dict(zip(added, result.types.values(), strict=True)), records)
    if arguments.unique:
        _write(
            arguments.unique, own_types, [row for row, drop in zip(own, result.are_repeats, strict=True) if not drop]
        )
    unread = [
        f"{row.place}: {row.problem.removesuffix('.')}. It matches nothing." for row in rows + others if row.problem
    ]
    lines = [*unread[:_SHOWN], *result.summary, *_around(result.nearest, min_score)]
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def _texts(rows: list[Example]) -> list[str]:
    return ["" if row.problem else as_string(row.texts[0]) for row in rows]


def _groups(index: Index, texts: list[str], min_score: float) -> Result:
    """A row's group is the number of that group's first row, from 1. A row with no duplicate has no score."""
    groups = [{int(row): score for row, score in group.items()} for group in index._scored_groups(min_score)]
    found = {row: (min(group) + 1, round(score, 4)) for group in groups for row, score in group.items()}
    cells = [found.get(row, (row + 1, None)) for row in range(len(texts))]
    summary = [f"{len(found) - len(groups):,} of {len(texts):,} rows repeat an earlier one, in {len(groups):,} groups."]
    for group in groups[:_SHOWN]:
        summary += ["", f"Group {min(group) + 1}, of {len(group):,} rows:"]
        summary += [f"  {group[row]:.2f}  {texts[row][:_WIDTH]}" for row in list(group)[:_SHOWN]]
    sample = list(dict.fromkeys(texts[:: len(texts) // _SAMPLED + 1]))
    hits = (
        (text, [hit for hit in own if hit["score"] < 1]) for text, own in zip(sample, index.search(sample), strict=True)
    )
    nearest = [(own[0]["score"], min(text, own[0]["text"]), max(text, own[0]["text"])) for text, own in hits if own]
    are_repeats = [group != row for row, (group, _) in enumerate(cells, 1)]
    return Result({"group": "int64", "score": "float64"}, cells, are_repeats, summary, nearest)


def _matches(index: Index, texts: list[str], min_score: float) -> Result:
    """A row's match is the number of a row of the other file, from 1. Its score is given even if it is too low."""
    index._check_language(texts)
    best: list[dict[str, Any]] = [own[0] if own else {"score": None} for own in index.search(texts, 1)]
    are_repeats = [(hit["score"] or 0) >= min_score for hit in best]
    cells = [
        (*((hit["id"] + 1, hit["text"]) if is_repeat else (None, None)), hit["score"] and round(hit["score"], 4))
        for hit, is_repeat in zip(best, are_repeats, strict=True)
    ]
    nearest = [(hit["score"], text, hit["text"]) for text, hit in zip(texts, best, strict=True) if hit["score"]]
    summary = [f"{sum(are_repeats):,} of {len(texts):,} rows have a match."]
    return Result({"match": "int64", "match_text": "string", "score": "float64"}, cells, are_repeats, summary, nearest)


def _around(nearest: list[tuple[float, str, str]], min_score: float) -> Iterator[str]:
    ranked = sorted(set(nearest), reverse=True)
    above, below = [pair for pair in ranked if pair[0] >= min_score], [pair for pair in ranked if pair[0] < min_score]
    titles = f"Just above --min_score {min_score:g}. Raise it if these differ:", "Just below. Lower it if these agree:"
    for title, pairs in zip(titles, (above[-_SHOWN:], below[:_SHOWN]), strict=True):
        yield from ("", title) if pairs else ()
        for score, first, second in pairs:
            yield from (f"  {score:.2f}  {first[:_WIDTH]}", f"        {second[:_WIDTH]}")


def _write(path: Path | None, types: dict[str, Any], records: list[dict[str, Any]]) -> None:
    with ExitStack() as stack:
        out = stack.enter_context(whole_file(path)) if path else sys.stdout
        writer = RowWriter(out, (path and form_of(path)) or "jsonl", types)
        writer.write(records)
        writer.close()


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hf-quasitree duplicates", description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE", help="A table, or one text a line.")
    parser.add_argument(
        "--against", type=Path, metavar="FILE", help="Find matches in this file, such as training rows."
    )
    parser.add_argument(
        "--output", type=Path, help="Every row, with its group or match. Default: a pipe, as JSON Lines."
    )
    parser.add_argument("--unique", type=Path, help="The rows that are left once the duplicates are removed.")
    parser.add_argument("--overwrite", action="store_true", help="Replace those two files if they exist.")
    parser.add_argument("--min_score", type=float, help="From which two texts are duplicates. Default: 0.8.")
    parser.add_argument("--model", default="base", help="A base for the texts' language. Default: the English one.")
    parser.add_argument("--reranker", help="From `hf-quasitree train reranker`. --min_score is then 0.5 by default.")
    parser.add_argument("--language", help="The texts' language. Default: detected.")
    add_reading_flags(parser)
    arguments = parser.parse_args(argv)
    if arguments.output and arguments.output == arguments.unique:
        parser.error("--output and --unique name one file")
    return arguments
