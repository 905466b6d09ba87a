"""Group the rows of a file that say the same, or find each row's best match in another file."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from ..data.arguments import ReadingArguments
from ..data.examples import Example, as_string
from ..data.reading import Reader, open_table
from ..formats.writing import RowWriter, check_output, form_of, printable, whole_file
from ..searching.repeats import find_repeats
from ..serving.arrow_tables import free_prefix
from ..serving.inputs import all_columns
from .options import add_reading_flags, use_utf8

_SHOWN = 5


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
    result = find_repeats(
        _texts(rows),
        _texts(others) if arguments.against else None,
        model=arguments.model,
        reranker=arguments.reranker,
        language=arguments.language,
        min_score=arguments.min_score,
    )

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
    lines = [*unread[:_SHOWN], *result.summary]
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def _texts(rows: list[Example]) -> list[str]:
    return ["" if row.problem else as_string(row.texts[0]) for row in rows]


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
