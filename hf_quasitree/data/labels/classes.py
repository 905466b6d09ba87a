"""The classes that written labels name: their spelling and order, their numbers, and what is no class."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from ...formats.rows import as_number
from ...tasks.task import Task
from .cells import LabelColumn, label_key

logger = logging.getLogger(__name__)

FEW = 10
UNLABELLED = "-1"
"""How the Hub marks a row that has no label."""
_PLACEHOLDER = re.compile(r"[-‐–—−_.…]+|[?？]+|#?n[/.]a|na|<na>|nan|null|\\n|tbd|todo")
"""The keys of what people and programs put in a cell that they have no label for."""
_PLACEHOLDER_SHARE = 0.1
_IMBALANCE = 4
_MOST_NAMES = 500
_LONGEST_NAME = 6
"""The most spaces in a label that is a name. A label with more is a text."""


def is_imbalanced(class_sizes: Sequence[int]) -> bool:
    """Whether the largest class far outnumbers the smallest that has rows, and has enough rows to show it."""
    sizes = [size for size in class_sizes if size]
    return max(sizes, default=0) >= FEW and max(sizes) > _IMBALANCE * min(sizes)


def is_placeholder(name: str, names: Collection[str]) -> bool:
    """Whether a label such as - or N/A stands for a missing one. Among `names` of its own kind, it is a class."""
    key = label_key(name)
    if not _PLACEHOLDER.fullmatch(key):
        return False
    if key == "na":  # Beside other codes of two capitals, NA is North America.
        return not any(len(other) == 2 and other.isupper() and other != name for other in names)
    if key[0] in "-‐–—−":
        return not any(other.startswith("+") for other in names)
    if key[0] in "?？.":
        return {"!", ",", "，", "。"}.isdisjoint(names)
    return True


def commonest_spellings(names: Iterable[str]) -> dict[str, str]:
    """The commonest spelling of each name, by its `label_key`."""
    return {label_key(name): name for name, _ in reversed(Counter(names).most_common())}


def name_classes(counts: Counter[str], rows: int, source: str) -> tuple[str, ...]:
    """The classes in order, each under its most frequent spelling.

    Numbers are in their own order. Of two classes with names, a rare one is class 1, which F1 is about.
    """
    spellings: dict[str, list[str]] = {}
    for text, _ in counts.most_common():
        spellings.setdefault(label_key(text), []).append(text)
    sizes = {key: sum(counts[text] for text in texts) for key, texts in spellings.items()}
    numbers_or_texts = sum(as_number(key) is not None or key.count("_") > _LONGEST_NAME for key in sizes)
    are_names = 2 * numbers_or_texts <= len(sizes)
    most_classes = max(_MOST_NAMES if are_names else FEW, rows // 2)
    if not 2 <= len(sizes) <= most_classes:
        raise ValueError(
            f"{source} has {len(sizes):,} different label(s) in {rows:,} rows. A model needs two or more classes, with "
            "several rows each. Check --label_column."
        )
    placeholders = {key for key, texts in spellings.items() if is_placeholder(texts[0], counts)}
    for key in _rare_among_classes(placeholders, sizes, rows):
        del sizes[key]
    keys = sorted(sizes.keys() - _typos_and_unlabelled(sizes), key=lambda key: (as_number(key) or 0, key))
    for key in keys:
        if len(spellings[key]) > 1:
            logger.info(f"{source}: reading the labels {', '.join(spellings[key])} as one.")
    rare = [f'"{spellings[key][0]}"' for key in keys if sizes[key] < 3]
    if rare and max(sizes.values()) >= FEW:
        logger.warning(f"{source}: {len(rare):,} label(s) have too few rows to learn, such as {', '.join(rare[:5])}.")
    if len(keys) == 2 and as_number(keys[0]) is None and is_imbalanced([sizes[key] for key in keys]):
        keys.sort(key=sizes.__getitem__, reverse=True)
    return tuple(spellings[key][0] for key in keys)


def class_numbers(found: set[str], task: Task, column: LabelColumn) -> dict[str, int | None]:
    """The class for each key that a label may have, with None for the key of unlabelled rows.

    A class goes by its name or, unless the names are numbers, by its number. `found` has the keys that the data has.
    """
    numbers: dict[str, int | None] = {label_key(name): number for number, name in enumerate(task.labels)}
    has_numeric_names = any(as_number(name) is not None for name in task.labels)
    has_surplus_label = len(found) > len(task.labels)
    has_other_numbers = any(as_number(key) is not None for key in found - {UNLABELLED})
    # In any other case, -1 may well be a class, as it is beside 0 and 1.
    if has_numeric_names or has_surplus_label or not has_other_numbers:
        numbers.setdefault(UNLABELLED, None)
    if not has_numeric_names:
        counts_from_one = str(len(task.labels)) in found and "0" not in found
        start = 1 if counts_from_one else 0
        by_number = {str(start + number): number for number in range(len(task.labels))}
        if used := [f"{key} = {task.labels[number]}" for key, number in by_number.items() if key in found]:
            logger.info(f"{column.source}: reading numbers as classes counted from {start}: {', '.join(used[:20])}.")
        numbers.update(by_number)
    return numbers


def _rare_among_classes(placeholders: set[str], sizes: dict[str, int], rows: int) -> set[str]:
    """The placeholders that few rows have. Beside a single class, as - is beside x, one is the other class."""
    class_sizes = [size for key, size in sizes.items() if key not in placeholders]
    if len(class_sizes) < 2:
        return set()
    return {key for key in placeholders if sizes[key] < max(_PLACEHOLDER_SHARE * rows, min(class_sizes) / 2)}


def _typos_and_unlabelled(sizes: dict[str, int]) -> set[str]:
    """The keys that are no classes."""
    typos = _typos(sizes)
    return typos | {UNLABELLED} if _marks_unlabelled_rows(sizes) else typos


def _typos(sizes: dict[str, int]) -> set[str]:
    """The labels that occur once and are nearly a common one, such as `postive`. Their rows are reported."""
    from rapidfuzz import fuzz, process

    common = [key for key, size in sizes.items() if size >= FEW]
    lone = {key for key, size in sizes.items() if size == 1 and as_number(key) is None}
    classes_are_numbers = bool(common) and all(as_number(key) is not None for key in common)
    if classes_are_numbers:
        return lone
    unnumbered = (key for key in lone if not key[-1].isdigit())
    return {key for key in unnumbered if process.extractOne(key, common, scorer=fuzz.ratio, score_cutoff=75)}


def _marks_unlabelled_rows(sizes: dict[str, int]) -> bool:
    """Whether -1 means "no label". It does beside names or the classes 0, 1, 2, but not in a scale such as -1, 0, 1."""
    numbers = {number for key in sizes.keys() - {UNLABELLED} if (number := as_number(key)) is not None}
    if not numbers:
        return len(sizes) > 2
    from_zero = numbers | {0}
    return max(numbers) > 1 and from_zero == set(range(len(from_zero)))
