"""How many answers are left, and how many of those are right, when low scores are set aside with `--min_score`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from ..models.task import Task

TARGETS = (0.9, 0.95, 0.99)
_CUT_OFFS = np.append(np.arange(1000) / 1000, [0.9995, 0.9999])  # Short enough to be printed exactly.
_FEWEST_KEPT = 10


class Coverage(NamedTuple):
    """At each cut-off that keeps enough answers to judge by. An answer is a row's class, or one of its given labels."""

    min_scores: np.ndarray
    kept: np.ndarray
    right: np.ndarray
    answers: int


def coverage(task: Task, probabilities: np.ndarray, labels: np.ndarray) -> Coverage:
    predicted = task.decide(probabilities)
    if task.is_multi_label:
        scores, is_right = probabilities[predicted], labels[predicted] > 0
    else:
        scores, is_right = probabilities.max(axis=1), predicted == labels
    kept, right = (len(some) - np.searchsorted(np.sort(some), _CUT_OFFS) for some in (scores, scores[is_right]))
    enough = kept >= _FEWEST_KEPT
    return Coverage(_CUT_OFFS[enough], kept[enough], right[enough], len(scores))


def cut_offs(task: Task, curve: Coverage) -> list[dict[str, Any]]:
    """For each of `TARGETS`, the lowest `min_score` that reaches it, or None.

    Fewer than 100 answers cannot show that 99% are right, and so on.
    `at_least` is the lower end of the accuracy's 95% Clopper-Pearson interval.
    """
    table = []
    for target in TARGETS:
        row: dict[str, Any] = {"target": target, "of": "labels" if task.is_multi_label else "rows", "min_score": None}
        needed = round(1 / (1 - target))
        row["too_few"], are_enough = curve.answers < needed, curve.kept >= needed
        if len(reaching := np.flatnonzero(are_enough & (curve.right / curve.kept >= target))):
            first = reaching[0]
            kept, right = int(curve.kept[first]), int(curve.right[first])
            row.update(min_score=float(curve.min_scores[first]), kept=kept, share=kept / curve.answers)
            row.update(accuracy=right / kept, at_least=float(stats.beta.ppf(0.025, right, kept - right + 1)))
        table.append(row)
    return table


def describe(table: Sequence[dict[str, Any]]) -> str:
    """For a terminal."""
    if not table:
        return ""
    unit = table[0]["of"]
    if all(row["min_score"] is None for row in table):
        return f"No --min_score keeps {_FEWEST_KEPT} or more {unit} of which {TARGETS[0]:.0%} are right."
    lines = [f"{'to be right on':<16}{'--min_score':>11}{f'{unit} kept':>20}"]
    for row in table:
        if row["min_score"] is None:
            why = f"too few {unit} to tell" if row["too_few"] else "not reached"
            lines.append(f"{row['target']:<16.0%}{why}")
        else:
            kept = f"{row['kept']:,} ({row['share']:.1%})"
            lines.append(f"{row['target']:<16.0%}{row['min_score']:>11g}{kept:>20}")
    return "\n".join(lines)
