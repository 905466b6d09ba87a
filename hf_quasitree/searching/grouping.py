"""From each text's near ones to groups that do not chain from one subject to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

Neighbour = tuple[int, float]
"""The number of a node, and its score with the node or query that it is near."""


class Leader(NamedTuple):
    """The first node of a group, and a member's score with it."""

    number: int
    score: float


def find_leaders(numbers: Sequence[int], near: Callable[[int], Iterable[Neighbour]]) -> dict[int, Leader]:
    """The leader of each node. `near` gives the nodes that may be in a node's group, with their scores.

    In order, a node that has no group starts one. The later nodes near it join, unless their leader is closer.
    """
    places = {number: place for place, number in enumerate(numbers)}
    leaders: dict[int, Leader] = {}
    for number in numbers:
        if number in leaders:
            continue
        leaders[number] = Leader(number, 1.0)
        for other, score in near(number):
            is_closest = other not in leaders or score > leaders[other].score
            if is_closest and places[other] > places[number]:
                leaders[other] = Leader(number, score)
    return leaders
