"""Tables as people save them: CSV and TSV in their dialects, xlsx, JSON, JSON Lines, Parquet and Python's own."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import starmap
from pathlib import Path
from typing import Any

from .delimited import DELIMITERS, find_delimiter, read_cells
from .documents import JSON_DOCUMENT, document_rows
from .headers import table_of_cells
from .rows import NoRowsError, Original, Row, Table, column_key, column_keys, without_nan
from .text_files import TextFile, refuse_pipe
from .workbooks import is_workbook, read_sheet

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_JSON_SUFFIXES = (*_JSON_LINES_SUFFIXES, ".json")
_YAML_SUFFIXES = (".yml", ".yaml")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", *_JSON_SUFFIXES, *_YAML_SUFFIXES)
_JSON_LINES = re.compile(r'\s*\{[ \t]*["}]')
_NO_COLUMNS = "this has no named columns"
_REMEMBERED_ORDERS = 1000
Originals = Iterator[tuple[str, Original, str]]
"""For each row its place, its original, and any problem."""


def has_suffix(path: Path, suffixes: Collection[str] = TABLE_SUFFIXES) -> bool:
    """Whether one of the suffixes is anywhere in the file's name, as .csv is in rows.csv.gz."""
    return any(suffix.lower() in suffixes for suffix in path.suffixes)


def read_table(
    file: TextFile, delimiter: str | None = None, header: bool | None = None, known: Collection[str] = ()
) -> Table:
    """Stream a table's rows. Delimited cells stay strings, so a text that reads "NA" or "null" stays a text.

    `known` has the keys of the columns that the caller expects, which help to find the header.
    """
    source = str(file.path)
    encoding = file.encoding_name
    is_yaml = has_suffix(file.path, _YAML_SUFFIXES)
    if is_yaml or _is_json_document(file):
        notation = "YAML" if is_yaml else "JSON"
        return table_of_records(source, document_rows(file, notation), f"{encoding}, {notation}")
    if _JSON_LINES.match(file.head) or has_suffix(file.path, _JSON_SUFFIXES):
        return _table_of_originals(source, f"{encoding}, JSON Lines", _json_lines(file))
    delimiter = delimiter or find_delimiter(file, known)
    delimiter_name = DELIMITERS.get(delimiter, f"cut at {delimiter!r}")
    form = f"{encoding}, {delimiter_name}"
    return table_of_cells(source, form, "line", read_cells(file, delimiter), header, known)


def read_binary_table(path: Path, header: bool | None, known: Collection[str]) -> Table | None:
    """The table of a Parquet file or a workbook, or None for any other file."""
    refuse_pipe(path)
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _parquet_table(path)
    if magic == b"\xd0\xcf\x11\xe0":
        raise ValueError(f"{path} is an old or password-protected workbook. Save it as plain xlsx or CSV.")
    if is_workbook(path):
        return table_of_cells(str(path), "xlsx", "row", read_sheet(path, known), header, known)
    return None


def holds_json(file: TextFile) -> bool:
    if _JSON_LINES.match(file.head):
        return True
    return bool(JSON_DOCUMENT.match(file.head)) and "{" in file.head[:100]


def holds_json_lines(path: Path) -> bool:
    """Whether a file whose name says only that it is JSON holds JSON Lines."""
    return path.is_file() and not _is_json_document(TextFile(path))


def _is_json_document(file: TextFile) -> bool:
    """Whether the file is one document. A single line with a list of objects may be JSON Lines, so the name decides."""
    is_named_lines = has_suffix(file.path, _JSON_LINES_SUFFIXES) and _JSON_LINES.match(file.head)
    return bool(JSON_DOCUMENT.match(file.head)) and not is_named_lines


def table_of_records(source: str, records: Any, form: str = "", features: Any = None) -> Table:
    """A table from mappings, a DataFrame or a `Dataset`."""
    if hasattr(records, "iterrows"):
        records = records.astype(object).where(records.notna(), None).to_dict("records")
    elif hasattr(records, "features"):
        features = records.features
        records = records.with_format(None)
    originals = (_original(f"{source}, row {number}", record) for number, record in enumerate(records, 1))
    table = _table_of_originals(source, form, originals)
    kinds = {name: getattr(kind, "feature", kind) for name, kind in (features or {}).items()}
    table.classes = _by_key(table, {name: kind.names for name, kind in kinds.items() if hasattr(kind, "names")})
    return table


def _original(place: str, record: Any) -> tuple[str, Original, str]:
    if isinstance(record, Mapping):
        return place, Original(record), ""
    return place, Original({}, json.dumps(record, default=str), is_unread=True), _NO_COLUMNS


def _by_key(table: Table, by_name: Mapping[str, Any]) -> dict[str, Any]:
    return {key: by_name[name] for key, name in table.columns.items() if name in by_name}


def _table_of_originals(source: str, form: str, originals: Originals, **declared: Any) -> Table:
    """A table whose columns grow as its rows are read.

    `declared` has the `header` and `schema` of a file that states them.
    """
    table = Table(source, form, {}, iter(()), may_gain_columns=not declared, **declared)
    keys: dict[Any, str] = {}
    orders_seen: set[tuple[Any, ...]] = set()

    def add_columns(names: tuple[Any, ...]) -> None:
        """Names such as `id` and `ID` are read as one column, unless some record has both."""
        for name, key in zip(names, column_keys(list(map(str, names))), strict=True):
            has_a_twin = key != column_key(str(name))
            if has_a_twin or name not in keys:
                keys[name] = key
            is_spelled_as_its_key = keys[name] == name
            if is_spelled_as_its_key or keys[name] not in table.columns:
                table.columns[keys[name]] = str(name)
            table.header.setdefault(name, str(name))
        for key in table.columns.keys() - keys.values():  # A name had that key until its twin appeared.
            del table.columns[key]

    def row(place: str, original: Original, problem: str) -> Row:
        names = tuple(original.cells)
        if names not in orders_seen:
            add_columns(names)
            if len(orders_seen) < _REMEMBERED_ORDERS:
                orders_seen.add(names)
        return Row(place, {keys[name]: _plain(value) for name, value in original.cells.items()}, problem, original)

    table.rows = starmap(row, originals)
    if not table.sample:
        raise NoRowsError(f"{source} has no rows. Give a table with texts.", table)
    if not table.columns:
        raise ValueError(f"{table.sample[0].place}: {table.sample[0].problem or 'this is empty'}. Give a table.")
    return table


def _plain(value: Any) -> Any:
    """The value in Python's own types. Tensors and arrays become lists, and bytes a string if they are UTF-8."""
    if type(value) in (str, int):
        return value
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        if "\ufffd" not in text:
            return text
    return without_nan(value.tolist() if hasattr(value, "tolist") else value)


def _parquet_table(path: Path) -> Table:
    from .parquet import class_names, read_parquet

    schema, header, rows = read_parquet(path)
    originals = ((f"{path}, row {number}", original, "") for number, original in enumerate(rows, 1))
    table = _table_of_originals(str(path), "Parquet", originals, header=header, schema=schema)
    table.classes = _by_key(table, class_names(schema))
    return table


def _json_lines(file: TextFile) -> Originals:
    for number, raw_line in file.raw_lines():
        line = raw_line.strip()
        if not line:
            continue
        record = None
        problem = file.problem(raw_line)
        if not problem:
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                problem = "this is not a JSON object on one line"
        if isinstance(record, dict):
            yield f"{file.path}, line {number}", Original(record, line), ""
        else:
            yield f"{file.path}, line {number}", Original({}, line, is_unread=True), problem or _NO_COLUMNS
