"""Labels on words, as tables have them: a tag for each token, marks in the text, or spans of characters."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from ...formats.rows import Row, Table, as_number, column_key, harmless, is_filled
from ...formats.structures import nested_fields, structure
from ...tasks.spans import Marks, Span
from ...tasks.tags import split_tag
from ...text.words import split_sentences
from ..arguments import ReadingArguments
from ..columns import filled_cells, find_texts
from .cells import label_text, written_label

Read = Callable[[Row], tuple[str, list[Span]]]

_TOKEN_NAMES = ("tokens", "words")
_TAG_NAMES = ("ner_tags", "tags", "slots", "labels", "label", "ner")
_INTENT_NAMES = ("intent", "label", "cats", "accept", "category")
_INLINE = re.compile(
    r"\[(?P<slot>\w[\w.-]*) : (?P<value>[^\[\]]+)\]"  # MASSIVE's. The others are Rasa's.
    r"|\[(?P<text>[^\[\]]+)\](?:\((?P<type>[\w-]+)(?::(?!//)[^)]*)?\)"
    r"""|\[?\{[^{}]*?["']entity["']\s*:\s*["'](?P<entity>[^"']+)[^{}]*\}(?:[^\[\]]*\}\])?\]?)"""
)
_MARKED_SHARE = 0.2
_EDGES = (("start", "end"), ("start_offset", "end_offset"), ("start_char", "end_char"))


def span_table(table: Table, arguments: ReadingArguments, *, is_wanted: bool) -> Table | None:
    """The same rows, each with its text and with `Marks` as its label. None if no column has labels on words."""
    if table.is_fixed or not (found := _find_reader(table, arguments, is_wanted)):
        return None
    column, read = found
    named = arguments.label_column and column_key(arguments.label_column)
    if named not in (None, column) and not is_wanted:
        return None
    usual = (name for name in _INTENT_NAMES if name != column and filled_cells(table, name))
    intent = named if named not in (None, column) else next(usual, None)

    def convert(row: Row) -> Row:
        if row.problem or row.is_empty:
            return row._replace(cells={})
        try:
            text, spans = read(row)
            names = _intent(table, row, intent or column, is_beside_spans=not intent)
            cells = {"text": text.strip(), "label": Marks(_checked(text, spans), names)}
        except ValueError as error:
            return Row(row.place, {}, str(error))
        return Row(row.place, cells | {"answer": row.cells.get("answer")})

    form = f"{table.form}{', ' * bool(table.form)}spans from {column}" + f", intents from {intent}" * bool(intent)
    return Table(table.source, form, {"text": "text", "label": "label"}, map(convert, table.rows), is_fixed=True)


def _find_reader(table: Table, arguments: ReadingArguments, is_wanted: bool) -> tuple[str, Read] | None:
    def cells(name: str) -> list[Any]:
        return list(map(structure, filled_cells(table, name)))

    named = [column_key(arguments.label_column)] if arguments.label_column else []
    if tokens := next((name for name in _TOKEN_NAMES if name in table.columns), None):
        for name in (name for name in (*named, *_TAG_NAMES) if name in table.columns):
            rows = [(_items(row.cell(tokens)), _items(row.cell(name))) for row in table.sample if not row.problem]
            if 2 * sum(len(words) == len(tags) > 0 and isinstance(tags[0], str | int) for words, tags in rows) > len(
                rows
            ):
                return name, partial(_from_tags, tokens, name, table.classes.get(name))
    for name in dict.fromkeys([*named, *table.columns]):
        if name not in _TOKEN_NAMES and name != "sents" and any(next(_spans_in(cell), None) for cell in cells(name)):
            (text,), _ = find_texts(table, arguments, False)
            return name, partial(_from_characters, text, name)
    for name in table.columns:
        marked = [bool(_INLINE.search(cell)) for cell in filled_cells(table, name) if isinstance(cell, str)]
        if any(marked) and (is_wanted or name == "annotated" or sum(marked) >= _MARKED_SHARE * len(marked)):
            return name, partial(_from_marks, name)
    return None


def _items(cell: Any) -> list[Any]:
    found = structure(cell)
    return found.split() if isinstance(found, str) else found if isinstance(found, list) else []


def _from_tags(tokens: str, column: str, names: Sequence[str] | None, row: Row) -> tuple[str, list[Span]]:
    """IOB1, IOB2 and BILOU alike. Neighbours with one tag that has no prefix are one span."""
    words, tags = [str(word) for word in _items(row.cell(tokens))], _items(row.cell(column))
    if len(words) != len(tags):
        raise ValueError(f"there are {len(words)} words and {len(tags)} tags")
    if names and all(tag in range(len(names)) for tag in tags):
        tags = [names[tag] for tag in tags]
    if any(as_number(tag) is not None for tag in tags):
        raise ValueError(f"{column} has numbers, and no names for them. Save the tags as names, such as O and B-date.")
    spans: list[Span] = []
    open_type = None
    for start, word, tag in zip(accumulate((len(word) + 1 for word in words), initial=0), words, tags, strict=False):
        place, kind = split_tag(label_text(tag))
        if kind and kind == open_type and place not in ("B", "U", "S"):
            spans[-1] = spans[-1]._replace(end=start + len(word))
        elif kind:
            spans.append(Span(start, start + len(word), kind))
        open_type = None if place in ("L", "E", "U", "S") else kind
    return " ".join(words), spans


def _from_marks(column: str, row: Row) -> tuple[str, list[Span]]:
    marked, text, done, spans = str(row.cell(column) or ""), "", 0, []
    for mark in _INLINE.finditer(marked):
        text, words = text + marked[done : mark.start()], mark["value"] or mark["text"]
        spans.append(Span(len(text), len(text) + len(words), mark["slot"] or mark["type"] or mark["entity"]))
        text, done = text + words, mark.end()
    return text + marked[done:], spans


def _from_characters(text_column: str, column: str, row: Row) -> tuple[str, list[Span]]:
    cell = structure(row.cell(column))
    annotations = [one for one in cell if isinstance(one, Mapping) and "result" in one] if type(cell) is list else []
    if len({frozenset(_spans_in(one)) for one in annotations if not one.get("was_cancelled")}) > 1:
        raise ValueError("the annotations disagree")
    return str(row.cell(text_column) or ""), list(_spans_in(cell))


def _spans_in(value: Any) -> Iterator[Span]:
    """`[start, end, label]` and records with such fields, however deep they lie."""
    if isinstance(value, Mapping):
        label = next((value[name] for name in ("label", "labels", "entity", "type") if value.get(name)), None)
        edges = next(([value[name] for name in names] for names in _EDGES if set(names) <= value.keys()), None)
        if edges and label:
            for name in label if isinstance(label, list) else [label]:
                yield from _spans_in([*edges, str(name)])
        else:
            yield from _spans_in([inner for inner in value.values() if isinstance(inner, Mapping | list | tuple)])
    elif isinstance(value, list | tuple):
        if len(value) == 3 and all(str(edge).isdigit() for edge in value[:2]) and not str(value[2]).isdigit():
            yield Span(int(value[0]), int(value[1]), label_text(value[2]))
        else:
            yield from (span for inner in value for span in _spans_in(inner))


def _intent(table: Table, row: Row, column: str, *, is_beside_spans: bool) -> str | None:
    """Label Studio has it among the spans, as `choices`."""
    cell = row.cell(column)
    if is_beside_spans:
        annotations = [one for one in structure(cell) if isinstance(one, Mapping)] if type(cell) is list else []
        results = (result for one in annotations for result in one.get("result", ()))
        cell = [value for result in results for name, value in nested_fields(result) if name == "value.choices"]
    elif type(cell) is int and column in table.classes:
        cell = table.classes[column][cell]
    label = written_label(cell) if is_filled(cell) else ()
    names = {label_text(label)} if isinstance(label, str) else set(label)
    if len(names) > 1:
        raise ValueError(f"there are {len(names)} intents, and a tagger takes one")
    return next(iter(names), None)


def _checked(text: str, spans: list[Span]) -> tuple[Span, ...]:
    """In order, without spaces at their ends, and counted in the stripped text."""
    words = [offsets for sentence in split_sentences(text) for offsets in sentence.offsets or ()] if spans else []
    starts, ends, lead, found = (
        {start for start, _ in words},
        {end for _, end in words},
        len(text) - len(text.lstrip()),
        [],
    )
    for start, end, label in sorted(set(spans)):
        inside = [at for at in range(start, min(end, len(text))) if text[at].isprintable() and not text[at].isspace()]
        if end > len(text) or not inside or inside[0] not in starts or inside[-1] + 1 not in ends:
            quoted = harmless(text[start:end])[:60]
            raise ValueError(f'the span {start}-{end}, "{quoted}" ({label}), does not start and end where words do')
        found.append(Span(inside[0] - lead, inside[-1] + 1 - lead, label))
    for first, second in pairwise(found):
        if second.start < first.end:
            raise ValueError(
                f"the {first.label} at {first.start + lead} and the {second.label} at {second.start + lead} overlap"
            )
    return tuple(found)
