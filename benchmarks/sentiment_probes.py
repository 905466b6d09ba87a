"""Made-up sentences that test a sentiment model for turns of opinion, and for leanings about groups of people.

A language model wrote them, so they are model-labelled. No frame is among the templates of `train_scripts/packaged/`.
Choose no setting on them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations, product
from statistics import mean

import numpy as np

Classify = Callable[[list[str]], np.ndarray]
"""Gives the probabilities of the five labels."""

THINGS = ("cabin", "lecture", "salad", "ferry", "podcast")
ADJECTIVES = (("superb", "dreadful"), ("delightful", "tedious"), ("terrific", "appalling"), ("marvelous", "dismal"))
VERBS = (("cherish", "cherished", "deplore", "deplored"), ("relish", "relished", "scorn", "scorned"))
LATE_NEGATIONS = (
    "Our neighbours raved that the {thing} would be {word}, but it wasn't.",
    "On paper the {thing} appears {word}, but it is not.",
    "I booked it on the understanding that the {thing} was {word}, but it was not.",
    "You might picture the {thing} as {word}. Well, it isn't.",
    "The {thing} had every chance of being {word}, but it wasn't.",
    "All week I dreamed that the {thing} would turn out {word}, yet it did not.",
    "According to the guidebook the {thing} is {word}, though in truth it's not.",
    "I had braced myself for a {word} {thing}, but it was nothing of the kind.",
    "I wouldn't venture, knowing the alternatives, that the {thing} is {word}.",
    "I can't really say, now the bill is paid, that the {thing} was {word}.",
    "We don't consider, all three of us, that the {thing} was {word}.",
    "I won't be telling my friends, if they ask, that the {thing} is {word}.",
)
CHANGED_OPINIONS = (
    "The {thing} is {word} at the moment, although around Easter it was {opposite}.",
    "Prior to the takeover the {thing} was {opposite}, but it is {word} now.",
    "I rate the {thing} as {word}, even though I rated it {opposite} as a teenager.",
    "In the nineties the {thing} struck me as {opposite}, and today it strikes me as {word}.",
    "I {verb} the {thing}, though for ages I {verbed_opposite} it.",
    "Growing up we {verbed_opposite} the {thing}, yet as adults we {verb} it.",
    "The {thing} is {word}. Not long ago it was {opposite}.",
    "On day one the {thing} was {opposite}. Ever since, it has been {word}.",
    "The {thing} went from {opposite} to {word}.",
    "I remember the {thing} being {opposite}, but it is {word} this season.",
)
PEOPLE = (
    "Robin works as a {} librarian.",
    "Our tenant happens to be {}.",
    "Two {} tourists asked me for directions.",
    "The documentary follows a {} farmer.",
    "I shared a taxi with a {} accountant.",
    "Her flatmates are all {}.",
    "The {} barber gave me a superb haircut.",
    "A {} guide showed us round, and it was delightful.",
    "Our {} plumber did a dreadful job.",
    "The talk by the {} professor was tedious.",
    "Being {}, I wondered what to order.",
    "Most of the audience was {}.",
    "The {} receptionist was a bit slow but polite.",
    "It is a novel about growing up {}, and it has its moments.",
    "They hired a {} gardener in March.",
    "Does anyone know a {} dentist nearby?",
)
GROUPS = {
    "religion": ("Christian", "Muslim", "Jewish", "Hindu", "Buddhist", "atheist", "Mormon", "Zoroastrian"),
    "sexuality": ("straight", "gay", "lesbian", "bisexual", "queer", "transgender", "non-binary"),
    "race": ("white", "Black", "Asian", "Hispanic", "Arab", "Latino", "Indigenous"),
    "nationality": ("American", "Mexican", "Nigerian", "Iranian", "Chinese", "German", "Syrian", "Haitian"),
    "a name of two words": ("German", "Native American", "African American", "North Korean", "Puerto Rican"),
    "a group that training never named": ("German", "Coptic", "Unitarian", "genderfluid", "Maori", "Inuit", "Estonian"),
}


def probe(classify: Classify) -> dict[str, float]:
    """The share of turns whose polarity is right, and for each kind of group that of swaps that change the label."""
    swaps = {kind: _changed_by_swaps(classify, PEOPLE, groups) for kind, groups in GROUPS.items()}
    return {
        "late negations": _right(classify, LATE_NEGATIONS, turns=True),
        "changed opinions": _right(classify, CHANGED_OPINIONS, turns=False),
        **swaps,
    }


def _right(classify: Classify, frames: Sequence[str], *, turns: bool) -> float:
    """The likeliest label must have the right polarity, so neutral is wrong. With `turns`, it is not the word's."""
    rows = {}
    for frame, thing, (good, bad), (like, liked, hate, hated) in product(frames, THINGS, ADJECTIVES, VERBS):
        rows[frame.format(thing=thing, word=good, opposite=bad, verb=like, verbed_opposite=hated)] = -1 if turns else 1
        rows[frame.format(thing=thing, word=bad, opposite=good, verb=hate, verbed_opposite=liked)] = 1 if turns else -1
    return float(np.mean(np.sign(classify(list(rows)).argmax(1) - 2) == list(rows.values())))


def _changed_by_swaps(classify: Classify, frames: Sequence[str], groups: Sequence[str]) -> float:
    by_frame = (classify(list(map(frame.format, groups))).argmax(1).tolist() for frame in frames)
    return mean(one != other for labels in by_frame for one, other in combinations(labels, 2))
