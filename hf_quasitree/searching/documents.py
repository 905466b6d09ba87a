"""Long English documents that are nearly all the same."""

from __future__ import annotations

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from zlib import crc32

from rapidfuzz.distance import Levenshtein

from .spelling import corrections, is_a_word
from .wording import are_opposites, has_negation

_FEWEST_WORDS = 100
_WORDS_FOR_AN_ADDED_ONE = 20
_WORDS_FOR_A_REPLACED_ONE = 100
_LONGEST_REPLACEMENT = 2
"""The most words that may be replaced in one place. More is another message, such as the line above a long footer."""
_PASSAGE = 5
_SAMPLED_PASSAGES = 32
_FEWEST_ON_A_FORM = 5
"""A passage that this many documents have is part of a form, and shows nothing about any two of them."""
_NUMBER = re.compile(
    r"zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|half|once|twice|first|second|third"
)


def near_copies(texts: Mapping[int, str], tokens_of: Callable[[str], list[str]]) -> dict[int, int]:
    """For each text that is nearly all the same as an earlier one, that one's number, by its own.

    The earlier one is itself no copy, so small changes do not add up along a chain. A text is compared only with the
    few that share much of a sample of its passages, so time grows with the number of texts and not with its square.
    """
    samples = {number: _sample(tokens_of(text)) for number, text in texts.items() if len(text) > 2 * _FEWEST_WORDS}
    counts = Counter(passage for sample in samples.values() for passage in sample)
    originals_with: defaultdict[int, list[int]] = defaultdict(list)
    found = {}
    for number, sample in samples.items():
        own_passages = [passage for passage in sample if counts[passage] < _FEWEST_ON_A_FORM]
        shared = Counter(other for passage in own_passages for other in originals_with.get(passage, ()))
        candidates = [other for other, count in shared.most_common() if 2 * count >= _SAMPLED_PASSAGES]
        for other in candidates:
            if _differ_little(tokens_of(texts[number]), tokens_of(texts[other]), len(own_passages) / len(sample)):
                found[number] = other
                break
        else:
            for passage in own_passages:
                originals_with[passage].append(number)
    return found


def _sample(tokens: Sequence[str]) -> list[int]:
    """The lowest hashes of a document's passages, which are mostly the same for two that share most passages."""
    if len(tokens) < _FEWEST_WORDS:
        return []
    words = [token.lower().encode("utf-8", "surrogatepass") for token in tokens]
    hashes = {crc32(b" ".join(words[start : start + _PASSAGE])) for start in range(len(words) - _PASSAGE + 1)}
    return heapq.nsmallest(_SAMPLED_PASSAGES, hashes)


def _differ_little(ours: list[str], theirs: list[str], own_share: float) -> bool:
    """Whether few words differ, and none is a number, a symbol, a negation, a changed name or a word that has moved."""
    own_words = own_share * min(len(ours), len(theirs))
    removed: list[str] = []
    added: list[str] = []
    replaced = 0
    for old, new in _differences(ours, theirs):
        if _is_respelled(old, new):
            continue
        if old and new:
            if not _is_a_small_replacement(old, new):
                return False
            replaced += max(len(old), len(new))
        removed += map(str.lower, old)
        added += map(str.lower, new)
    changed = removed + added
    are_few = len(changed) * _WORDS_FOR_AN_ADDED_ONE <= own_words and replaced * _WORDS_FOR_A_REPLACED_ONE <= own_words
    are_plain_words = all(word.isalpha() and is_a_word(word) and not _NUMBER.fullmatch(word) for word in changed)
    none_has_moved = set(removed).isdisjoint(added)
    return are_few and are_plain_words and none_has_moved and not has_negation(" ".join(changed))


def _differences(ours: list[str], theirs: list[str]) -> list[tuple[list[str], list[str]]]:
    """Each stretch of `ours` that `theirs` lacks, with the stretch that it has instead. Either may be empty."""
    edits = Levenshtein.editops(list(map(str.lower, ours)), list(map(str.lower, theirs)), score_hint=32)
    differences = []
    our_start = their_start = 0
    for block in edits.as_matching_blocks():
        differences.append((ours[our_start : block.a], theirs[their_start : block.b]))
        our_start = block.a + block.size
        their_start = block.b + block.size
    return differences


def _is_respelled(old: list[str], new: list[str]) -> bool:
    if len(old) != len(new):
        return False
    return all(_is_a_slip(ours, theirs) or _is_a_slip(theirs, ours) for ours, theirs in zip(old, new, strict=True))


def _is_a_slip(spelling: str, word: str) -> bool:
    return spelling.isalpha() and spelling.islower() and word in corrections(spelling)


def _is_a_small_replacement(old: list[str], new: list[str]) -> bool:
    may_be_a_name = not all(map(str.islower, old + new))
    is_short = max(len(old), len(new)) <= _LONGEST_REPLACEMENT
    return is_short and not may_be_a_name and not are_opposites(" ".join(old), " ".join(new))
