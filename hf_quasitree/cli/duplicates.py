"""Group the rows of a file that say the same, or find each row's best match in another file."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ..data.arguments import ReadingArguments
from ..formats.writing import printable
from ..searching.repeats import find_repeats
from .options import add_reading_flags, use_utf8
from .whole_tables import Output, WholeTable, check_outputs

_SHOWN = 5


def main(argv: Sequence[str]) -> None:
    arguments = _parse(argv)
    use_utf8()
    reading = ReadingArguments.of(arguments)
    outputs = _checked_outputs(arguments)
    table = WholeTable(arguments.file, reading, outputs)
    others = WholeTable(arguments.against, reading) if arguments.against else None
    result = find_repeats(
        table.texts,
        others.texts if others else None,
        model=arguments.model,
        reranker=arguments.reranker,
        language=arguments.language,
        min_score=arguments.min_score,
    )

    with ExitStack() as files:  # If either output fails, neither appears.
        for path in outputs:
            if path and path == arguments.unique:
                unique = (row for row, is_repeat in zip(table.rows, result.are_repeats, strict=True) if not is_repeat)
                table.write(files, path, {}, ((row, ()) for row in unique))
            else:
                table.write(files, path, result.types, zip(table.rows, result.cells, strict=True))
    problems = table.problems + (others.problems if others else [])
    lines = [*(f"{problem}. It matches nothing." for problem in problems[:_SHOWN]), *result.summary]
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def _checked_outputs(arguments: argparse.Namespace) -> Sequence[Output]:
    """Standard output gets the rows if it is a pipe and no output is named."""
    named = [path for path in (arguments.output, arguments.unique) if path]
    check_outputs(named, filter(None, (arguments.file, arguments.against)), overwrite=arguments.overwrite)
    if named or sys.stdout.isatty():
        return named
    return [None]


def _are_one_file(first: Path, second: Path) -> bool:
    """Whether two paths, which need not exist, name one file. Case is ignored, as on Windows and macOS."""
    return str(first.resolve()).casefold() == str(second.resolve()).casefold()


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hf-quasitree duplicates", description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE", help="A table, or one text a line.")
    parser.add_argument(
        "--against", type=Path, metavar="FILE", help="Find matches in this file, such as training rows."
    )
    parser.add_argument(
        "--output", type=Path, help="Every row, with its group or match. Default: a pipe, as JSON Lines."
    )
    parser.add_argument(
        "--unique", type=Path, help="The rows without their copies or, with --min_score, without all duplicates."
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace those two files if they exist.")
    parser.add_argument(
        "--min_score",
        type=float,
        help="From which two texts are duplicates. Default: 0.8, with --unique removing only copies.",
    )
    parser.add_argument("--model", default="base", help="A base of your own. Default: the packaged one.")
    parser.add_argument(
        "--reranker", help="From `hf-quasitree train reranker`. Two texts are then duplicates from 0.5."
    )
    parser.add_argument("--language", help="The texts' language. Default: detected.")
    add_reading_flags(parser)
    arguments = parser.parse_args(argv)
    if arguments.output and arguments.unique and _are_one_file(arguments.output, arguments.unique):
        parser.error("--output and --unique name one file")
    return arguments
