"""English texts that are nearly the same as another, and mean something else. Each function may give None."""

from __future__ import annotations

import re
from random import Random

_AUXILIARIES = "is|are|was|were|am|do|does|did|has|have|could|would|should|can|will"
_NOT = re.compile(rf"\b({_AUXILIARIES})(?: not|n't)\b", re.IGNORECASE)
_SUBJECT_AND_VERB = re.compile(r"(?<=\w )(?:is|are|was|were|am|could|would|should|can|will)\b")
_WISH = re.compile(r"\b(I|[Ww]e|[Tt]hey|[Yy]ou) (?=want|need|like|love|know|think|recommend|agree|have a)")
_SMALL_NUMBER = re.compile(r"(?<![\w#.,:-])\d{1,4}(?![\w:-]|[.,]\d)")
_SIDE = r"(?!(?:the|a|an|my|your|his|her|our|their|this|that|be)\b)\w+"
_TWO_SIDES = re.compile(rf"\b(from|convert|change|translate) ({_SIDE}) (to|into) (?!\2\b)({_SIDE})", re.IGNORECASE)


def negated(text: str) -> str | None:
    """The text with its first "not" taken out or, if it has none, with one put in."""
    if _NOT.search(text):
        return _NOT.sub(r"\1", text, count=1)
    if _WISH.search(text):
        return _WISH.sub(r"\1 don't ", text, count=1)
    if _SUBJECT_AND_VERB.search(text) and "n't" not in text:
        return _SUBJECT_AND_VERB.sub(r"\g<0> not", text, count=1)
    return None


def renumbered(text: str, random: Random) -> str | None:
    """The text with another amount or year. A long number is left alone, since it is seldom what a text is about."""
    found = _SMALL_NUMBER.search(text)
    if not found:
        return None
    number = int(found[0]) + random.randint(1, 9)
    return f"{text[: found.start()]}{number}{text[found.end() :]}"


def reordered(text: str) -> str | None:
    """The text with two sides swapped, as in "from Rome to Paris"."""
    return _TWO_SIDES.sub(r"\1 \4 \3 \2", text, count=1) if _TWO_SIDES.search(text) else None
