"""Labels on words, as tables have them: a tag for each token, marks in the text, or spans of characters."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from ...formats.annotations.rasa import has_marks, unmark
from ...formats.annotations.tagged_words import are_tags
from ...formats.rows import SAMPLE, Row, Table, as_number, column_key, harmless, is_filled
from ...formats.structures import structure
from ...tasks.spans import Marks
from ...tasks.tags import split_tag
from ..arguments import ReadingArguments
from ..columns import CLASS_NAMES, filled_cells, find_texts
from .cells import label_text, written_label
from .offsets import PYTHON, Annotated, Counting, checked_spans, find_counting, lie_on_words
from .written_spans import NO_SPANS, WrittenSpan, has_offsets, read_spans, sound_spans

logger = logging.getLogger(__name__)

_TOKEN_NAMES = ("tokens", "words")
_TAG_NAMES = ("ner_tags", "tags", "slots", "labels", "label", "ner")
_INTENT_NAMES = ("intent", "label", "cats", "accept", "category")
_SPAN_NAMES = ("annotated", "annotations", "entities", "ents", "slots", "spans")
_MARKED_SHARE = 0.2
_FARTHEST_FIRST_SPAN = 20_000


class _Shape(NamedTuple):
    """How a table has its labels on words."""

    column: str
    read: Callable[[Row], Annotated]
    has_offsets: bool = False
    """Whether the offsets are the file's own, and so may be counted in another way than Python's."""


class _UncheckedRow(NamedTuple):
    """A row whose spans are still to be checked."""

    row: Row
    text: str = ""
    spans: Sequence[WrittenSpan] = ()
    intent: str | None = None


def span_table(table: Table, arguments: ReadingArguments, *, is_wanted: bool) -> Table | None:
    """The same rows, each with its text and with `Marks` as its label. None if no column has labels on words."""
    if table.is_fixed:
        return None
    named = column_key(arguments.label_column) if arguments.label_column else None
    table = _with_a_row_for_each_text(table, arguments, named) or table
    shape = _find_shape(table, arguments, named, is_wanted)
    if not shape:
        later = _later_rows_with_spans(table, is_wanted)
        shape = _find_shape(later, arguments, named, is_wanted) if later else None
    if not shape:
        return None
    user_named_intents = named is not None and named != shape.column
    if user_named_intents and not is_wanted:
        return None
    if named and named not in (*table.columns, *table.nested_keys):
        raise ValueError(f"{table.source} has no column {named}. Name another with --label_column, or leave that out.")
    usual = (name for name in _INTENT_NAMES if name != shape.column and filled_cells(table, name))
    intents = named if user_named_intents else next(usual, None)

    facts = [table.form, f"spans from {shape.column}"]
    if intents:
        facts.append(f"intents from {intents}")
    rows = _marked_rows((_read(table, row, shape, intents) for row in table.rows), shape, table.source)
    return Table(table.source, ", ".join(filter(None, facts)), {"text": "text", "label": "label"}, rows, is_fixed=True)


def without_spans(table: Table, arguments: ReadingArguments) -> Table:
    """The table for a task on whole texts: without its column of spans, if it has intents too."""
    if table.is_fixed or arguments.label_column:
        return table
    usual = [key for key in dict.fromkeys((*_INTENT_NAMES, *CLASS_NAMES)) if key in table.columns]
    with_spans = [key for key in usual if any(map(sound_spans, filled_cells(table, key)))]
    if not 0 < len(with_spans) < len(usual):
        return table
    return replace(table, columns={key: name for key, name in table.columns.items() if key not in with_spans})


def _read(table: Table, row: Row, shape: _Shape, intents: str | None) -> _UncheckedRow:
    """The row's text, spans and intent. Of its cells, only Prodigy's `answer` is kept, since it is needed later."""
    kept = row._replace(cells={"answer": row.cells.get("answer")})
    if row.problem or row.is_empty:
        return _UncheckedRow(kept)
    try:
        text, spans = shape.read(row)
        intent = _intent(table, row, intents) if intents else _intent_beside_spans(row.cell(shape.column))
    except ValueError as error:
        return _UncheckedRow(kept._replace(problem=str(error)))
    cells = kept.cells | {"text": text.strip(), "label": Marks(())}
    return _UncheckedRow(kept._replace(cells=cells), text, spans, intent)


def _marked_rows(rows: Iterable[_UncheckedRow], shape: _Shape, source: str) -> Iterator[Row]:
    counting = PYTHON
    unproven = None
    if shape.has_offsets:
        rows = list(rows)  # The one row that shows how the file counts may be its last.
        counting, unproven = find_counting((read.text, read.spans) for read in rows)
    if counting != PYTHON:
        logger.info(f"{source}: counting offsets in {counting}, since the spans then fit their texts.")
    unlearned: set[str] = set()
    for read in rows:
        unlearned.update(span.unlearned for span in read.spans)
        was_read = "label" in read.row.cells
        yield _marked_row(read, counting, unproven) if was_read else read.row
    for field in sorted(filter(None, unlearned)):
        logger.warning(f'{source}: a tagger does not learn the "{field}" of a span, only its type and its role.')


def _marked_row(read: _UncheckedRow, counting: Counting, unproven: Counting | None) -> Row:
    try:
        marks = Marks(checked_spans(read.text, read.spans, counting, is_sure=unproven is None), read.intent)
    except ValueError as error:
        problem = str(error)
        if unproven:
            problem = (
                f"{problem.removesuffix('.')}. The spans would all fit if they counted {unproven}. If they do, give "
                'each one its words in a field "text".'
            )
        return read.row._replace(problem=problem)
    return read.row._replace(cells=read.row.cells | {"label": marks})


def _find_shape(table: Table, arguments: ReadingArguments, named: str | None, is_wanted: bool) -> _Shape | None:
    return _tag_shape(table, named) or _offset_shape(table, arguments, named) or _mark_shape(table, is_wanted)


def _later_rows_with_spans(table: Table, is_wanted: bool) -> Table | None:
    """A table of the rows beyond the sample that have spans, or None. `table` still gives all its rows.

    A file that is sorted by intent may start with many rows that have no spans.
    """
    blank = [key for key in _TAG_NAMES if key in table.columns and not any(map(structure, filled_cells(table, key)))]
    keys = [key for key in table.columns if is_wanted or key in _SPAN_NAMES or key in blank]
    if not keys:
        return None
    rows = list(islice(table.rows, _FARTHEST_FIRST_SPAN))
    table.rows = chain(rows, table.rows)

    def has_spans(cell: Any) -> bool:
        return bool(sound_spans(cell)) or (isinstance(cell, str) and has_marks(cell))

    found = [row for row in rows[SAMPLE:] if any(has_spans(row.cell(key)) for key in keys)]
    return replace(table, rows=iter(found)) if found else None


def _tag_shape(table: Table, named: str | None) -> _Shape | None:
    """The shape of two columns whose cells have as many words as tags.

    Under unusual names, the tags must be such as B-date.
    """
    usual_tags = [name for name in (named, *_TAG_NAMES) if name and name in table.columns]
    for tokens in _TOKEN_NAMES:
        for tags in usual_tags:
            if tokens in table.columns and _are_aligned(table, tokens, tags):
                return _Shape(tags, partial(_from_tags, tokens, tags, table.classes.get(tags)))
    for tags in dict.fromkeys(filter(None, [*usual_tags, *table.columns])):
        lists = list(map(_tags, filled_cells(table, tags)))
        holds_tags = any(len(row) > 1 for row in lists) and are_tags([tag for row in lists for tag in row])
        if not holds_tags:
            continue
        others = [name for name in table.columns if name != tags]
        aligned = [name for name in others if _are_aligned(table, name, tags)]
        candidates = aligned or [name for name in others if name in ("text", *_TOKEN_NAMES)]
        if candidates and candidates[0]:
            return _Shape(tags, partial(_from_tags, candidates[0], tags, None))
    return None


def _are_aligned(table: Table, tokens: str, tags: str) -> bool:
    """Whether most rows have as many tags in one column as words in the other."""
    rows = [(_items(row.cell(tokens)), _tags(row.cell(tags))) for row in table.sample if not row.problem]
    aligned = [len(words) == len(labels) > 0 and isinstance(labels[0], str | int) for words, labels in rows]
    return 2 * sum(aligned) > len(rows)


def _offset_shape(table: Table, arguments: ReadingArguments, named: str | None) -> _Shape | None:
    for name in filter(None, [named, *table.columns]):
        spans = (span for cell in filled_cells(table, name) for span in sound_spans(cell))
        if name not in NO_SPANS and any(span.label for span in spans):
            (text,), _ = find_texts(table, arguments, pairs=False)
            return _Shape(name, partial(_from_offsets, text, name), has_offsets=True)
    return None


def _mark_shape(table: Table, is_wanted: bool) -> _Shape | None:
    for name in table.columns:
        texts = [cell for cell in filled_cells(table, name) if isinstance(cell, str)]
        if is_wanted or name == "annotated":
            is_marked = any(unmark(text)[1] for text in texts)
        else:
            is_marked = bool(texts) and sum(map(has_marks, texts)) >= _MARKED_SHARE * len(texts)
        if is_marked:
            return _Shape(name, partial(_from_marks, name))
    return None


def _with_a_row_for_each_text(table: Table, arguments: ReadingArguments, named: str | None) -> Table | None:
    """A table with a row for each span, regrouped by text. None for any other table.

    The columns `start` and `end` may also be times, so they count as offsets only if they fit some column's words.
    """
    column = named or next((name for name in ("label", "entity", "type", "tag") if name in table.columns), None)
    if not (column and has_offsets(table.columns)):
        return None

    def records(row: Row) -> list[dict[str, Any]]:
        numbers = {key: cell for key, cell in row.cells.items() if as_number(cell) is not None}
        has_span = is_filled(row.cell(column)) or has_offsets(numbers)
        return [numbers | {"label": row.cell(column)}] if has_span else []

    def fits(key: str) -> bool:
        return lie_on_words((str(row.cell(key)), sound_spans(records(row))) for row in table.sample)

    def rows(text: str) -> Iterator[Row]:
        by_text: dict[str, Row] = {}
        for row in table.rows:
            if row.problem or row.is_empty:
                yield row
            else:
                first = by_text.setdefault(str(row.cell(text)), Row(row.place, row.cells | {column: []}))
                first.cells[column].extend(records(row))
        yield from by_text.values()

    candidates = [column_key(arguments.text_column)] if arguments.text_column else list(table.columns)
    text = next(filter(fits, candidates), None)
    if text is None:
        return None
    kept = {key: name for key, name in table.columns.items() if key in (text, column, *_INTENT_NAMES)}
    return replace(table, columns=kept, rows=rows(text))


def _items(cell: Any) -> list[Any]:
    found = structure(cell)
    if isinstance(found, str):
        return found.split()
    return found if isinstance(found, list) else []


def _tags(cell: Any) -> list[Any]:
    """A cell's tags. In a string, commas may stand between them as well as spaces."""
    found = structure(cell)
    return re.findall(r"[^\s,]+|(?<!\S),(?!\S)", found) if isinstance(found, str) else _items(found)


