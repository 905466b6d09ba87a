"""From labels as they are written to a task, and to each label's value in that task."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ..formats.rows import as_number, column_key, harmless
from ..models.task import Task
from .columns import CLASS_NAMES, SCORE_NAMES
from .examples import BadRows, Example

logger = logging.getLogger(__name__)

Written = str | tuple[str, ...]
"""One cell's text, or the labels of a list."""
_FEW = 10
_IMBALANCE = 4
_SEPARATORS = "|;,"
_ITEM = r"""'([^']*)'|"([^"]*)"|(-?[\d.]+)"""
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM})(?:[,\s]+|(?=\])))*\]")
_NAME_OF_CODES = re.compile("class|categor|code|topic|section")
_UNLABELLED = "-1"
"""How the Hub marks a row that has no label."""


class LabelColumn(NamedTuple):
    source: str
    name: str = "label"
    classes: Sequence[str] = ()
    """Their order, where the table gives one."""
    separator: str | None = None


def written_label(cell: Any) -> Written:
    """A list that was printed into a cell, as pandas does it, is a list too."""
    if isinstance(cell, list | tuple | set):
        return tuple(filter(None, map(label_text, cell)))
    text = "" if cell is None else harmless(str(cell))
    if text.startswith("[") and _PRINTED_LIST.fullmatch(text):
        return written_label(list(map("".join, re.findall(_ITEM, text))))
    return text


def label_text(cell: Any) -> str:
    """Without stray spaces, and with 1.0 and "1,0" as 1."""
    text = "" if cell is None else harmless(str(cell))
    return text[:-2] if text.endswith((".0", ",0")) and as_number(text) is not None else text


def label_key(name: str) -> str:
    """Labels that differ only in letter case, spacing or a full stop at the end are one."""
    return column_key(re.sub(r"(?<=\w)\.$", "", name))


def is_imbalanced(class_sizes: Any) -> bool:
    return len(class_sizes) > 0 and max(class_sizes) > _IMBALANCE * min(class_sizes)


def choose_task(counts: Counter[Written], column: LabelColumn, kind: str) -> Task:
    """The task of the training labels. `kind` is the user's choice, or "auto"."""
    texts = {label for label in counts if isinstance(label, str) and label}
    lists = [label for label in counts if not isinstance(label, str)]
    if not (texts or any(lists)):
        raise ValueError(f"{column.source} has no rows to train on. Give a table or trees with labels.")
    if kind == "auto":
        sizes = {len(names) for names in _name_lists(lists, None).values()} - {0}
        is_several = column.separator or max(sizes, default=1) > 1 or (lists and column.classes and () in lists)
        is_several = is_several or (not column.classes and _are_separated(texts, column))
        kind = (
            "multi_label"
            if is_several
            else "regression"
            if _are_scores(texts, counts.total(), column)
            else "classification"
        )
    if kind == "regression":
        _check_commas(texts, column)
        return Task("regression")
    names = _name_lists(counts, _separator(texts, column, column.classes) if kind == "multi_label" else None)
    sizes_by_name: Counter[str] = Counter()
    for label, count in counts.items():
        sizes_by_name.update(dict.fromkeys(names[label], count))
    classes = tuple(column.classes) or _name_classes(sizes_by_name, counts.total(), column.source)
    return Task("multi_label" if kind == "multi_label" else "classification", classes)


def label_values(labels: Collection[Written], task: Task, column: LabelColumn) -> dict[Written, Any]:
    """For each label, its value in the task, or the text of its problem, or None if it marks a row as unlabelled."""
    if task.is_score:
        return {label: _score(label, column) for label in labels}
    texts = [label for label in labels if isinstance(label, str)]
    names = _name_lists(labels, _separator(texts, column, task.labels) if task.is_multi_label else None)
    numbers = _class_numbers({label_key(name) for listed in names.values() for name in listed}, task, column)

    def value(label: Written) -> Any:
        keys = list(map(label_key, names[label]))
        if keys == [_UNLABELLED] and numbers.get(_UNLABELLED, 0) is None:
            return None
        if unknown := [name for name, key in zip(names[label], keys, strict=True) if numbers.get(key) is None]:
            return (
                f'label "{unknown[0][:80]}" is not one of {", ".join(task.labels[:20])}{", ..." * (len(numbers) > 20)}'
            )
        if task.is_multi_label:
            return task.multi_hot(numbers[key] for key in keys)
        if len(set(keys)) != 1:
            return f"there are {len(keys)} labels, and this task takes one" if keys else f"there is no {column.name}"
        return numbers[keys[0]]

    return {label: value(label) for label in labels}


