"""A model's answers as columns of an Arrow table, whose types never depend on the rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from ..formats.rows import column_key
from ..tasks.task import Answer

if TYPE_CHECKING:
    import pyarrow as pa


def free_prefix(names: Collection[str], taken: Iterable[str], start: str = "", step: str = "predicted_") -> str:
    """What to put before the names, so that none of them is `taken`: `start`, and `step` as often as needed."""
    keys = set(map(column_key, taken))
    prefix = start
    while any(column_key(prefix + name) in keys for name in names):
        prefix += step
    return prefix


def answer_types(names: Iterable[str]) -> dict[str, pa.DataType]:
    import pyarrow as pa

    text = pa.string()
    number = pa.float64()
    entity = pa.struct({"start": pa.int64(), "end": pa.int64(), "label": text, "text": text, "score": number})
    types = {
        "label": text,
        "score": number,
        "labels": pa.list_(text),
        "scores": pa.list_(number),
        "entities": pa.list_(entity),
        "error": text,
    }
    return {name: types[name] for name in names}


def texts_of(table: pa.Table | pa.RecordBatch, name: str) -> pa.LargeBinaryArray:
    """The column in one piece, as bytes. Arrow lets any bytes into a string, so these are still to be checked."""
    import pyarrow as pa

    if name not in table.column_names:
        raise ValueError(f"The table has no column {name}, only {', '.join(table.column_names)}. Pass text_column.")
    if table.column_names.count(name) > 1:
        raise ValueError(f"The table has two columns called {name}. Rename one of them.")
    column = table[name]
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    strings = (pa.string(), pa.large_string(), pa.string_view())
    binaries = (pa.binary(), pa.large_binary(), pa.binary_view())
    if kind not in (*strings, *binaries, pa.null()):
        raise ValueError(f"The column {name} holds {column.type}, and not texts. Cast it, or pass another text_column.")
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return pa.chunked_array(map(_as_bytes, chunks), pa.large_binary()).combine_chunks()


def as_strings(column: pa.LargeBinaryArray) -> pa.LargeStringArray | None:
    """A column of `texts_of` as large strings, or None if any of its rows is not UTF-8."""
    import pyarrow as pa

    try:
        return column.cast(pa.large_string())
    except pa.ArrowInvalid:
        return None


def _as_bytes(chunk: pa.Array) -> pa.LargeBinaryArray:
    import pyarrow as pa

    if pa.types.is_dictionary(chunk.type):  # Arrow cannot take rows from a dictionary of views.
        return _as_bytes(chunk.dictionary).take(chunk.indices)
    return chunk.cast(pa.large_binary())


def with_answers(
    table: pa.Table | pa.RecordBatch, fields: Sequence[str], results: Sequence[Answer | str]
) -> pa.Table | pa.RecordBatch:
    """The table with a column for each of `fields`, and one for errors. `results` has each row's answer or error."""
    import pyarrow as pa

    types = answer_types([*fields, "error"])
    answers = pa.array([{"error": one} if isinstance(one, str) else one for one in results], pa.struct(types))
    prefix = free_prefix(types, table.column_names)
    for name, column in zip(types, answers.flatten(), strict=True):
        table = table.append_column(prefix + name, column)
    return table
