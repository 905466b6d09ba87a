"""`hf_quasitree.topics`.

messages -> a sample -> quotations and signatures are cut -> embeddings, smoothed over their neighbours
         -> clusters -> every message is placed in one, or is a stray -> names and examples
"""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from ..searching.arguments import as_texts
from ..serving.loading import load
from ..serving.with_engine import ChainModel
from ..text.words import is_blank
from .assigning import STRAY, Clusters
from .naming import name_topics
from .sample import Sample

logger = logging.getLogger(__name__)

MOST_TOPICS = 500
_EXAMPLES = 5
_NEAREST = 3
_SAME_WORDING = 0.93
"""From this cosine, a second example would show nothing new."""


@dataclass(frozen=True)
class Topic:
    """Messages that are about the same thing.

    Attributes:
        name: A few of its words. No other topic has this name.
        size: How many of the texts it has.
        words: Up to eight that tell it from the other topics, the most telling first.
        examples: Up to five typical texts, the most typical first.
        nearest: The names of up to three other topics, with the cosine of their centres, the nearest first.
    """

    name: str
    size: int
    words: list[str]
    examples: list[str]
    nearest: dict[str, float]


@dataclass(frozen=True)
class Topics:
    """What `topics` found.

    Attributes:
        topics: The largest first.
        labels: For each text, the name of its topic. It is None for a stray or a blank one.
        scores: For each text, its cosine with the centre of its topic, or None if it has no topic.
    """

    topics: list[Topic]
    labels: list[str | None] = field(repr=False)
    scores: list[float | None] = field(repr=False)


def topics(texts: Iterable[str], count: int | None = None) -> Topics:
    """Groups messages by what they are about, whatever their language. The same messages give the same topics.

    Args:
        texts: A list, a pandas Series or any other iterable of strings.
        count: The number of topics, up to 500. By default there are as many as stand out, up to 50.
    """
    if not (count is None or (isinstance(count, Integral) and 1 <= count <= MOST_TOPICS)):
        raise ValueError(f"count is {count!r}; it must be a whole number from 1 to {MOST_TOPICS}, or be left out.")
    found, _ = find_topics(as_texts(texts), count)
    return found


def find_topics(texts: list[str], count: int | None) -> tuple[Topics, Sample]:
    """The topics, and the sample in which they were found."""
    base = load("base", truncation=True)
    assert isinstance(base, ChainModel)
    copies = _readable(base, texts)
    sample = Sample.of(base, copies)
    different = len(np.unique(sample.embeddings[:, :2], axis=0))
    if count and count > different:
        raise ValueError(f"There are too few different messages for {count} topics. Ask for at most {different}.")

    clusters = Clusters(sample, count)
    placed = clusters.place(base, list(copies))
    cluster_of = dict(zip(copies, placed.clusters.tolist(), strict=True))
    score_of = dict(zip(copies, placed.scores.clip(max=1).astype(float).round(4).tolist(), strict=True))
    of_texts = [cluster_of.get(text, STRAY) for text in texts]
    sizes = {number: size for number, size in Counter(of_texts).items() if number != STRAY}
    largest_first = sorted(sizes, key=lambda number: (-sizes[number], number))

    of_sample = np.array([cluster_of[text] for text in sample.texts])
    members = [np.flatnonzero(of_sample == number) for number in largest_first]
    centres = clusters.centres[largest_first]
    described = list(_describe(base, sample, members, centres, [sizes[number] for number in largest_first]))
    name_of = {number: topic.name for number, topic in zip(largest_first, described, strict=True)}
    labels = list(map(name_of.get, of_texts))
    scores = [score_of[text] if label else None for text, label in zip(texts, labels, strict=True)]
    return Topics(described, labels, scores), sample


def _readable(base: ChainModel, texts: Sequence[str]) -> Counter[str]:
    """How often each text occurs that is not blank, and whose script the base knows."""
    filled = Counter(text for text in texts if not is_blank(text))
    copies = Counter({text: times for text, times in filled.items() if not base._vocabulary.is_unreadable(text)})
    unreadable = filled.total() - copies.total()
    if copies.total() < 2:
        lacking = "in a script that the base knows" if unreadable else "that are not blank"
        raise ValueError(f"There are fewer than two messages {lacking}. Give more, and better hundreds.")
    if unreadable:
        logger.warning(f"{unreadable:,} message(s) are in a script that the base lacks, and get no topic.")
    return copies


def _describe(
    base: ChainModel, sample: Sample, members: Sequence[np.ndarray], centres: np.ndarray, sizes: Sequence[int]
) -> Iterator[Topic]:
    named = list(name_topics(base, sample, members, centres))
    cosines = centres @ centres.T
    for number, (name, words) in enumerate(named):
        others = [other for other in np.argsort(-cosines[number], kind="stable") if other != number]
        nearest = {named[other][0]: round(float(cosines[number, other]), 2) for other in others[:_NEAREST]}
        yield Topic(name, sizes[number], words, _examples(sample, members[number], centres[number]), nearest)


def _examples(sample: Sample, rows: np.ndarray, centre: np.ndarray) -> list[str]:
    chosen: list[int] = []
    for row in rows[np.argsort(-sample.embeddings[rows] @ centre, kind="stable")]:
        if (sample.embeddings[chosen] @ sample.embeddings[row] < _SAME_WORDING).all():
            chosen.append(row)
        if len(chosen) == _EXAMPLES:
            break
    return [sample.texts[row] for row in chosen]
