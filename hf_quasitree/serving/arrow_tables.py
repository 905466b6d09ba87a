"""A model's answers as columns of an Arrow table, whose types never depend on the rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ..formats.rows import column_key
from ..tasks.task import Answer


def free_prefix(names: Collection[str], taken: Iterable[str]) -> str:
    """What to put before the answers' names, so that they replace none of the input's columns."""
    prefix, keys = "", set(map(column_key, taken))
    while any(column_key(prefix + name) in keys for name in names):
        prefix += "predicted_"
    return prefix


def answer_types(names: Iterable[str]) -> dict[str, Any]:
    """Any other name is a label's, and holds its probability."""
    import pyarrow as pa

    text, number = pa.string(), pa.float64()
    entity = pa.struct({"start": pa.int64(), "end": pa.int64(), "label": text, "text": text, "score": number})
    types = {"label": text, "error": text, "labels": pa.list_(text), "scores": pa.list_(number)}
    return {name: (types | {"entities": pa.list_(entity)}).get(name, number) for name in names}


def texts_of(table: Any, name: str) -> Any:
    """The column, in one piece."""
    import pyarrow as pa

    if name not in table.column_names:
        raise ValueError(f"The table has no column {name}, only {', '.join(table.column_names)}. Pass text_column.")
    column = table[name]
    kind = getattr(column.type, "value_type", None) if pa.types.is_dictionary(column.type) else column.type
    if kind not in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        raise ValueError(f"The column {name} holds {column.type}, and not texts. Cast it, or pass another text_column.")
    column = column.cast(pa.large_string())
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def with_answers(table: Any, fields: Sequence[str], results: Sequence[Answer | str]) -> Any:
    """`results` has each row's answer, or what is wrong with it."""
    import pyarrow as pa

    types = answer_types([*fields, "error"])
    answers = pa.array([{"error": one} if isinstance(one, str) else one for one in results], pa.struct(types))
    prefix = free_prefix(types, table.column_names)
    for name, column in zip(types, answers.flatten(), strict=True):
        table = table.append_column(prefix + name, column)
    return table
