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
_MOST_NAMES, _LONGEST_NAME = 500, 6


def is_imbalanced(class_sizes: Sequence[int]) -> bool:
    """Among the classes that have rows, and only where a class has enough of them to tell."""
    sizes = [size for size in class_sizes if size]
    return max(sizes, default=0) >= FEW and max(sizes) > _IMBALANCE * min(sizes)


def is_placeholder(name: str, names: Collection[str]) -> bool:
    """Whether a label such as - or N/A stands for a missing one. Among `names` of its own kind, it is a class."""
    key = label_key(name)
    if not _PLACEHOLDER.fullmatch(key):
        return False
    if key == "na":  # North America.
        return not any(len(other) == 2 and other.isupper() and other != name for other in names)
    if key[0] in "-‐–—−":
        return not any(other.startswith("+") for other in names)
    return key[0] not in "?？." or {"!", ",", "，", "。"}.isdisjoint(names)


def commonest_spellings(names: Iterable[str]) -> dict[str, str]:
    """By each name's key."""
    return {label_key(name): name for name, _ in reversed(Counter(names).most_common())}


def name_classes(counts: Counter[str], rows: int, source: str) -> tuple[str, ...]:
    """Each class under its most frequent spelling. Numbers are in their order. Of two other classes, a rare one is
    class 1, which F1 is about."""
    spellings: dict[str, list[str]] = {}
    for text, _ in counts.most_common():
        spellings.setdefault(label_key(text), []).append(text)
    sizes = {key: sum(counts[text] for text in texts) for key, texts in spellings.items()}
    are_no_names = 2 * sum(as_number(key) is not None or key.count("_") > _LONGEST_NAME for key in sizes) > len(sizes)
    if len(sizes) < 2 or len(sizes) > max(FEW if are_no_names else _MOST_NAMES, rows // 2):
        raise ValueError(
            f"{source} has {len(sizes):,} different label(s) in {rows:,} rows. A model needs two or more classes, with "
            "several rows each. Check --label_column."
        )
    placeholders = {key for key, texts in spellings.items() if is_placeholder(texts[0], counts)}
    for key in _rare_among_classes(placeholders, sizes, rows):
        del sizes[key]
    keys = sorted(sizes.keys() - _no_classes(sizes), key=lambda key: (as_number(key) or 0, key))
    for key in keys:
        if len(spellings[key]) > 1:
            logger.info(f"{source}: reading the labels {', '.join(spellings[key])} as one.")
    if rare := [f'"{spellings[key][0]}"' for key in keys if sizes[key] < 3 and max(sizes.values()) >= FEW]:
        logger.warning(f"{source}: {len(rare):,} label(s) have too few rows to learn, such as {', '.join(rare[:5])}.")
    if len(keys) == 2 and as_number(keys[0]) is None and is_imbalanced([sizes[key] for key in keys]):
        keys.sort(key=sizes.__getitem__, reverse=True)
    return tuple(spellings[key][0] for key in keys)


def class_numbers(found: set[str], task: Task, column: LabelColumn) -> dict[str, int | None]:
    """A class goes by its name or, unless names are numbers, by its number."""
    numbers: dict[str, int | None] = {label_key(name): number for number, name in enumerate(task.labels)}
    has_numeric_names = any(as_number(name) is not None for name in task.labels)
    is_complete = len(found) > len(task.labels) or not any(as_number(key) is not None for key in found - {UNLABELLED})
    if has_numeric_names or is_complete:  # Otherwise -1 may well be a class, as it is beside 0 and 1.
        numbers.setdefault(UNLABELLED, None)
    if not has_numeric_names:
        start = int(str(len(task.labels)) in found and "0" not in found)
        by_number = {str(number): number - start for number in range(start, start + len(task.labels))}
        if used := [f"{key} = {task.labels[number]}" for key, number in by_number.items() if key in found]:
            logger.info(f"{column.source}: reading numbers as classes counted from {start}: {', '.join(used[:20])}.")
        numbers.update(by_number)
    return numbers


def _rare_among_classes(placeholders: set[str], sizes: dict[str, int], rows: int) -> set[str]:
    """Those that are on few rows. Beside a single class, as - is beside x, a placeholder is the other class."""
    class_sizes = [size for key, size in sizes.items() if key not in placeholders]
    if len(class_sizes) < 2:
        return set()
    return {key for key in placeholders if sizes[key] < max(_PLACEHOLDER_SHARE * rows, min(class_sizes) / 2)}


def _no_classes(sizes: dict[str, int]) -> set[str]:
    """A label that occurs once and is nearly a common one, such as `postive`, is a typo, and its row is reported.
    -1 marks unlabelled rows beside names or the classes 0, 1, 2 and so on, but not in a scale such as -1, 0, 1."""
    from rapidfuzz import fuzz, process

    common = [key for key, size in sizes.items() if size >= FEW]
    are_numbers = bool(common) and all(as_number(key) is not None for key in common)
    lone = [key for key, size in sizes.items() if size == 1 and as_number(key) is None]
    typos = {
        key
        for key in lone
        if are_numbers
        or (not key[-1].isdigit() and process.extractOne(key, common, scorer=fuzz.ratio, score_cutoff=75))
    }
    numbers = {number for key in sizes.keys() - {UNLABELLED} if (number := as_number(key)) is not None}
    are_class_numbers = max(numbers, default=0) > 1 and numbers | {0} == set(range(len(numbers | {0})))
    return typos | {UNLABELLED} if are_class_numbers or (not numbers and len(sizes) > 2) else typos