def with_values(examples: Sequence[Example], task: Task, column: LabelColumn, bad_rows: BadRows) -> list[Example]:
    """The examples that have a label, with its value in place of its text."""
    values = label_values({example.label for example in examples}, task, column)
    for example in examples:
        if isinstance(problem := values[example.label], str):
            bad_rows.report(example.place, problem)
    report_unlabelled([example.place for example in examples if values[example.label] is None])
    valued = (example._replace(label=values[example.label]) for example in examples)
    return [example for example in valued if not isinstance(example.label, str | None)]


def report_unlabelled(places: Sequence[str]) -> None:
    if places:
        logger.warning(f"{len(places):,} row(s) have the label -1, and are left out as unlabelled. First: {places[0]}.")


def _score(label: Written, column: LabelColumn) -> float | str:
    if (number := as_number(label)) is not None:
        return number
    return f'label "{label}" is not a number' if label else f"there is no {column.name}"


def _class_numbers(found: set[str], task: Task, column: LabelColumn) -> dict[str, Any]:
    """A class goes by its name or, unless names are numbers, by its number."""
    numbers: dict[str, Any] = {label_key(name): number for number, name in enumerate(task.labels)}
    has_numeric_names = any(as_number(name) is not None for name in task.labels)
    is_complete = len(found) > len(task.labels) or not any(as_number(key) is not None for key in found - {_UNLABELLED})
    if has_numeric_names or is_complete:  # Otherwise -1 may well be a class, as it is beside 0 and 1.
        numbers.setdefault(_UNLABELLED, None)
    if not has_numeric_names:
        start = int(str(len(task.labels)) in found and "0" not in found)
        by_number = {str(number): number - start for number in range(start, start + len(task.labels))}
        if used := [f"{key} = {task.labels[number]}" for key, number in by_number.items() if key in found]:
            logger.info(f"{column.source}: reading numbers as classes counted from {start}: {', '.join(used[:20])}.")
        numbers.update(by_number)
    return numbers


def _name_lists(labels: Collection[Written], separator: str | None) -> dict[Written, list[str]]:
    """The names in each label. Lists that all have one length and hold only 0 and 1 are a flag for each class."""
    lists = [label for label in labels if not isinstance(label, str)]
    are_flags = len(set(map(len, lists))) == 1 and len(lists[0]) > 1 and all(set(one) <= {"0", "1"} for one in lists)

    def names(label: Written) -> list[str]:
        if isinstance(label, str):
            return list(filter(None, map(label_text, label.split(separator) if separator else [label])))
        return [str(number) for number, flag in enumerate(label) if flag == "1"] if are_flags else list(label)

    return {label: names(label) for label in labels}


def _separator(texts: Collection[str], column: LabelColumn, classes: Sequence[str]) -> str | None:
    usual = (mark for mark in _SEPARATORS if mark not in "".join(classes) and any(mark in text for text in texts))
    return column.separator or next(usual, None)


def _are_separated(texts: set[str], column: LabelColumn) -> bool:
    """Whether "a|b" is two labels: it is if most such parts also stand alone, and it may be if parts recur."""
    if not (mark := _separator(texts, column, ())):
        return False
    lists = [text.split(mark) for text in texts if mark in text]
    parts = Counter(label_key(part) for listed in lists for part in listed)
    alone = sum(part in parts for part in set(map(label_key, texts))) / len(parts)
    if all(as_number(mark.join(listed)) is not None for listed in lists):  # Or these are decimal commas.
        may_be_sets = column.name not in SCORE_NAMES and all(first != second for first, second in lists)
        is_doubtful = may_be_sets and (alone >= 0.5 or column.name.endswith("s"))
    elif alone > 0.5:
        return True
    else:
        is_doubtful = max(parts.values()) > 1 or alone > 0 or mark == "|"
    if is_doubtful:
        raise ValueError(
            f'{column.source}: "{mark.join(min(lists))}" in {column.name} may be one label or several. For several, '
            f'pass --task multi_label --label_separator "{mark}". For one, pass --task classification or regression.'
        )
    return False


