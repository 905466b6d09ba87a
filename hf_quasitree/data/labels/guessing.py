"""Whether labels are one to a row, several, or scores. Where a second reading is plausible, the user is asked."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...formats.rows import as_number
from ...tasks.task import Task
from ..columns import CLASS_NAMES, SCORE_NAMES
from .cells import SEPARATORS, LabelColumn, Written, cut, label_key, label_text, name_lists, never_apart, separator
from .classes import FEW, is_placeholder

_CONTRADICTED_SHARE = 0.02
_NAME_OF_CODES = re.compile("class|categor|code|topic|section")


def are_several(texts: set[str], lists: Sequence[Written], column: LabelColumn) -> bool:
    """Whether a row may have several labels. `texts` are the labels written as text, and `lists` the structures."""
    sizes = [len(set(names)) for names in name_lists(lists, None).values()]
    has_several_in_a_list = max(sizes, default=1) > 1
    has_row_without_classes = bool(column.classes) and () in lists
    if column.separator or has_several_in_a_list or has_row_without_classes:
        return True
    return not column.classes and _are_separated(texts, column)


def are_scores(texts: set[str], rows: int, column: LabelColumn) -> bool:
    """Whether the labels are scores. Fractions are, and a few whole numbers are not. Otherwise the name must tell."""
    labels = set(map(label_text, texts))
    numbers = [number for number in map(as_number, labels) if number is not None]
    if column.classes or 2 * len(numbers) <= len(labels):
        return False
    has_fractions = any(number % 1 for number in numbers)
    if column.name in SCORE_NAMES:
        return has_fractions or len(numbers) > 2
    if has_fractions:  # They may be codes, such as 1.1 and 1.10.
        are_few = len(numbers) <= min(FEW, rows // 4)
        look_like_codes = are_few and min(numbers) > 1 and any(number % 0.25 for number in numbers)
        has_two_spellings = len(set(numbers)) < len(numbers)
        is_doubtful = look_like_codes or has_two_spellings or bool(_NAME_OF_CODES.search(column.name))
    else:
        is_doubtful = len(numbers) > FEW and column.name not in CLASS_NAMES
    if is_doubtful:
        raise ValueError(
            f"{column.source}: {column.name} holds {len(numbers):,} different numbers, which may be classes or scores. "
            "Pass --task classification or --task regression."
        )
    return has_fractions


def check_commas(texts: set[str], column: LabelColumn) -> None:
    """Refuses scores whose commas may all mark thousands as well as decimals."""
    with_comma = sorted(text for text in texts if "," in text)
    if with_comma and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) for text in with_comma):
        raise ValueError(
            f'{column.source}: the comma in the score "{with_comma[0]}" may mark thousands or decimals. Save the '
            "scores with a decimal point and no other separator."
        )


def refuse_contradictions(texts: np.ndarray, labels: np.ndarray, column: LabelColumn) -> None:
    """Asks about a table that seems to have a row for each of a text's labels. `texts` has hashes, `labels` codes."""
    _, text_numbers, rows_per_text = np.unique(texts, axis=0, return_inverse=True, return_counts=True)
    distinct_pairs = np.unique(np.column_stack([text_numbers.ravel(), labels]), axis=0)
    labels_per_text = np.bincount(distinct_pairs[:, 0])
    count = np.count_nonzero((rows_per_text > 1) & (rows_per_text == labels_per_text))
    if count >= max(3, _CONTRADICTED_SHARE * len(rows_per_text)):
        raise ValueError(
            f"{column.source}: {count:,} texts come in several rows, each with another {column.name}. If a text has "
            "all of those, pass --task multi_label. To keep the rows apart, pass --task classification."
        )


def refuse_placeholders(task: Task, column: LabelColumn) -> None:
    """Asks about a label such as - that is on too many rows to be passed over, unless the data names it as a class."""
    placeholders = [name for name in task.labels if name != task.none_label and is_placeholder(name, task.labels)]
    if placeholders and len(task.labels) - len(placeholders) > 1 and not column.classes:
        raise ValueError(
            f'{column.source}: many rows have "{placeholders[0]}" in {column.name}. If that is a class, pass '
            f"--task {task.kind}. If it means that they have no label yet, remove those rows."
        )


def _are_separated(texts: set[str], column: LabelColumn) -> bool:
    """Whether "a|b" is two labels: it is if most such parts also stand alone, and it may be if parts recur."""
    mark = separator(texts, column, ())
    if not mark:
        return False
    whole = never_apart(texts, mark)
    cuts = {text: cut(text, mark, whole) for text in texts}
    lists = {text: names for text, names in cuts.items() if len(names) > 1}
    parts = Counter(label_key(part) for names in lists.values() for part in names)
    parts_alone = parts.keys() & set(map(label_key, texts))
    share_alone = len(parts_alone) / max(1, len(parts))
    may_be_decimal_commas = all(as_number(text) is not None for text in lists)
    if may_be_decimal_commas:
        have_different_parts = bool(lists) and all(len(set(names)) > 1 for names in lists.values())
        may_be_sets = have_different_parts and column.name not in SCORE_NAMES
        is_doubtful = may_be_sets and (share_alone >= 0.5 or column.name.endswith("s"))
    elif share_alone > 0.5 and mark in SEPARATORS:
        return True
    else:
        is_doubtful = max(parts.values()) > 1 or share_alone > 0 or mark == "|"
    if is_doubtful:
        raise ValueError(
            f'{column.source}: "{min(lists)}" in {column.name} may be one label or several. For several, '
            f'pass --task multi_label --label_separator "{mark}". For one, pass --task classification.'
        )
    return False
