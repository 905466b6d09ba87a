"""For the commands that read a whole file before they answer, and write its rows out again with further columns."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..data.arguments import ReadingArguments
from ..data.examples import Example, as_string
from ..formats.rows import OutputRow
from ..formats.text_files import LINE_TOO_LONG
from ..formats.writing import check_name, form_of, refuse_inputs, row_writer, whole_file
from ..serving.arrow_tables import free_prefix
from ..serving.kept_rows import Input, open_input

Output = Path | None
"""None stands for standard output, which gets JSON Lines."""


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path], *, overwrite: bool) -> None:
    refuse_inputs(outputs, inputs)
    for path in outputs:
        check_name(path)
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")


class WholeTable:
    """The rows of a file of single texts. It raises at once if one of the `outputs` could not hold them."""

    def __init__(self, path: Path, reading: ReadingArguments, outputs: Sequence[Output] = ()) -> None:
        def opened() -> Input:
            return Input(open_input(path, reading, pairs=False), reading, pairs=False)

        self.layouts = {output: opened().layout(_form(output)) for output in outputs}
        self.rows = list(opened().examples())
        cut = next((row for row in self.rows if row.problem == LINE_TOO_LONG), None)
        if outputs and cut:  # Only the start of that row was read, so it cannot be written out.
            raise ValueError(f"{cut.place}: {cut.problem}")

    @property
    def texts(self) -> list[str]:
        """A row that could not be read has an empty one."""
        return ["" if row.problem else as_string(row.texts[0]) for row in self.rows]

    @property
    def problems(self) -> list[str]:
        """The place and the problem of each such row, with no full stop."""
        return [f"{row.place}: {row.problem.removesuffix('.')}" for row in self.rows if row.problem]

    def write(
        self, files: ExitStack, output: Output, types: Mapping[str, str], rows: Iterable[tuple[Example, Sequence[Any]]]
    ) -> None:
        """Writes each row with its cells for the further columns, whose names and Arrow `types` are given.

        The output appears only when `files` closes without an error.
        """
        layout = self.layouts[output]
        prefix = free_prefix(types, layout.header)
        added = {prefix + name: kind for name, kind in types.items()}
        written = []
        for row, cells in rows:
            assert row.original is not None
            written.append(OutputRow(row.place, row.original, dict(zip(added, cells, strict=True))))
        stream = files.enter_context(whole_file(output)) if output else sys.stdout
        with closing(row_writer(stream, _form(output), layout, added)) as writer:
            writer.write(written)


def _form(output: Output) -> str:
    form = form_of(output) if output else None
    return form or "jsonl"
