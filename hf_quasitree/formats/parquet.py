"""Reading and writing Parquet. Rows that come from Parquet go back into it as Arrow, and so stay exact."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from .rows import Original, OutputRow, distinct_names

_BATCH = 1024
_ROW_GROUP_BYTES = 2**24


def read_parquet(path: Path) -> tuple[pa.Schema, dict[str, str], Iterator[Original]]:
    """The file's schema, its `Table.header`, and its rows."""
    with _explained_damage(path):
        schema = pq.read_schema(path)
    names = schema.names
    keys = names if len(set(names)) == len(names) else distinct_names(names)

    def rows() -> Iterator[Original]:
        with _explained_damage(path), pq.ParquetFile(path) as file:
            for batch in file.iter_batches(_BATCH):
                columns = map(_python_values, batch.columns)
                for number, cells in enumerate(zip(*columns, strict=True)):
                    yield Original(dict(zip(keys, cells, strict=True)), batch=batch, number=number)

    return schema, dict(zip(keys, names, strict=True)), rows()


def class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """For each column that `datasets` saved as a `ClassLabel`, or a list of them, the names they stand for."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    features = metadata.get("info", {}).get("features") or {}
    found = {}
    for field in schema:
        feature = features.get(field.name, {})
        item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        holds_numbers = pa.types.is_integer(getattr(field.type, "value_type", field.type))
        if holds_numbers and item.get("_type") == "ClassLabel":
            found[field.name] = item["names"]
    return found


def infer_schema(source: str, records: Iterable[Mapping[str, Any]]) -> pa.Schema:
    """For each field of the records, the type that holds all its values."""
    types: dict[str, pa.DataType] = {}
    rest = iter(records)
    while batch := list(islice(rest, _BATCH)):
        for name in dict.fromkeys(name for record in batch for name in record):
            with _explained_misfit(source, name):
                found = _exact_array([record.get(name) for record in batch]).type
                earlier = types.get(name, found)
                types[name] = _unify([pa.schema({name: earlier}), pa.schema({name: found})]).field(0).type
    for name, kind in types.items():
        with _explained_misfit(source, name):  # Arrow has types that Parquet lacks, such as a record with no fields.
            pq.ParquetWriter(pa.MockOutputStream(), pa.schema({name: kind})).close()
    return pa.schema(types)


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """The schema for the rows of several files. It keeps the metadata, such as classes' names, if they all agree."""
    if all(schema.equals(schemas[0], check_metadata=True) for schema in schemas):
        return schemas[0]
    try:
        unified = _unify(schemas)
    except pa.ArrowException as error:
        raise ValueError(f"The files' columns have different types ({error}). Write an output for each.") from error
    return pa.schema([field.with_nullable(True) for field in unified])  # Any column may be missing from some file.


class ParquetRows:
    """A `RowWriter`. `schema` is that of the rows' own columns, and `added` has the types of the others."""

    def __init__(self, out: IO[bytes], schema: pa.Schema, added: Mapping[str, pa.DataType | str]) -> None:
        self._own = schema
        self._added = pa.schema(added)
        self._schema = pa.schema([*self._own, *self._added], schema.metadata)
        self._file = pq.ParquetWriter(out, self._schema, compression="zstd")
        self._waiting: list[pa.RecordBatch] = []
        self._waiting_bytes = 0

    def write(self, rows: Sequence[OutputRow]) -> None:
        for _, run in groupby(rows, lambda row: id(row.original.batch)):
            batch = self._batch(list(run))
            self._waiting.append(batch)
            self._waiting_bytes += batch.get_total_buffer_size()
        if self._waiting_bytes > _ROW_GROUP_BYTES:
            self._write_row_group()

    def close(self) -> None:
        with self._file:
            self._write_row_group()

    def _batch(self, rows: list[OutputRow]) -> pa.RecordBatch:
        """The rows as a batch of the output. They must all come from one Arrow batch, or else none from any."""
        place = f"{rows[0].place} or a later one"
        source = rows[0].original.batch
        if source is None:
            own = _columns(place, self._own, [row.original.cells for row in rows])
        else:
            taken = pa.concat_batches([source.slice(row.original.number, 1) for row in rows])
            own = [_cast_column(place, taken, field) for field in self._own]
        added = _columns(place, self._added, [row.added for row in rows])
        return pa.record_batch([*own, *added], schema=self._schema)

    def _write_row_group(self) -> None:
        if self._waiting:
            self._file.write_table(pa.Table.from_batches(self._waiting))
        self._waiting = []
        self._waiting_bytes = 0


def _python_values(column: pa.Array) -> list[Any]:
    if "time64[ns]" in str(column.type):  # Python's times would drop the nanoseconds without a word.
        return [cell if cell.is_valid else None for cell in column]
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):
        return list(map(_python_value, column))


def _python_value(cell: pa.Scalar) -> Any:
    """The cell's value. A string that is not UTF-8 gives bytes, and what else Python cannot hold stays a scalar."""
    try:
        return cell.as_py()
    except (ValueError, OverflowError):
        return cell.as_buffer().to_pybytes() if isinstance(cell, pa.BinaryScalar) else cell


def _columns(place: str, schema: pa.Schema, records: Sequence[Mapping[str, Any]]) -> list[pa.Array]:
    columns = []
    for field in schema:
        with _explained_misfit(place, field.name):
            columns.append(_exact_array([record.get(field.name) for record in records], field.type))
    return columns


def _cast_column(place: str, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
    if field.name not in batch.schema.names:
        return pa.nulls(len(batch), field.type)
    with _explained_misfit(place, field.name):
        return batch[field.name].cast(field.type)


def _exact_array(values: list[Any], kind: pa.DataType | None = None) -> pa.Array:
    """An array of exactly these values, or else a ValueError.

    Arrow would silently make a number of `true`, or a list of letters of a string, to fit it in with the others.
    """
    array = pa.array(values, kind)
    if array.type != pa.string() and not _is_same(values, array.to_pylist()):
        raise ValueError("its values are of different types")
    return array


def _is_same(value: Any, stored: Any) -> bool:
    """Whether a value was stored unchanged. A stored record may also have other rows' fields, as nulls."""
    if isinstance(value, dict):
        return isinstance(stored, dict) and all(_is_same(inner, stored.get(name)) for name, inner in value.items())
    if isinstance(value, list):
        return isinstance(stored, list) and len(value) == len(stored) and all(map(_is_same, value, stored))
    both_are_nan = value != value and stored != stored
    return both_are_nan or (value == stored and isinstance(value, bool) == isinstance(stored, bool))


def _unify(schemas: Sequence[pa.Schema]) -> pa.Schema:
    return pa.unify_schemas(schemas, promote_options="permissive")


@contextmanager
def _explained_misfit(place: str, name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise ValueError(
            f"{place}: Parquet cannot hold the column {name!r} as it is ({error}). Write JSON Lines."
        ) from error


@contextmanager
def _explained_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path}: the Parquet file is damaged ({error}). Fetch or save it again.") from error
