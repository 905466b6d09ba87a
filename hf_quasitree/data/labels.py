"""From the cells of a label column to classes or scores."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any

from ..formats.tables import as_number, column_key
from .columns import CLASS_NAMES, SCORE_NAMES

logger = logging.getLogger(__name__)

_FEW = 10
_IMBALANCE = 4


def label_text(cell: Any) -> str:
    """Without stray spaces, and with 1.0 and "1,0" as 1."""
    text = "" if cell is None else " ".join(str(cell).split())
    return text[:-2] if text.endswith((".0", ",0")) and as_number(text) is not None else text


def find_label(cell: Any, label_names: tuple[str, ...]) -> float:
    """The class with this name or number or, with no `label_names`, the score."""
    text = label_text(cell)
    label = _classes(label_names).get(column_key(text)) if label_names else as_number(text)
    if label is None:
        raise ValueError(
            f'label "{text}" is not ' + (f"one of {', '.join(label_names)}" if label_names else "a number")
        )
    return label


def is_imbalanced(class_sizes: Any) -> bool:
    return len(class_sizes) > 0 and max(class_sizes) > _IMBALANCE * min(class_sizes)


def holds_scores(counts: Mapping[str, int], column: str, source: str) -> bool:
    """Fractions are scores, and a few whole numbers classes. Of many whole numbers, only the column's name can tell."""
    numbers = [number for text in counts if (number := as_number(text)) is not None]
    if 2 * len(numbers) <= len(counts):
        return False
    if any(number % 1 for number in numbers) or (column in SCORE_NAMES and len(numbers) > 2):
        return True
    if len(numbers) > _FEW and column not in CLASS_NAMES:
        raise ValueError(
            f"{source}: {column} holds {len(numbers)} different whole numbers, which may be classes or scores. "
            "Pass --task classification or --task regression."
        )
    return False


def check_commas(counts: Mapping[str, int], source: str) -> None:
    with_comma = [text for text in counts if "," in text]
    if with_comma and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) for text in with_comma):
        raise ValueError(
            f'{source}: the comma in the score "{with_comma[0]}" may mark thousands or decimals. Save the scores with '
            "a decimal point and no other separator."
        )


def name_classes(counts: Counter[str], source: str) -> tuple[str, ...]:
    """Each class under its most frequent spelling. A lone label that looks like a slip is left out, so that its row
    is reported. Numbers are in their order. Of two other classes, a rare one is class 1, which F1 is about."""
    spellings: dict[str, list[str]] = {}
    for text, _ in counts.most_common():
        spellings.setdefault(column_key(text), []).append(text)
    sizes = {key: sum(counts[text] for text in texts) for key, texts in spellings.items()}
    if len(sizes) < 2 or len(sizes) > max(_FEW, counts.total() // 2):
        raise ValueError(
            f"{source} has {len(sizes):,} different label(s) in {counts.total():,} rows. A model needs two or more "
            "classes, with several rows each. Check --label_column."
        )
    common = [key for key, size in sizes.items() if size >= _FEW]
    are_numbers = bool(common) and all(as_number(key) is not None for key in common)
    keys = []
    for key in sorted(sizes, key=lambda key: (as_number(key) or 0, key)):
        if sizes[key] == 1 and as_number(key) is None and (are_numbers or get_close_matches(key, common, cutoff=0.75)):
            continue
        keys.append(key)
        if len(spellings[key]) > 1:
            logger.info(f"{source}: reading the labels {', '.join(spellings[key])} as one.")
        if sizes[key] < 3:
            logger.warning(f'{source}: the label "{spellings[key][0]}" has only {sizes[key]} row(s), too few to learn.')
    if len(keys) == 2 and as_number(keys[0]) is None and is_imbalanced([sizes[key] for key in keys]):
        keys.sort(key=sizes.__getitem__, reverse=True)
    return tuple(spellings[key][0] for key in keys)


@cache
def _classes(label_names: tuple[str, ...]) -> dict[str, int]:
    by_name = {column_key(name): number for number, name in enumerate(label_names)}
    if any(as_number(name) is not None for name in label_names):
        return by_name
    return {str(number): number for number in range(len(label_names))} | by_name
