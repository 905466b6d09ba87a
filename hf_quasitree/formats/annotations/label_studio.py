"""Label Studio's exports, which also hold suggestions, drafts and skipped tasks. None of those is a label."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice
from typing import Any

from ..rows import SAMPLE, Row, Table, is_filled
from ..structures import structure

logger = logging.getLogger(__name__)

_ANNOTATION_COLUMNS = ("annotations", "completions", "label", "labels")
_NO_LABELS = (
    *("prediction", "predictions", "drafts", "history", "agreement"),
    *("annotation_id", "annotator", "lead_time", "created_at", "updated_at", "was_cancelled"),
)
"""The columns that hold results which nobody submitted, or only say who worked on a task and when."""


def standing_annotations(table: Table, column: str | None, named: Collection[str]) -> Table | None:
    """The table with a row for each submitted annotation, or None if it is no export of Label Studio.

    The rows of one task follow each other and have the same place.

    Args:
        table: Any table.
        column: The only column to look for annotations in, or None for the usual ones.
        named: The keys of columns that stay, whatever Label Studio uses them for.
    """
    if found := _column_of_annotations(table, [column] if column else _ANNOTATION_COLUMNS):
        tasks: Iterable[list[Row]] = (_rows_of_task(row, found) for row in table.rows)
    elif _is_flat_export(table):
        tasks = _flat_tasks(table.rows)
    else:
        return None
    rows = _without_unannotated(tasks, table.source)
    first = list(islice(rows, SAMPLE))  # In JSON, the column of labels may first show after many tasks with none.
    kept = {key: name for key, name in table.columns.items() if key in named or key not in _NO_LABELS}
    return replace(table, columns=kept, rows=chain(first, rows))


def _column_of_annotations(table: Table, keys: Sequence[str]) -> str | None:
    """The column that lists a task's annotations in the full JSON export, where a row is a task.

    The first tasks may all have none, and then the other columns show that the table is such an export.
    """
    if table.is_fixed:
        return None
    for key in keys:
        if any(_annotations_in(row.cell(key)) for row in table.sample):
            return key
    has_tasks = "data" in table.columns and not {"predictions", "annotations"}.isdisjoint(table.columns)
    if has_tasks and "annotations" in keys and not any(structure(row.cell("annotations")) for row in table.sample):
        return "annotations"
    return None


def _is_flat_export(table: Table) -> bool:
    """Whether a row is an annotation, or a task that has none, as in JSON-MIN, CSV and exports to cloud storage."""
    return any(names <= table.columns.keys() for names in ({"annotation_id", "annotator"}, {"result", "was_cancelled"}))


def _annotations_in(cell: Any) -> list[Mapping[str, Any]]:
    items = structure(cell)
    if not isinstance(items, list):
        return []
    return [item for item in items if isinstance(item, Mapping) and isinstance(item.get("result"), list)]


def _stands(annotation: Mapping[str, Any]) -> bool:
    """Whether the annotation was submitted, and neither skipped nor rejected."""
    is_cancelled = any(str(annotation.get(name)).lower() in ("true", "1") for name in ("was_cancelled", "skipped"))
    return not is_cancelled and annotation.get("last_action") != "rejected"


def _rows_of_task(task: Row, column: str) -> list[Row]:
    if task.problem or task.is_empty:
        return [task]
    standing = filter(_stands, _annotations_in(task.cell(column)))
    return [Row(task.place, task.cells | {column: _labels_of(annotation["result"])}) for annotation in standing]


def _labels_of(results: list[Any]) -> dict[str, list[Any]]:
    """The `choices` about the whole text, and the `spans`. Comments, relations and choices about a span are neither."""
    records = [result for result in results if isinstance(result, Mapping)]
    values = [result["value"] for result in records if isinstance(result.get("value"), Mapping)]
    whole = [value for value in values if value.get("start") is None]
    names = [value[kind] for value in whole for kind in ("choices", "taxonomy", "selected") if value.get(kind)]
    numbers = [value[kind] for value in whole for kind in ("rating", "number") if value.get(kind) is not None]
    spans = [value for value in values if value.get("start") is not None and value.get("labels") is not None]
    return {"choices": names or numbers, "spans": spans}


def _flat_tasks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    def stands(row: Row) -> bool:
        is_annotated = "annotation_id" not in row.cells or is_filled(row.cell("annotation_id"))
        return bool(row.problem) or row.is_empty or (is_annotated and _stands(row.cells))

    def task_id(row: Row) -> Any:
        if row.problem:
            return row.place
        return row.cell("id") or row.place

    for _, group in groupby(rows, key=task_id):
        standing = list(filter(stands, group))
        yield [row._replace(place=standing[0].place) for row in standing]


def _without_unannotated(tasks: Iterable[list[Row]], source: str) -> Iterator[Row]:
    annotated = 0
    left_out = 0
    for rows in tasks:
        if rows:
            annotated += 1
        else:
            left_out += 1
        yield from rows
    if left_out and not annotated:
        raise ValueError(
            f"{source}: every task was skipped or has no annotation, and a model's predictions are no labels. "
            "Submit annotations in Label Studio, and export again."
        )
    if left_out:
        logger.warning(f"{source}: leaving out {left_out:,} task(s) that were skipped or have no annotation.")
