"""Writing rows as JSON Lines, CSV, TSV or Parquet, in a file that appears whole or not at all."""

from __future__ import annotations

import csv
import gzip
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from .rows import without_nan

_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?")
FORMS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "tsv", ".parquet": "parquet"}
COMPRESSIONS = (".gz", ".zst")
_ROW_GROUP_BYTES = 2**24


def form_of(path: Path) -> str | None:
    """As its name says."""
    name = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    return FORMS.get(name.suffix.lower())


def check_output(output: Path, inputs: Iterable[Path]) -> str:
    """Returns its form."""
    if not (form := form_of(output)) or (form == "parquet" and output.suffix.lower() in COMPRESSIONS):
        raise ValueError(f"{output} must end in .parquet, or in .jsonl, .csv or .tsv with any .gz or .zst after that.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is an input, and would be lost. Choose another name.")
    return form


@contextmanager
def whole_file(path: Path, announce: Callable[[int], None] | None = None) -> Iterator[Any]:
    """A stream of text or, for Parquet, of bytes. The file takes its name only once it is complete.

    Just before that, `announce` is told its size.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(draft.open("wb"))
            if path.suffix.lower() == ".gz":
                stream = stack.enter_context(gzip.GzipFile("", "wb", 4, stream))
            elif path.suffix.lower() == ".zst":
                import pyarrow

                stream = stack.enter_context(pyarrow.CompressedOutputStream(stream, "zstd"))
            if form_of(path) != "parquet":
                stream = stack.enter_context(io.TextIOWrapper(stream, "utf-8", errors="replace", newline=""))
            yield stream
        if announce:
            announce(draft.stat().st_size)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class RowWriter:
    """`types` has each column's Arrow type, which only Parquet needs. It is whole only after `close`."""

    def __init__(self, out: Any, form: str, types: Mapping[str, Any]) -> None:
        self.out, self.form, self.names = out, form, list(types)
        if form == "parquet":
            import pyarrow.parquet

            self._parquet = pyarrow.parquet.ParquetWriter(out, pyarrow.schema(types), compression="zstd")
            self._waiting: list[Any] = []
        elif form != "jsonl":
            self._write_cells(self.names)

    def write(self, records: Sequence[Mapping[str, Any]]) -> None:
        if self.form == "parquet":
            self._write_batch(records)
        elif self.form == "jsonl":
            rows = ({name: without_nan(cell) for name, cell in record.items()} for record in records)
            self.out.write("".join(json.dumps(row, default=str) + "\n" for row in rows))
        else:
            for record in records:
                self._write_cells([without_nan(record.get(name)) for name in self.names])

    def close(self) -> None:
        if self.form == "parquet":
            self._write_row_group()
            self._parquet.close()

    def _write_batch(self, records: Sequence[Mapping[str, Any]]) -> None:
        import pyarrow

        try:
            batch = pyarrow.Table.from_pylist(records, self._parquet.schema)
        except UnicodeError:  # Half a surrogate pair, which JSON can hold and Parquet cannot.
            mended = json.dumps(records, ensure_ascii=False).encode(errors="replace")
            batch = pyarrow.Table.from_pylist(json.loads(mended), self._parquet.schema)
        self._waiting.append(batch)
        if sum(each.nbytes for each in self._waiting) > _ROW_GROUP_BYTES:
            self._write_row_group()

    def _write_row_group(self) -> None:
        import pyarrow

        if self._waiting:
            self._parquet.write_table(pyarrow.concat_tables(self._waiting))
            self._waiting.clear()

    def _write_cells(self, cells: Sequence[Any]) -> None:
        """`csv` quotes a cell for the line ends that it writes, so it is given both."""
        texts = [
            json.dumps(cell, default=str) if isinstance(cell, list | dict) else spreadsheet_cell(cell) for cell in cells
        ]
        csv.writer(row := io.StringIO(), delimiter="\t" if self.form == "tsv" else ",").writerow(texts)
        line = row.getvalue().removesuffix("\r\n")
        self.out.write(f"{printable(line) if self.out.isatty() else line}\n")


def arrow_types(source: str, records: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """For each field, the type that holds all its values."""
    import pyarrow

    schema, rest = pyarrow.schema([]), iter(records)
    try:
        while batch := list(islice(rest, 256)):
            schema = pyarrow.unify_schemas(
                [schema, pyarrow.schema(pyarrow.infer_type(batch))], promote_options="permissive"
            )
    except pyarrow.ArrowException as error:
        raise ValueError(f"{source}: Parquet needs one type for each column ({error}). Write JSON Lines.") from error
    return {field.name: field.type for field in schema}


def printable(text: str) -> str:
    """With no control characters, which a terminal would obey and XML would refuse."""
    return "".join(character if character.isprintable() or character == "\u200d" else " " for character in text)


def spreadsheet_cell(cell: Any) -> Any:
    """A spreadsheet would run such a cell as a formula. The apostrophe tells it not to. A number is no formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _NUMBER.fullmatch(cell.strip()) else cell
