"""Which of a teacher's labels mean the same as which of ours."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

_SENTIMENTS = {
    "very negative": -2,
    "negative": -1,
    "neutral": 0,
    "positive": 1,
    "very positive": 2,
    "neg": -1,
    "neu": 0,
    "pos": 1,
    "1 star": -2,
    "2 stars": -1,
    "3 stars": 0,
    "4 stars": 1,
    "5 stars": 2,
}


class Groups(NamedTuple):
    """The meanings that both sides can tell apart, as `[groups, labels]` of booleans. A label may be in no group."""

    ours: np.ndarray
    teachers: np.ndarray


def match_labels(ours: Sequence[str], teachers: Sequence[str], given: Sequence[str] | None = None) -> Groups:
    """Match labels by `given`, which is `--teacher_labels`; or by sentiment, as finely as both allow; or by name."""
    if given:
        return _as_given(ours, teachers, given)
    our_names = list(map(_plain, ours))
    teacher_names = list(map(_plain, teachers))
    if {*our_names, *teacher_names} <= _SENTIMENTS.keys():
        our_levels = [_SENTIMENTS[name] for name in our_names]
        teacher_levels = [_SENTIMENTS[name] for name in teacher_names]
        if set(our_levels) != set(teacher_levels):  # The scales differ, so only the polarity is compared.
            our_levels = np.sign(our_levels).tolist()
            teacher_levels = np.sign(teacher_levels).tolist()
        groups = _group(our_levels, teacher_levels)
        if len(groups.ours) > 1:
            return groups
    without_stars = [name if name in our_names else re.sub(" stars?$", "", name) for name in teacher_names]
    groups = _group(our_names, without_stars)
    if len(groups.ours) < len(ours):
        raise ValueError(
            f"The teacher's labels, {_listed(teachers)}, do not match the data's, {_listed(ours)}. Pass "
            "--teacher_labels with the data's label for each of the teacher's, in order, or choose another --teacher."
        )
    return groups


def _as_given(ours: Sequence[str], teachers: Sequence[str], given: Sequence[str]) -> Groups:
    remedy = (
        f"For each of {_listed(teachers)}, give one of {_listed(ours)}, several with commas between, or - for none."
    )
    if len(given) != len(teachers):
        raise ValueError(f"--teacher_labels has {len(given)} entries, and the teacher {len(teachers)} labels. {remedy}")
    meanings = [frozenset([entry] if entry in ours else entry.split(",")) for entry in map(str, given)]
    named = [name for meaning in set(meanings) for name in meaning if name in ours or name != "-"]
    wrong = sorted(name for name in named if name not in ours or named.count(name) > 1)
    if wrong:
        raise ValueError(f"--teacher_labels has {wrong[0]!r}, which is no label or is in two groups. {remedy}")
    our_meanings = [next((meaning for meaning in meanings if name in meaning), None) for name in ours]
    groups = _group(our_meanings, meanings)
    if len(groups.ours) < 2:
        raise ValueError(f"--teacher_labels must tell at least two labels apart. {remedy}")
    return groups


def _group(ours: Sequence[Hashable], teachers: Sequence[Hashable]) -> Groups:
    """A group for each meaning that both sides have. The arguments hold the meaning of each side's labels."""
    shared = [meaning for meaning in dict.fromkeys(ours) if meaning in teachers]
    return Groups(
        ours=np.array([[each == meaning for each in ours] for meaning in shared]),
        teachers=np.array([[each == meaning for each in teachers] for meaning in shared]),
    )


def _plain(name: str) -> str:
    """The name as it is compared: "LABEL_1" becomes "1", and "Very_Positive" becomes "very positive"."""
    return re.sub(r"[\s_]+|(?<=\w)-", " ", name).strip().casefold().removeprefix("label ")


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(map(repr, names[:10]))
    return f"{listed}, ..." if len(names) > 10 else listed
