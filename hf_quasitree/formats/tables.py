"""Tables as people save them: CSV and TSV in their dialects, xlsx, JSON, JSON Lines, Parquet and Python's own."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .delimited import DELIMITERS, find_delimiter, read_cells
from .documents import JSON_DOCUMENT, document_rows
from .headers import table_of_cells
from .rows import Row, Table, column_key, without_nan
from .text_files import TextFile, refuse_pipe
from .workbooks import is_workbook, read_sheet

_JSON_SUFFIXES, _YAML_SUFFIXES = (".jsonl", ".ndjson", ".json"), (".yml", ".yaml")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", *_JSON_SUFFIXES, *_YAML_SUFFIXES)
_JSON_LINES = re.compile(r'\s*\{[ \t]*["}]')


def has_suffix(path: Path, suffixes: Collection[str] = TABLE_SUFFIXES) -> bool:
    """Anywhere in its name, as in rows.csv.gz."""
    return any(suffix.lower() in suffixes for suffix in path.suffixes)


def read_table(
    file: TextFile, delimiter: str | None = None, header: bool | None = None, known: Collection[str] = ()
) -> Table:
    """Stream a table's rows. Delimited cells stay strings, so a text that reads "NA" or "null" stays a text.

    `known` has the keys of the columns that the caller expects, which help to find the header.
    """
    source, encoding = str(file.path), file.encoding_name
    if (is_yaml := has_suffix(file.path, _YAML_SUFFIXES)) or JSON_DOCUMENT.match(file.head):
        notation = "YAML" if is_yaml else "JSON"
        return table_of_records(source, document_rows(file, notation), f"{encoding}, {notation}")
    if _JSON_LINES.match(file.head) or has_suffix(file.path, _JSON_SUFFIXES):
        return _table_of_mappings(source, f"{encoding}, JSON Lines", _json_lines(file))
    delimiter = delimiter or find_delimiter(file, known)
    form = f"{encoding}, {DELIMITERS.get(delimiter) or f'cut at {delimiter!r}'}"
    return table_of_cells(source, form, "line", read_cells(file, delimiter), header, known)


def read_binary_table(path: Path, header: bool | None, known: Collection[str]) -> Table | None:
    """None for a file that is neither Parquet nor a workbook."""
    refuse_pipe(path)
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _parquet_table(path)
    if magic == b"\xd0\xcf\x11\xe0":
        raise ValueError(f"{path} is an old or password-protected workbook. Save it as plain xlsx or CSV.")
    return (
        table_of_cells(str(path), "xlsx", "row", read_sheet(path, known), header, known) if is_workbook(path) else None
    )


def holds_json(file: TextFile) -> bool:
    return bool(_JSON_LINES.match(file.head) or (JSON_DOCUMENT.match(file.head) and "{" in file.head[:100]))


def table_of_records(source: str, records: Any, form: str = "", features: Any = None) -> Table:
    """From mappings, a DataFrame or a `Dataset`."""
    if hasattr(records, "iterrows"):
        records = records.astype(object).where(records.notna(), None).to_dict("records")
    elif hasattr(records, "features"):
        features, records = records.features, records.with_format(None)
    numbered = ((f"{source}, row {number}", record) for number, record in enumerate(records, 1))
    table = _table_of_mappings(source, form, numbered)
    kinds = {column_key(name): getattr(kind, "feature", kind) for name, kind in (features or {}).items()}
    table.classes = {key: kind.names for key, kind in kinds.items() if hasattr(kind, "names")}
    return table


def _table_of_mappings(source: str, form: str, records: Iterable[tuple[str, Any]]) -> Table:
    """A record that could not be read is a ValueError, of its problem and its text."""
    columns: dict[str, str] = {}
    keys: dict[Any, str] = {}

    def row(place: str, record: Any) -> Row:
        if not isinstance(record, Mapping):
            problem, text = record.args if isinstance(record, ValueError) else ("this has no named columns", record)
            return Row(place, {next(iter(columns), ""): text}, problem)
        for name in record:
            if name not in keys:
                keys[name] = column_key(str(name))
                columns.setdefault(keys[name], str(name))
        return Row(place, {keys[name]: _plain(value, form) for name, value in record.items()})

    table = Table(source, form, columns, (row(*numbered) for numbered in records), may_gain_columns="JSON" in form)
    if not table.sample:
        raise ValueError(f"{source} has no rows. Give a table with texts.")
    if not columns:
        raise ValueError(f"{table.sample[0].place}: {table.sample[0].problem or 'this is empty'}. Give a table.")
    return table


def _plain(value: Any, form: str) -> Any:
    """Tensors and arrays become Python's values."""
    if isinstance(value, bytes) and "\ufffd" not in (text := value.decode(errors="replace")):
        return text
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if form == "Parquet" else without_nan(value)


def _parquet_table(path: Path) -> Table:
    import pyarrow.parquet

    def cells(column: Any) -> list[Any]:
        if column.type == pyarrow.time64("ns"):  # Python's times end at microseconds.
            return [cell if cell.is_valid else None for cell in column]
        return column.to_pylist()

    def records(file: Any) -> Iterator[dict[str, Any]]:
        try:
            names = file.schema_arrow.names
            for batch in file.iter_batches(batch_size=4096):
                yield from (dict(zip(names, row, strict=True)) for row in zip(*map(cells, batch.columns), strict=True))
        except (pyarrow.ArrowException, OSError) as error:
            raise damaged(error) from error

    def damaged(error: Exception) -> ValueError:
        return ValueError(f"{path}: the Parquet file is damaged ({error}). Fetch or save it again.")

    try:
        file, features = pyarrow.parquet.ParquetFile(path), None
    except (pyarrow.ArrowException, OSError) as error:
        raise damaged(error) from error
    if b"ClassLabel" in (file.schema_arrow.metadata or {}).get(b"huggingface", b""):
        from datasets import Features

        features = Features.from_arrow_schema(file.schema_arrow)
    return table_of_records(str(path), records(file), "Parquet", features)


def _json_lines(file: TextFile) -> Iterator[tuple[str, Any]]:
    for number, line in file.raw_lines():
        if line.strip():
            try:
                record = ValueError(problem, line.strip()) if (problem := file.problem(line)) else json.loads(line)
            except (ValueError, RecursionError):
                record = ValueError("this is not a JSON object on one line", line.strip())
            yield f"{file.path}, line {number}", record
