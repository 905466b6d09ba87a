"""Writing rows with their cells as they came, in a file that appears whole or not at all.

A cell that the output's form cannot hold is an error, which names a form that can.
"""

from __future__ import annotations

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

from .rows import OutputRow, without_nan
from .text_files import COMPRESSIONS

if TYPE_CHECKING:
    import pyarrow as pa

FORMS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "tsv", ".parquet": "parquet"}
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?")


class Layout(NamedTuple):
    """The columns that an output takes over from its inputs."""

    header: Mapping[str, str]
    """The columns' names, as in `Table.header`."""
    schema: pa.Schema | None = None
    """The columns' Arrow schema, if the output is Parquet."""
    unshared: Sequence[str] = ()
    """The columns that some of the inputs lack. The rows of those inputs get a null there."""


class RowWriter(Protocol):
    def write(self, rows: Sequence[OutputRow]) -> None: ...

    def close(self) -> None:
        """The output is whole only after this call."""


def row_writer(out: Any, form: str, layout: Layout, added: Mapping[str, Any]) -> RowWriter:
    """A writer of this form. `added` has the columns after the layout's, with Arrow types that only Parquet needs."""
    if form == "parquet":
        from .parquet import ParquetRows

        return ParquetRows(out, layout.schema, added)
    if form == "jsonl":
        return _JsonRows(out, layout.unshared)
    return _DelimitedRows(out, "\t" if form == "tsv" else ",", layout.header, list(added))


def split_compression(path: Path) -> tuple[Path, str]:
    """The path without an ending such as .gz, and that ending if it has one."""
    if path.suffix.lower() in COMPRESSIONS:
        return path.with_suffix(""), path.suffix
    return path, ""


def form_of(path: Path) -> str | None:
    """The form that a file's name asks for, or None if no such form can be written."""
    plain, compression = split_compression(path)
    form = FORMS.get(plain.suffix.lower())
    return None if form == "parquet" and compression else form


