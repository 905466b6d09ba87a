"""The lines and sentences that many messages share and that are not what they say, such as a firm's address.

The base reads past most of them. Any other would draw its messages together as a topic, so it is cut out. What the base
does read past must stay: a line such as "Ann wrote:" is how it knows that a quotation follows.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean

from ..serving.with_engine import ChainModel
from ..text.markup import without_markup
from ..text.words import is_blank
from .vectors import coherence
from .weighed_texts import WeighedText, weigh

_BREAK = re.compile(r"(\n\s*|\s{2,}|(?<=[.!?।؟]) |(?<=[。！？]))")
_FEWEST_TEXTS = 3
_LEAST_SHARE_OF_TEXTS = 0.003
_TRIED_TEXTS = 20
_MOST_SEARCHES = 6
_NOTICEABLE_WEIGHT = 0.05
_SAYS_THE_SAME = 0.7
"""From this cosine with the messages that have it, a passage is what they say."""
_MORE_THAN_A_GREETING = 0.25
_ONE_SUBJECT = 0.5
"""From this mean cosine with each other, texts are about the same thing."""


@dataclass(frozen=True)
class Signatures:
    passages: frozenset[str]

    @classmethod
    def of(cls, base: ChainModel, texts: Sequence[str], trimmed: Sequence[str]) -> Signatures:
        """From some texts, whole and without their light endings.

        One line of a signature can hide the next, so the rest is searched again.
        """
        common = _common_passages(set(texts))
        distinct = list(dict.fromkeys(trimmed))
        known = cls(frozenset())
        for _ in range(_MOST_SEARCHES):
            found = _distracting_passages(base, list(map(known.strip, distinct)), common)
            if found <= known.passages:
                break
            known = cls(known.passages | found)
        return known

    def strip(self, text: str) -> str:
        """The text without them. One that has nothing else is left whole."""
        if not self.passages:
            return text
        passages = _passages(without_markup(text))
        if self.passages.isdisjoint(passages):
            return text
        own = "\n".join(passage for passage in passages if passage not in self.passages)
        return text if is_blank(own) else own


def _passages(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _BREAK.split(text))))


def _before(passage: str, text: str) -> str:
    """The text up to one of its passages. One as short as "M." may also be a part of an earlier one."""
    earlier = "".join(takewhile(lambda part: part.strip() != passage, _BREAK.split(text)))
    return text[: text.index(passage, len(earlier))]


def _common_passages(texts: set[str]) -> set[str]:
    """Of whole texts. A signature that is mostly cut as a light ending still draws together the few that keep it."""
    counts = Counter(passage for text in texts for passage in set(_passages(without_markup(text))))
    many = max(_FEWEST_TEXTS, _LEAST_SHARE_OF_TEXTS * len(texts))
    return {passage for passage, count in counts.items() if count >= many}


def _distracting_passages(base: ChainModel, texts: Sequence[str], common: set[str]) -> set[str]:
    holders: defaultdict[str, list[str]] = defaultdict(list)
    for text in map(without_markup, texts):
        for passage in common.intersection(_passages(text)):
            holders[passage].append(text)
    shared = {passage: found[:_TRIED_TEXTS] for passage, found in holders.items() if len(found) >= _FEWEST_TEXTS}
    tried = list(dict.fromkeys(text for found in shared.values() for text in found))
    weighed = dict(zip(tried, weigh(base, tried), strict=True))
    return {
        passage for passage, found in shared.items() if _distracts(base, passage, list(map(weighed.__getitem__, found)))
    }


def _distracts(base: ChainModel, passage: str, holders: list[WeighedText]) -> bool:
    """Whether the base gives the passage weight in the texts that have it, though they say something else."""
    openings = [_before(passage, holder.text) for holder in holders]
    starts = list(zip(holders, map(len, openings), strict=True))
    weight = fmean(holder.share_between(start, start + len(passage)) for holder, start in starts)
    if weight < _NOTICEABLE_WEIGHT:
        return False
    (alone,) = base.embed([passage])
    if (base.embed([holder.text for holder in holders]) @ alone).mean() < _SAYS_THE_SAME:
        return True
    # A signature may outweigh a short message. It still shows, since messages on any subject come before it.
    of_openings = fmean(holder.share_between(0, start) for holder, start in starts)
    return of_openings >= _MORE_THAN_A_GREETING * weight and coherence(base.embed(openings)) < _ONE_SUBJECT
