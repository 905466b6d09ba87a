"""The spans in a cell, as annotation tools write them: lists such as `[4, 9, "town"]`, and records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...formats.rows import as_number, harmless
from ...formats.structures import structure

ROLE_MARK = ":"
"""The mark between a type and its role, as in `room:source`."""
_EDGE_FIELDS = (
    ("startchar", "endchar"),
    ("charstart", "charend"),
    ("start", "end"),
    ("startoffset", "endoffset"),
    ("begin", "end"),
    ("beginoffset", "endoffset"),
    ("startindex", "endindex"),
    ("startidx", "endidx"),
    ("startpos", "endpos"),
    ("offset", "length"),
)
"""The names of a span's two offsets, in lower case and without underscores, as `_fields` gives them."""
_PLACE_FIELDS = ("span", "location", "position", "offsets", "points")
"""The fields that hold a span's offsets apart from the label."""
_LABEL_FIELDS = ("label", "labels", "entity", "entitygroup", "entitytype", "type", "category", "tag")
UNLEARNED_FIELDS = ("group", "children")
"""Rasa's groups and LUIS's nested entities, for which a tagger has no place."""
NO_SPANS = ("tokens", "words", "sents", "sentences", "relations")
"""The fields and columns that have offsets, but hold no labelled spans."""


class WrittenSpan(NamedTuple):
    """A span whose offsets are still counted in the file's own way."""

    start: int
    end: int
    label: str
    quote: str = ""
    """The span's words, where the file repeats them."""
    unlearned: str = ""
    """One of `UNLEARNED_FIELDS` that the span has."""


def read_spans(cell: Any) -> list[WrittenSpan]:
    """Every span in a cell, however deep it lies. Raises ValueError for one whose offsets are not whole numbers."""
    value = structure(cell)
    is_lone_span = isinstance(value, list) and len(value) == 3 and _starts_with_offsets(value) and _is_name(value[2])
    return list(_spans_in([value] if is_lone_span else value))


def sound_spans(cell: Any) -> list[WrittenSpan]:
    """The spans of `read_spans`, or none if it fails. This is for telling whether a cell holds spans at all."""
    try:
        return read_spans(cell)
    except ValueError:
        return []


def has_offsets(record: Mapping[Any, Any]) -> bool:
    return _edge_fields(_fields(record)) is not None


def _spans_in(value: Any) -> Iterator[WrittenSpan]:
    if isinstance(value, Mapping):
        yield from _spans_in_record(_fields(value))
    elif isinstance(value, list | tuple):
        for item in value:
            if _is_flat_list(item) and any(as_number(part) is not None for part in item):
                yield _span_of_list(item)
            else:
                yield from _spans_in(item)


def _spans_in_record(fields: dict[str, Any]) -> Iterator[WrittenSpan]:
    edges = _edge_fields(fields)
    if edges and isinstance(fields[edges[0]], list):  # The Hub keeps a list of records as a record of lists.
        lists = {name: value for name, value in fields.items() if isinstance(value, list)}
        yield from _spans_in([dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=False)])
        return
    places = _places(fields)
    if not places:
        has_one_edge = any(name.startswith(("start", "end")) for name in fields)
        if has_one_edge and any(_labels(fields)):
            raise ValueError("a span lacks its start or its end")
        for name, value in fields.items():
            if name not in NO_SPANS:
                yield from _spans_in(value)
    unlearned = next((name for name in UNLEARNED_FIELDS if fields.get(name)), "")
    for place in places:
        for label in _labels(fields):
            yield place._replace(label=place.label or label, unlearned=unlearned)


def _places(fields: dict[str, Any]) -> list[WrittenSpan]:
    """The record's spans, still without its label."""
    quote = fields["text"] if isinstance(fields.get("text"), str) else ""
    if edges := _edge_fields(fields):
        start_field, end_field = edges
        start = _offset(fields[start_field])
        end = _offset(fields[end_field])
        if end_field == "length":
            end += start
        elif end_field == "endpos":  # In LUIS, this is the span's last character.
            end += 1
        return [WrittenSpan(start, end, "", quote)]
    places = list(_spans_in([fields[name] for name in _PLACE_FIELDS if name in fields]))
    return [places[0]._replace(quote=quote)] if quote and len(places) == 1 else places


def _labels(fields: dict[str, Any]) -> list[str]:
    """A record's labels, each with any role. If it has none, that is one empty label."""
    written = next((fields[name] for name in _LABEL_FIELDS if fields.get(name) not in (None, "", [])), "")
    names = [_name(label) for label in (written if isinstance(written, list) else [written])]
    role = _name(fields.get("role"))
    return [f"{name}{ROLE_MARK}{role}" if name and role else name for name in names]


def _span_of_list(items: Sequence[Any]) -> WrittenSpan:
    """The span in a flat list, whose label follows the offsets or else comes first."""
    if _starts_with_offsets(items):
        start, end, *rest = items
        label = rest[0] if rest else ""
    elif len(items) > 2 and _starts_with_offsets(items[1:]):
        first, start, end, *rest = items
        label = rest[0] if rest else first
    else:
        raise ValueError(f"{harmless(str(list(items)))[:60]} is not a start, an end and a label")
    if as_number(label) is not None:
        raise ValueError(f"the label of the span {start}-{end} is a number. Give its name.")
    return WrittenSpan(_offset(start), _offset(end), _name(label))


def _fields(record: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name).lower().replace("_", ""): value for name, value in record.items()}


def _edge_fields(fields: dict[str, Any]) -> tuple[str, str] | None:
    return next(((start, end) for start, end in _EDGE_FIELDS if start in fields and end in fields), None)


def _offset(written: Any) -> int:
    number = as_number(written)
    if number is None or number % 1:
        raise ValueError(f'the offset "{harmless(str(written))[:20]}" of a span is not a whole number')
    return int(number)


def _name(written: Any) -> str:
    if isinstance(written, Mapping):
        return _name(written.get("name"))
    return "" if written is None else harmless(str(written))


def _is_name(item: Any) -> bool:
    return isinstance(item, str) and as_number(item) is None


def _is_flat_list(item: Any) -> bool:
    return isinstance(item, list | tuple) and not any(isinstance(part, Mapping | list | tuple) for part in item)


def _starts_with_offsets(items: Sequence[Any]) -> bool:
    return len(items) > 1 and as_number(items[0]) is not None and as_number(items[1]) is not None
