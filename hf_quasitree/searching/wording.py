"""What the words of two texts show: that one denies or reverses what the other says.

An embedding hardly moves for a "not", or when two words change places, so the words are compared as well. The rules
are for English, and know the plain words for "not" and "and" of some other languages.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

from ..text.words import normalize

Words = tuple[str, ...]

NEGATIONS = frozenset(
    (
        *("not", "no", "never", "none", "nothing", "nobody", "nowhere", "neither", "without", "non"),
        *("nicht", "kein", "keine", "keinen", "nie", "pas", "jamais", "nunca", "não", "niet", "geen", "inte", "ikke"),
        *("değil", "tidak", "không", "не", "нет", "δεν", "לא", "لا", "لم"),
    )
)
_NEGATIVE_PREFIX = re.compile(r"(?:un|non|dis|de|in|im|il|ir)(?=\w{4})")
_AUXILIARIES = "is|are|was|were|do|does|did|has|have|had|could|would|should|must|need|ca|wo|ai|sha"
_CONTRACTED_NOT = re.compile(rf"\b(?:({_AUXILIARIES}) ?n'?t|(can)not)\b")
_NO_DENIAL = re.compile(r"\b(?:or not|not only|no matter|no(?=\.? ?\d))\b")
_WORD = re.compile(r"\w+")
_FILLER = re.compile(
    r"a|an|the|my|your|our|his|her|their|its|s|be|been|being|do|does|did"
    r"|so|very|too|really|quite|even|ever|yet|any|longer"
)
_SAME_DIRECTION = {"into": "to", "onto": "to", "towards": "to"}
_CONJUNCTIONS = frozenset(("and", "or", "nor", "vs", "versus", "und", "oder", "et", "ou", "och", "dan", "и", "или"))
_COPULAS = frozenset(("is", "are", "was", "were"))

_STEM = 4
_MARGIN = 3
_NEW_WORDS_SHARE = 0.4
_LONGEST_DIFFERENCE = 30
"""The most words in a stretch that is compared.

Longer stretches have some word both with a "not" and without, whether or not they agree.
"""
# These three are numbers of characters.
_LONGEST_REMEMBERED = 300
_LONG = 600
_END = 40


def are_opposites(first: str, second: str) -> bool:
    """Whether two texts have mostly the same words, but one negates a word or has two in each other's places."""
    if _are_long_and_unlike(first, second):
        return False
    ours = _words(first)
    theirs = _words(second)
    if not _are_worded_alike(ours, theirs):
        return False
    ours, theirs = _differing_stretches(ours, theirs)
    if max(len(ours), len(theirs)) > _LONGEST_DIFFERENCE:
        return False
    return _negates(ours, theirs) or _negates(theirs, ours) or _reverses(ours, theirs)


def has_negation(text: str) -> bool:
    """Whether an English text has a word such as "not", "never" or "isn't"."""
    return not NEGATIONS.isdisjoint(_words(text))


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    """The number of items at the start of two sequences that are equal."""
    for place, (ours, theirs) in enumerate(zip(first, second, strict=False)):
        if ours != theirs:
            return place
    return min(len(first), len(second))


def _are_long_and_unlike(first: str, second: str) -> bool:
    """Whether two texts need not be split into words: long ones that differ in one stretch begin or end alike."""
    begin_alike = first[:_END].lower() == second[:_END].lower()
    end_alike = first[-_END:].lower() == second[-_END:].lower()
    return max(len(first), len(second)) > _LONG and not (begin_alike or end_alike)


def _words(text: str) -> Words:
    return _remembered_words(text) if len(text) <= _LONGEST_REMEMBERED else _split(text)


def _split(text: str) -> Words:
    """A text's words in lower case, with "not" spelled out, and without those that say little."""
    text = _CONTRACTED_NOT.sub(r"\1\2 not", normalize(text, lower=True))
    words = _WORD.findall(_NO_DENIAL.sub("", text))
    return tuple(_SAME_DIRECTION.get(word, word) for word in words if not _FILLER.fullmatch(word))


_remembered_words = lru_cache(2**12)(_split)


def _are_worded_alike(ours: Words, theirs: Words) -> bool:
    """Whether each text shares most of its words. One that is worded anew may say the same with a "not"."""
    fewer, more = sorted((set(ours) - NEGATIONS, set(theirs) - NEGATIONS), key=len)
    return len(more - fewer) <= max(1, _NEW_WORDS_SHARE * len(more))


def _differing_stretches(ours: Words, theirs: Words, margin: int = _MARGIN) -> tuple[Words, Words]:
    """Each text from `margin` words before their first difference to as many after their last."""
    start = max(shared_start(ours, theirs) - margin, 0)
    ours = ours[start:]
    theirs = theirs[start:]
    same_ending = max(shared_start(ours[::-1], theirs[::-1]) - margin, 0)
    return ours[: len(ours) - same_ending], theirs[: len(theirs) - same_ending]


def _negates(ours: Words, theirs: Words) -> bool:
    """Whether `ours` has more negations than `theirs`, and denies a word that `theirs` affirms."""
    our_denied = _denied_stems(ours, theirs)
    if not our_denied:
        return False
    their_denied = _denied_stems(theirs, ours)
    if len(our_denied) <= len(their_denied):
        return False
    affirmed = {word[:_STEM] for word in theirs}.difference(their_denied)
    return not affirmed.isdisjoint(our_denied) or _denies_another_form(ours, theirs)


def _denies_another_form(ours: Words, theirs: Words) -> bool:
    """Whether the only difference is one such as "did not pay" for "paid", whose stems do not agree."""
    ours, theirs = _differing_stretches(ours, theirs, margin=0)
    return len(ours) == 2 and len(theirs) == 1 and ours[1][0] == theirs[0][0]


def _denied_stems(words: Words, others: Words) -> list[str]:
    """The stem that each negation bears on. A word such as "unable" is a negation if the `others` have "able"."""
    denied = []
    for place, word in enumerate(words):
        if word in NEGATIONS:
            is_last = place == len(words) - 1
            negated = words[place - 1] if is_last else words[place + 1]
            denied.append(negated[:_STEM])
        elif word not in others and (prefix := _NEGATIVE_PREFIX.match(word)):
            root = word[prefix.end() :]
            denied += [positive[:_STEM] for positive in (root, f"en{root}") if positive in others]
    return denied


def _reverses(ours: Words, theirs: Words) -> bool:
    """Whether two phrases have changed places around a link, as around "into" in "euros into dollars".

    Only the words that both texts have are compared, and all the others of those must have stayed where they were.
    """
    one_is_passive = ("by" in ours) != ("by" in theirs)
    if one_is_passive:
        return False
    ours, theirs = _differing_stretches(_also_in(theirs, ours), _also_in(ours, theirs), margin=0)
    for start, end in combinations(range(1, len(ours)), 2):
        left = ours[:start]
        link = ours[start:end]
        right = ours[end:]
        if theirs == right + link + left and _has_a_direction(link):
            return True
    return False


def _has_a_direction(link: Words) -> bool:
    """Whether it matters which side of these words a phrase is on. It does not in "tea or coffee"."""
    return _CONJUNCTIONS.isdisjoint(link) and not _COPULAS.issuperset(link)


def _also_in(others: Words, words: Words) -> Words:
    """The `words` that the `others` have too. A word that they have less often loses its first places."""
    unmatched = list(others)
    kept = []
    for word in reversed(words):
        if word in unmatched:
            unmatched.remove(word)
            kept.append(word)
    return tuple(reversed(kept))