def check_name(output: Path) -> None:
    """Refuses a name that the user chose if it asks for no form that can be written.

    Whoever chooses a plain .json expects one document, and not JSON Lines.
    """
    if not form_of(output) or output.suffix.lower() == ".json":
        raise ValueError(f"{output} must end in .parquet, or in .jsonl, .csv or .tsv with any .gz or .zst after that.")


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuses an output that is one of the inputs, however the paths are spelled or linked."""
    read = {_identity(path) for path in inputs}
    for output in outputs:
        if output.exists() and _identity(output) in read:
            raise ValueError(f"{output} is an input, and would be lost. Choose another name.")


@contextmanager
def whole_file(path: Path, before_renaming: Callable[[Path], None] | None = None) -> Iterator[Any]:
    """A stream of text or, for Parquet, of bytes. The file takes its name only once it is complete.

    `before_renaming` is given the complete draft. Bytes that were not in the input's encoding are written as they were.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(draft.open("wb"))
            if compress := COMPRESSIONS.get(path.suffix.lower()):
                stream = stack.enter_context(compress(stream))
            if form_of(path) != "parquet":
                stream = stack.enter_context(io.TextIOWrapper(stream, "utf-8", errors="surrogateescape", newline=""))
            yield stream
        if before_renaming:
            before_renaming(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def printable(text: str) -> str:
    """The text with spaces for its control characters, which a terminal would obey and XML would refuse."""
    return "".join(character if character.isprintable() or character == "\u200d" else " " for character in text)


def spreadsheet_cell(cell: Any) -> Any:
    """The cell, after an apostrophe if a spreadsheet would otherwise run it as a formula. A number is no formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _NUMBER.fullmatch(cell.strip()) else cell


class _JsonRows:
    """Writes JSON Lines. A row that came from JSON Lines keeps its line, letter for letter, except on a terminal."""

    def __init__(self, out: IO[str], unshared: Sequence[str]) -> None:
        self._out = out
        self._unshared = unshared
        self._keeps_lines = not out.isatty()

    def write(self, rows: Sequence[OutputRow]) -> None:
        self._out.write("".join(f"{self._line(row)}\n" for row in rows))

    def close(self) -> None:
        pass

    def _line(self, row: OutputRow) -> str:
        original = row.original
        added = row.added
        if self._unshared:
            added = {key: None for key in self._unshared if key not in original.cells} | dict(added)
        if self._keeps_lines and original.json_line:
            if not added:
                return original.json_line
            if original.cells and not original.is_unread:
                return f"{original.json_line.removesuffix('}')}, {_as_json(added).removeprefix('{')}"
        cells = {**original.cells, **added}
        try:
            return _as_json(cells)
        except ValueError:
            raise _misfit(row.place, "JSON Lines", cells, _as_json) from None


class _DelimitedRows:
    def __init__(self, out: IO[str], delimiter: str, header: Mapping[str, str], added: Sequence[str]) -> None:
        self._out = out
        self._delimiter = delimiter
        self._keys = [*header, *added]
        if header:  # An input with no columns has no rows either, and its output is as empty.
            self._write_line(dict(enumerate([*header.values(), *added], 1)), "The header")

    def write(self, rows: Sequence[OutputRow]) -> None:
        for row in rows:
            cells = {**row.original.cells, **row.added}
            self._write_line({key: cells.get(key) for key in self._keys}, row.place)

    def close(self) -> None:
        pass

    def _write_line(self, cells: Mapping[Any, Any], place: str) -> None:
        buffer = io.StringIO()
        try:
            # `csv` quotes only for the characters of its own line end, so that stays CR LF and is replaced below.
            csv.writer(buffer, delimiter=self._delimiter).writerow(map(_as_csv_cell, cells.values()))
        except ValueError:
            raise _misfit(place, "CSV", cells, _as_csv_cell) from None
        except csv.Error as error:  # Before Python 3.11, `csv` cannot write a NUL.
            raise ValueError(f"{place}: CSV cannot hold this row ({error}). Write JSON Lines.") from error
        line = buffer.getvalue().removesuffix("\r\n")
        self._out.write(f"{printable(line) if self._out.isatty() else line}\n")


def _as_text(value: Any) -> str:
    """The text for a value of Parquet that JSON and CSV have no type for, such as a time, a decimal or bytes."""
    if isinstance(value, bytes):
        return value.decode()
    if hasattr(value, "as_py"):  # The value is an Arrow scalar, since Python has no type for it either.
        try:
            return str(value.cast("string").as_py())
        except NotImplementedError as error:
            raise ValueError(error) from error
    return str(value)


_encode_json = json.JSONEncoder(allow_nan=False, default=_as_text).encode


def _as_json(value: Any) -> str:
    """The value as JSON, which has neither NaN nor infinity. NaN stands for a missing number, and so becomes null."""
    try:
        return _encode_json(value)
    except ValueError:
        return _encode_json(_without_any_nan(value))


def _without_any_nan(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _without_any_nan(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_any_nan, value))
    return without_nan(value)


def _as_csv_cell(cell: Any) -> Any:
    if cell is None or isinstance(cell, int | float):
        return without_nan(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, default=_as_text)
    text = _as_text(cell)
    text.encode(errors="surrogateescape")  # This raises for half a surrogate pair, which only JSON can spell.
    return spreadsheet_cell(text)


def _misfit(place: str, form: str, cells: Mapping[Any, Any], convert: Callable[[Any], Any]) -> ValueError:
    """The error for the first of the cells that `convert` refuses."""

    def is_refused(key: Any) -> bool:
        try:
            convert(cells[key])
        except ValueError:
            return True
        return False

    key = next(filter(is_refused, cells))
    remedy = "JSON Lines" if isinstance(cells[key], str) else "Parquet, with an --output that ends in .parquet"
    return ValueError(f"{place}: {form} cannot hold {cells[key]!r:.40} in the column {key!r}. Write {remedy}.")


def _identity(path: Path) -> tuple[int, int] | Path:
    """What tells a file from all others: its inode or, where the file system has none, its resolved path."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