def _from_tags(tokens: str, column: str, names: Sequence[str] | None, row: Row) -> Annotated:
    """The text and spans of words tagged in IOB1, IOB2 or BILOU. Neighbours with one unprefixed tag are one span."""
    words = [str(word) for word in _items(row.cell(tokens))]
    tags = _tags(row.cell(column))
    if len(words) != len(tags):
        raise ValueError(f"there are {len(words)} words and {len(tags)} tags")
    if names and all(tag in range(len(names)) for tag in tags):
        tags = [names[tag] for tag in tags]
    if any(as_number(tag) is not None for tag in tags):
        raise ValueError(f"{column} has numbers, and no names for them. Save the tags as names, such as O and B-date.")
    spans: list[WrittenSpan] = []
    open_type = None
    start = 0
    for word, tag in zip(words, tags, strict=True):
        prefix, kind = split_tag(label_text(tag))
        end = start + len(word)
        if kind and kind == open_type and prefix not in ("B", "U", "S"):
            spans[-1] = spans[-1]._replace(end=end)
        elif kind:
            spans.append(WrittenSpan(start, end, kind))
        open_type = None if prefix in ("L", "E", "U", "S") else kind
        start = end + 1
    return " ".join(words), spans


def _from_marks(column: str, row: Row) -> Annotated:
    text, entities = unmark(str(row.cell(column) or ""))
    return text, read_spans(entities)


def _from_offsets(text_column: str, column: str, row: Row) -> Annotated:
    cell = structure(row.cell(column))
    spans = read_spans(cell)
    items = cell if isinstance(cell, list) else [cell]
    if not spans and any(is_filled(item) and not isinstance(item, list | Mapping) for item in items):
        raise ValueError(f'{column} is "{harmless(str(cell))[:40]}", which is no list of spans')
    return str(row.cell(text_column) or ""), spans


def _intent(table: Table, row: Row, column: str) -> str | None:
    cell = row.cell(column)
    if type(cell) is int and column in table.classes:
        cell = dict(enumerate(table.classes[column])).get(cell)  # The Hub marks a row with no label as -1.
    return _only_label(cell)


def _intent_beside_spans(cell: Any) -> str | None:
    """The intent in a cell of spans. An annotation from Label Studio has both."""
    return _only_label(cell.get("choices")) if isinstance(cell, Mapping) else None


def _only_label(cell: Any) -> str | None:
    label = written_label(cell) if is_filled(cell) else ()
    names = {label_text(label)} if isinstance(label, str) else set(label)
    if len(names) > 1:
        raise ValueError(f"there are {len(names)} intents, and a tagger takes one")
    return next(iter(names), None)
