"""Group the rows of a file that say the same, or find each row's best match in another file."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..data.arguments import ReadingArguments
from ..data.examples import Example, as_string
from ..formats.rows import OutputRow
from ..formats.text_files import LINE_TOO_LONG
from ..formats.writing import check_name, form_of, printable, refuse_inputs, row_writer, whole_file
from ..searching.repeats import find_repeats
from ..serving.arrow_tables import free_prefix
from ..serving.kept_rows import Input, open_input
from .options import add_reading_flags, use_utf8

_SHOWN = 5


def main(argv: Sequence[str]) -> None:
    arguments = _parse(argv)
    use_utf8()
    reading = ReadingArguments.of(arguments)

    def open_one(path: Path) -> Input:
        return Input(open_input(path, reading, pairs=False), reading, pairs=False)

    outputs = _checked_outputs(arguments)
    layouts = {path: open_one(arguments.file).layout(_form(path)) for path in outputs}
    rows = list(open_one(arguments.file).examples())
    cut = next((row for row in rows if row.problem == LINE_TOO_LONG), None)
    if outputs and cut:  # Only the start of that row was read, so it cannot be written out.
        raise ValueError(f"{cut.place}: {cut.problem}")
    others = list(open_one(arguments.against).examples()) if arguments.against else []
    result = find_repeats(
        _texts(rows),
        _texts(others) if arguments.against else None,
        model=arguments.model,
        reranker=arguments.reranker,
        language=arguments.language,
        min_score=arguments.min_score,
    )

    with ExitStack() as files:  # If either output fails, neither appears.
        for path, layout in layouts.items():
            if path and path == arguments.unique:
                added = {}
                unique = (row for row, is_repeat in zip(rows, result.are_repeats, strict=True) if not is_repeat)
                written = [_output_row(row, {}) for row in unique]
            else:
                prefix = free_prefix(result.types, layout.header)
                added = {prefix + name: kind for name, kind in result.types.items()}
                found = (dict(zip(added, cells, strict=True)) for cells in result.cells)
                written = list(map(_output_row, rows, found))
            out = files.enter_context(whole_file(path)) if path else sys.stdout
            with closing(row_writer(out, _form(path), layout, added)) as writer:
                writer.write(written)
    unread = [
        f"{row.place}: {row.problem.removesuffix('.')}. It matches nothing." for row in rows + others if row.problem
    ]
    lines = [*unread[:_SHOWN], *result.summary]
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def _checked_outputs(arguments: argparse.Namespace) -> list[Path | None]:
    """The outputs to write. None stands for standard output, which gets the rows if it is a pipe and none is named."""
    named = [path for path in (arguments.output, arguments.unique) if path]
    refuse_inputs(named, filter(None, (arguments.file, arguments.against)))
    for path in named:
        check_name(path)
        if path.exists() and not arguments.overwrite:
            raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")
    if named or sys.stdout.isatty():
        return named
    return [None]


def _form(output: Path | None) -> str:
    form = form_of(output) if output else None
    return form or "jsonl"


def _texts(rows: list[Example]) -> list[str]:
    return ["" if row.problem else as_string(row.texts[0]) for row in rows]


def _output_row(example: Example, added: Mapping[str, Any]) -> OutputRow:
    assert example.original is not None
    return OutputRow(example.place, example.original, added)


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
