"""What a cell of labels says: one label, or several, in a structure or with a mark between them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

from ...formats.plain_texts import fasttext_labels
from ...formats.rows import as_number, column_key, harmless
from ...formats.structures import structure
from .written_spans import sound_spans

Written = str | tuple[str, ...]
"""One cell's text, or the labels of a structure."""
YES_OR_NO = {"1": True, "true": True, "0": False, "false": False, "": False}
SAME = {"1", "true", "yes", "duplicate", "is_duplicate", "paraphrase", "same", "similar", "equivalent", "match"}
"""The keys of the labels which say that a pair's texts belong together. `DIFFERENT` has those that say the opposite."""
DIFFERENT = {"0", "false", "no", "different", "not_duplicate"}
SEPARATORS = "|;,"

_FIELDS_WITH_LABELS = ("label", "labels", "choices", "taxonomy", "result", "value", "name", "intent", "category")
_SPANS = (
    "the labels are on spans of words, and this task takes labels of whole texts. Pass --task token_classification."
)


class LabelColumn(NamedTuple):
    source: str
    name: str = "label"
    classes: Sequence[str] = ()
    """The classes in order, where the table gives them."""
    separator: str | None = None


def written_label(cell: Any) -> Written:
    """The cell's text, or the labels of its structure. Raises ValueError if they are not labels of a whole text."""
    found = structure(cell)
    if isinstance(found, list | Mapping):
        # Label Studio has the choices about a whole text beside the spans.
        has_choices = isinstance(found, Mapping) and found.get("choices")
        if not has_choices and sound_spans(found):
            raise ValueError(_SPANS)
        return tuple(_labels_in(found))
    text = "" if cell is None else harmless(str(cell))
    if text.startswith("__label__"):
        names = fasttext_labels(text)
        if len(names) > 1:
            return tuple(f"__label__{name}" for name in names)
    return text


def label_text(cell: Any) -> str:
    """The cell as a label: without stray spaces, and with 1.0 and "1,0" as 1."""
    text = "" if cell is None else harmless(str(cell))
    return text[:-2] if text.endswith((".0", ",0")) and as_number(text) is not None else text


def label_key(name: str) -> str:
    """The key that labels share if they differ only in letter case, spacing or a full stop at the end."""
    return column_key(re.sub(r"(?<=\w)\.$", "", name))


def cut(text: str, mark: str | None, whole: Collection[str] = ()) -> list[str]:
    """The labels between the marks. Those whose keys are in `whole` may hold the mark themselves."""
    if not mark:
        name = label_text(text)
        return [name] if name else []
    parts = text.split(mark)
    names = []
    while parts:
        size = len(parts) if whole else 1
        while size > 1 and label_key(mark.join(parts[:size])) not in whole:
            size -= 1
        names.append(label_text(mark.join(parts[:size])))
        parts = parts[size:]
    return list(filter(None, names))


def never_apart(texts: Collection[str], mark: str | None) -> set[str]:
    """The keys of labels with commas in them, as in "Bills, fees and refunds": their parts never occur apart."""
    if not mark or mark.strip() != ",":
        return set()
    rows = [list(map(label_key, text.split(", "))) for text in texts]
    before = defaultdict(set)
    after = defaultdict(set)
    for first, second in chain.from_iterable(pairwise(["", *row, ""]) for row in rows):
        after[first].add(second)
        before[second].add(first)
    wholes = set()
    for row in rows:
        runs = [[row[0]]]
        for first, second in pairwise(row):
            if after[first] == {second} and before[second] == {first}:
                runs[-1].append(second)
            else:
                runs.append([second])
        wholes |= {",_".join(run) for run in runs if len(run) > 1}
    return wholes


def joining_mark(texts: Collection[str], classes: Collection[str]) -> str | None:
    """The mark, if any, at which most texts that have it fall wholly into `classes`, as `billing#login` does."""
    keys = set(map(label_key, classes))
    marks = {mark for text in texts for mark in re.findall(r"\W", text)}

    def joins_classes(text: str, mark: str) -> bool:
        parts = set(map(label_key, cut(text, mark, keys - {label_key(text)})))
        return len(parts) > 1 and parts <= keys

    for mark in sorted(marks, key=lambda mark: (mark == " ", mark)):  # A space is tried last.
        marked = [text for text in texts if mark in text and as_number(text) is None]
        if 2 * sum(joins_classes(text, mark) for text in marked) > len(marked):
            return mark
    return None


def _labels_in(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return _labels_in_record(value)
    if not isinstance(value, list | tuple):
        return list(filter(None, [label_text(value)]))
    return list(chain.from_iterable(map(_labels_in, value)))


def _labels_in_record(record: Mapping[Any, Any]) -> list[str]:
    """The labels in a record: those that it says yes to, or those in a field with a usual name or in its only field."""
    answers = [YES_OR_NO.get(label_text(value).lower()) for value in record.values()]
    usual = [name for name in _FIELDS_WITH_LABELS if name in record]
    is_lone_usual_field = bool(usual) and len(record) == 1
    if None not in answers and not is_lone_usual_field:
        return [label_text(name) for name, has_it in zip(record, answers, strict=True) if has_it]
    if usual:
        return _labels_in(record[usual[0]])
    if len(record) == 1:
        (only,) = record.values()
        return _labels_in(only)
    fields = harmless(", ".join(map(str, record)))[:80]
    raise ValueError(f"the label is a record of {fields}. Name the field, as in --label_column column.field.")


def name_lists(labels: Collection[Written], mark: str | None, whole: Collection[str] = ()) -> dict[Written, list[str]]:
    """The names in each label. Lists that all have one length and hold only 0 and 1 are a flag for each class."""
    lists = [label for label in labels if not isinstance(label, str)]
    have_one_length = len(set(map(len, lists))) == 1
    are_flags = have_one_length and len(lists[0]) > 1 and all(set(one) <= {"0", "1"} for one in lists)

    def names(label: Written) -> list[str]:
        if isinstance(label, str):
            return cut(label, mark, whole)
        if are_flags:
            return [str(number) for number, flag in enumerate(label) if flag == "1"]
        return list(label)

    return {label: names(label) for label in labels}


def separator(texts: Collection[str], column: LabelColumn, classes: Sequence[str]) -> str | None:
    """The mark between labels: the user's, or else one that joins classes, or else a usual one in the texts."""
    keys = set(map(label_key, classes))
    others = [text for text in texts if label_key(text) not in keys]
    usual = next((mark for mark in SEPARATORS if any(mark in text for text in others)), None)
    return column.separator or joining_mark(others, classes or texts) or usual