def _are_scores(texts: set[str], rows: int, column: LabelColumn) -> bool:
    """Fractions are scores, and a few whole numbers classes. Beyond that, only the column's name can tell."""
    numbers = [number for text in set(map(label_text, texts)) if (number := as_number(text)) is not None]
    if column.classes or 2 * len(numbers) <= len(set(map(label_text, texts))):
        return False
    has_fractions = any(number % 1 for number in numbers)
    if column.name in SCORE_NAMES:
        return has_fractions or len(numbers) > 2
    if has_fractions:  # Codes such as 1.1 and 1.10 are no numbers.
        are_few = len(numbers) <= min(_FEW, rows // 4) and min(numbers) > 1 and any(number % 0.25 for number in numbers)
        is_doubtful = are_few or len(set(numbers)) < len(numbers) or bool(_NAME_OF_CODES.search(column.name))
    else:
        is_doubtful = len(numbers) > _FEW and column.name not in CLASS_NAMES
    if is_doubtful:
        raise ValueError(
            f"{column.source}: {column.name} holds {len(numbers):,} different numbers, which may be classes or scores. "
            "Pass --task classification or --task regression."
        )
    return has_fractions


def _check_commas(texts: set[str], column: LabelColumn) -> None:
    with_comma = sorted(text for text in texts if "," in text)
    if with_comma and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) for text in with_comma):
        raise ValueError(
            f'{column.source}: the comma in the score "{with_comma[0]}" may mark thousands or decimals. Save the '
            "scores with a decimal point and no other separator."
        )


def _name_classes(counts: Counter[str], rows: int, source: str) -> tuple[str, ...]:
    """Each class under its most frequent spelling. Numbers are in their order. Of two other classes, a rare one is
    class 1, which F1 is about."""
    spellings: dict[str, list[str]] = {}
    for text, _ in counts.most_common():
        spellings.setdefault(label_key(text), []).append(text)
    sizes = {key: sum(counts[text] for text in texts) for key, texts in spellings.items()}
    if len(sizes) < 2 or len(sizes) > max(_FEW, rows // 2):
        raise ValueError(
            f"{source} has {len(sizes):,} different label(s) in {rows:,} rows. A model needs two or more classes, with "
            "several rows each. Check --label_column."
        )
    keys = sorted(sizes.keys() - _no_classes(sizes), key=lambda key: (as_number(key) or 0, key))
    for key in keys:
        if len(spellings[key]) > 1:
            logger.info(f"{source}: reading the labels {', '.join(spellings[key])} as one.")
    if rare := [f'"{spellings[key][0]}"' for key in keys if sizes[key] < 3]:
        logger.warning(f"{source}: {len(rare):,} label(s) have too few rows to learn, such as {', '.join(rare[:5])}.")
    if len(keys) == 2 and as_number(keys[0]) is None and is_imbalanced([sizes[key] for key in keys]):
        keys.sort(key=sizes.__getitem__, reverse=True)
    return tuple(spellings[key][0] for key in keys)


def _no_classes(sizes: dict[str, int]) -> set[str]:
    """A label that occurs once and is nearly a common one, such as `postive`, is a typo, and its row is reported.
    -1 marks unlabelled rows beside names or the classes 0, 1, 2 and so on, but not in a scale such as -1, 0, 1."""
    from rapidfuzz import fuzz, process

    common = [key for key, size in sizes.items() if size >= _FEW]
    are_numbers = bool(common) and all(as_number(key) is not None for key in common)
    lone = [key for key, size in sizes.items() if size == 1 and as_number(key) is None]
    typos = {
        key
        for key in lone
        if are_numbers
        or (not key[-1].isdigit() and process.extractOne(key, common, scorer=fuzz.ratio, score_cutoff=75))
    }
    numbers = {number for key in sizes.keys() - {_UNLABELLED} if (number := as_number(key)) is not None}
    are_class_numbers = max(numbers, default=0) > 1 and numbers | {0} == set(range(len(numbers | {0})))
    return typos | {_UNLABELLED} if are_class_numbers or (not numbers and len(sizes) > 2) else typos
