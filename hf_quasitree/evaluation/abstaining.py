"""How many answers are left, and how many of those are right, when low scores are set aside with `--min_score`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy import stats

TARGETS = (0.9, 0.95, 0.99)
_CUT_OFFS = np.append(np.arange(1000) / 1000, [0.9995, 0.9999])  # Short enough to be printed exactly.
_FEWEST_KEPT = 10
_CONFIDENCE = 0.95


class Coverage(NamedTuple):
    """At each cut-off that keeps enough answers to judge by. An answer is a row's class, or one of its given labels."""

    min_scores: np.ndarray
    kept: np.ndarray
    right: np.ndarray
    answers: int
    unit: str
    """What the answers are called: "rows" or "labels"."""


def coverage(scores: np.ndarray, is_right: np.ndarray, unit: str) -> Coverage:
    kept, right = (len(some) - np.searchsorted(np.sort(some), _CUT_OFFS) for some in (scores, scores[is_right]))
    enough = kept >= _FEWEST_KEPT
    return Coverage(_CUT_OFFS[enough], kept[enough], right[enough], len(scores), unit)


class CutOff(TypedDict, total=False):
    """The advice for one of `TARGETS`. The fields after `too_few` are there only if there is a `min_score`."""

    target: float
    of: str
    """What the answers are called."""
    min_score: float | None
    too_few: bool
    kept: int
    share: float
    accuracy: float
    at_least: float


def cut_offs(curve: Coverage) -> list[CutOff]:
    """For each of `TARGETS`, the lowest `min_score` that will reach it on new rows, or None.

    The accuracy that was seen is not enough, since 19 right answers of 20 are common at a true 85%. Its lower
    Clopper-Pearson bound, `at_least`, must reach the target. `too_few` says that more rows might show one that does.
    """
    accuracies = curve.right / curve.kept
    bounds = _lower_bound(curve.right, curve.kept)
    table = []
    for target in TARGETS:
        row: CutOff = {"target": target, "of": curve.unit, "min_score": None, "too_few": False}
        reaching = np.flatnonzero(bounds >= target)
        if len(reaching):
            first = reaching[0]
            kept = int(curve.kept[first])
            row.update({"min_score": float(curve.min_scores[first]), "kept": kept, "share": kept / curve.answers})
            row.update({"accuracy": float(accuracies[first]), "at_least": float(bounds[first])})
        else:
            could_be_shown = _lower_bound(curve.answers, curve.answers) >= target
            row["too_few"] = bool(not could_be_shown or (accuracies >= target).any())
        table.append(row)
    return table


def _lower_bound(right: Any, answers: Any) -> Any:
    """The accuracy that the true one exceeds with a confidence of `_CONFIDENCE`."""
    return np.nan_to_num(stats.beta.ppf(1 - _CONFIDENCE, right, answers - right + 1))


def describe(table: Sequence[CutOff]) -> str:
    """For a terminal."""
    if not table:
        return ""
    unit = table[0]["of"]
    lines = [f"{'to be right on':<16}{'--min_score':>11}{f'{unit} kept':>20}"]
    for row in table:
        if row["min_score"] is None:
            why = f"too few {unit} to tell" if row["too_few"] else "not reached"
            lines.append(f"{row['target']:<16.0%}{why}")
        else:
            kept = f"{row['kept']:,} ({row['share']:.1%})"
            lines.append(f"{row['target']:<16.0%}{row['min_score']:>11g}{kept:>20}")
    return "\n".join(lines)


class OffTopic(NamedTuple):
    """At each cut-off, the share of on-topic rows that get no label of their topic, and that of off-topic ones."""

    min_scores: np.ndarray
    lost: np.ndarray
    caught: np.ndarray
    rows: int
    """The off-topic ones."""

    @classmethod
    def of(cls, on_topic: np.ndarray, off_topic: np.ndarray) -> OffTopic:
        """From each row's score, which is -1 where it got the none label."""
        lost, caught = (np.searchsorted(np.sort(some), _CUT_OFFS) / len(some) for some in (on_topic, off_topic))
        return cls(_CUT_OFFS, lost, caught, len(off_topic))

    def table(self, advised: Sequence[CutOff]) -> list[dict[str, float]]:
        """At the `advised` cut-offs, and at the highest that lose at most 1, 5 and 10% of the on-topic rows."""
        min_scores = [row["min_score"] for row in advised if row["min_score"] is not None]
        highest = (np.searchsorted(self.lost, [0.01, 0.05, 0.1], "right") - 1).clip(min=0)
        places = {*np.searchsorted(self.min_scores, min_scores).tolist(), *highest.tolist()}
        columns = {"min_score": self.min_scores, "lost": self.lost, "caught": self.caught}
        return [{name: float(column[at]) for name, column in columns.items()} for at in sorted(places)]


def describe_off_topic(table: Sequence[dict[str, float]]) -> str:
    lines = [f"{row['min_score']:>11g}{row['lost']:>17.1%}{row['caught']:>19.1%}" for row in table]
    return "\n".join(["--min_score   good rows lost   off-topic caught", *lines]) if lines else ""
