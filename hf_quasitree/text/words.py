"""Splitting text into sentences and words, such that typed and treebank spellings come out the same."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import chain, islice, pairwise, repeat
from operator import or_
from typing import Any, NamedTuple

import regex

BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPES = {**BRACKETS, "\\/": "/", "\\*": "*"}
_ESCAPE = regex.compile("|".join(map(regex.escape, _ESCAPES)))
_PLAIN = str.maketrans({"‘": "'", "’": "'", "`": "'", "“": '"', "”": '"', "„": '"', "–": "--", "—": "--"})

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_CLITIC = r"['’](?i:s|re|ve|ll|d|m)(?!\w)"
_NOT = r"[nN]['’][tT](?!\w)"
_LETTERS = rf"(?:[a-mo-zA-MO-Z0-9]++|(?!{_NOT})[\w--[{_UNSPACED}]])++"
_ENDINGS = "com|org|net|edu|gov|io|co|de|uk|fr|ru|ca|js|py|txt|csv|pdf|docx?|xlsx?|html?|php|png|jpe?g|exe|zip"
_NOT_BETWEEN_WORDS = r"(?!(?<=\p{L}{2}.)\p{L})"  # As the last marks of "good.Loved" and "card/pin" are.
_JOINER = rf"""(?:
    -(?![LR][RSC]B-) | [&@] | (?<=\d)[,:](?=\d) | (?!{_CLITIC})['’]
  | [./]{_NOT_BETWEEN_WORDS} | \\/(?!(?<=\p{{L}}{{2}}..)\p{{L}}) | \.(?=(?:{_ENDINGS})\b) | (?<=\b(?:www|Ph))\.
)"""
_AUXILIARIES = "is|are|was|were|do|does|did|has|have|had|ca|wo|ai|could|would|should|must"
TITLES = "Mrs|Mr|Ms|Dr|Prof|St|Jr|Sr|Inc|Ltd|Co|Corp|Bros|Pvt|Sept|vs|Vs|etc|al"
"""They keep their full stop. The engine takes it that none has more than four letters."""
_WORD = regex.compile(
    rf"""
      [a-zA-Z]++(?=\s|[,?!]|$)(?<![nN][tTaA]|[nN][nN][oO][tT]|[tT][aA])       # Most words: a short cut.
    | (?i:can(?=not\b)|gon(?=na\b)|wan(?=na\b)|got(?=ta\b)|(?:{_AUXILIARIES})(?=nt\b))
    | -[LR][RSC]B- | `` | ''
    | {_NOT} | {_CLITIC} | ['’](?:\d0s|em|til)\b
    | (?:[a-zA-Z]\.){{2,8}}(?!\w) | (?:{TITLES}|[A-HJ-Z])\.(?=\s+\S|[,;:?!)]) | (?:Mrs?|Ms|Dr)\.(?=[A-Z])
    | No\.(?=\s\d)
    | [a-zA-Z](?:\+\+|\#)(?!\w)
    | (?=[\p{{L}}\p{{N}}_]){_LETTERS}(?:{_JOINER}{_LETTERS})*+
    | \.{{2,}} | -{{2,}} | [?!]+ | (?:\\?\*)+ | \\/
    | \p{{RI}}{{1,2}}[\p{{GCB=Extend}}\p{{GCB=ZWJ}}\p{{GCB=SpacingMark}}]*+  # A flag. \X counts all earlier ones.
    | (?![\s\p{{Cc}}\p{{Cf}}\p{{Cs}}])\X                        # A symbol, an emoji, a character of an unspaced script.
    """,
    regex.VERBOSE | regex.V1,
)
_FINAL = frozenset(".?!。？！।؟")
_CLOSING = frozenset(("''", "”", "’", ")", "]", "」", "』", "）", "-RRB-", "-RSB-"))
_SLASHES = frozenset(("/", "\\/"))
_BLANK_LINE = regex.compile(r"\n[^\S\n]*\n")
_MAY_END_SENTENCE = re.compile(r"[.?!。？！।؟\n]")  # Each call to `regex` costs more than this whole search.
_QUOTES = frozenset("\"'")
_LONGEST_REMEMBERED = 30
_MOST_MARKS = 30  # As in Unicode's stream-safe format.
_MARK = r"[\p{M}\uff9e\uff9f]"  # The last two are half-width kana's, which NFKC turns into marks.
_TOO_MANY_MARKS = regex.compile(rf"({_MARK}{{{_MOST_MARKS}}}){_MARK}+")
SHAPE_FLAGS = ("a capital first", "a capital later", "a small letter", "a digit", "any other character")
_APOSTROPHE = regex.compile(r"(?<=\p{Latin})[`´ʼ′＇‘](?=\p{Latin})")
# Joiners and variation selectors are part of emoji and of some scripts. After a Latin letter they are stray.
_INVISIBLE = regex.compile(
    r"(?:[\p{Cf}--[\u200c\u200d\U000e0020-\U000e007f]]|(?<![^\p{Latin}\p{ASCII}\p{DI}])\p{DI})+", regex.V1
)


class Sentence(NamedTuple):
    words: list[str]
    offsets: list[tuple[int, int]] | None = None


def unescape(word: str) -> str:
    """Undo a treebank's escapes for brackets, slashes and stars."""
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], word) if "B-" in word or "\\" in word else word


def nfkc(text: str) -> str:
    """Unicode's normal form KC, with at most 30 marks on a letter, since sorting more takes quadratic time."""
    if len(text) > _MOST_MARKS and not text.isascii():
        text = _TOO_MANY_MARKS.sub(r"\1", text)
    return unicodedata.normalize("NFKC", text)


def normalize(word: str, *, lower: bool = False) -> str:
    """The spelling under which a word is looked up: unescaped, NFKC, with plain quotes and dashes."""
    if not (word.isascii() and word.isalnum()):
        word = nfkc(unescape(word).translate(_PLAIN)).replace("''", '"')
    elif word in ("nt", "NT"):  # The end of "isnt".
        word = f"{word[0]}'{word[1]}"
    return word.lower() if lower else word


def split_sentences(text: str, max_words: int | None = None) -> Iterator[Sentence]:
    """Split by the Penn Treebank's conventions, and into characters where a script has no spaces.

    A sentence ends at a blank line, or at a full stop, question mark or exclamation mark with its closing quotes.
    Reading stops after `max_words`, so that an enormous text costs nothing.
    """
    text, places = _tidy(text)
    matches = list(islice(_WORD.finditer(text), max_words))
    words, spans = list(map(regex.Match.group, matches)), list(map(regex.Match.span, matches))
    offsets = spans if places is None else [(places[start], places[end - 1] + 1) for start, end in spans]
    starts: Iterable[int] = ()
    if words and _MAY_END_SENTENCE.search(text, 0, spans[-1][0]):
        starts = _sentence_starts(words, (text[end:start] for (_, end), (start, _) in pairwise([(0, 0), *spans])))
    for start, end in pairwise([0, *starts, len(words)] if words else ()):
        yield Sentence(words[start:end], offsets[start:end])


def is_blank(text: str) -> bool:
    """Whether it has no word, as a text of spaces and invisible characters has none."""
    return not (text[:1].isalnum() and text[0].isascii()) and not split_words(text, 1)


def or_stand_in(text: Any) -> Any:
    """Where a text with no words must have an answer, as for LIME and SHAP, it is read as a full stop."""
    return "." if isinstance(text, str) and is_blank(text) else text


def split_without_offsets(text: str, max_words: int) -> list[Sentence]:
    """The words of `split_sentences`, several times as fast: the words of each run between spaces are remembered.

    The few texts in which it matters where a word stands go the slow way, and keep their offsets.
    """
    if len(text) <= max_words and text.isprintable() and "/" not in text and "No." not in text:
        runs = _tidy(text)[0].split()
        if runs and max(map(len, runs)) <= _LONGEST_REMEMBERED:
            words = [*chain.from_iterable(map(_words_of_inner_run, runs[:-1])), *_words_of_run(runs[-1])]
            if words and not _MAY_END_SENTENCE.search("".join(words[:-1])):
                return [Sentence(words)]
            if words and _QUOTES.isdisjoint(words):  # A quote ends a sentence only if it touches the full stop.
                bounds = [0, *_sentence_starts(words, repeat(" ")), len(words)]
                return [Sentence(words[start:end]) for start, end in pairwise(bounds)]
    return list(split_sentences(text, max_words))


def split_words(text: str, max_words: int) -> list[str]:
    """The words of `split_sentences` alone."""
    return list(map(regex.Match.group, islice(_WORD.finditer(_tidy(text)[0]), max_words)))


def rejoin(sentence: Sentence, is_known: Callable[[str], bool]) -> Sentence:
    """Undo the split at a slash where a vocabulary has the whole, such as "and/or"."""
    if not sentence.offsets or _SLASHES.isdisjoint(sentence.words):
        return sentence
    words: list[str] = []
    offsets: list[tuple[int, int]] = []
    for word, (start, end) in zip(sentence.words, sentence.offsets, strict=True):
        follows_slash = len(words) > 1 and words[-1] in _SLASHES
        touches = follows_slash and (offsets[-2][1], offsets[-1][1]) == (offsets[-1][0], start)
        if touches and is_known(whole := words[-2] + words[-1] + word):
            words[-2:], offsets[-2:] = [whole], [(offsets[-2][0], end)]
        else:
            words.append(word)
            offsets.append((start, end))
    return Sentence(words, offsets)


def spellings(text: str) -> list[str]:
    """A text's words, normalised and in lower case."""
    return [normalize(word, lower=True) for word in _WORD.findall(_tidy(text)[0])]


def shape_of(word: str) -> int:
    """What lower case loses. Its bits are `SHAPE_FLAGS`."""
    first, *later = map(character_flag, word or " ")
    return reduce(or_, later, 1 if first == 2 else first)


def character_flag(character: str) -> int:
    return 2 if character.isupper() else 4 if character.islower() else 8 if character.isdigit() else 16


def distinct_spellings(text: str) -> set[str]:
    """Those of `spellings`, several times as fast, but with no regard for what follows a run between spaces."""
    return set().union(*map(spellings_of_run, set(text.split())))


def spellings_of_run(run: str) -> Sequence[str]:
    return _remembered_spellings(run) if len(run) <= _LONGEST_REMEMBERED else spellings(run)


_remembered_spellings = lru_cache(maxsize=2**17)(spellings)


def _tidy(text: str) -> tuple[str, list[int] | None]:
    """The text with plain apostrophes and no invisible characters and, if any were dropped, where the others stood."""
    if text.isascii() and "`" not in text:
        return text, None
    places = None
    if dropped := {place for match in _INVISIBLE.finditer(text) for place in range(*match.span())}:
        places = [place for place in range(len(text)) if place not in dropped]
        text = _INVISIBLE.sub("", text)
    return _APOSTROPHE.sub("'", text), places


@lru_cache(maxsize=2**16)
def _words_of_run(run: str) -> list[str]:
    return _WORD.findall(run)


@lru_cache(maxsize=2**16)
def _words_of_inner_run(run: str) -> list[str]:
    """Before more text, "Dr." keeps its full stop."""
    return _WORD.findall(f"{run} more")[:-1]


def _sentence_starts(words: list[str], gaps: Iterable[str]) -> Iterator[int]:
    """The number of the first word of each sentence but the first. `gaps` are the characters before each word."""
    ending = ""
    for number, (word, gap) in enumerate(zip(words, gaps, strict=False)):
        if ending and (word in _CLOSING or word in _FINAL or (word in _QUOTES and not gap)):
            starts_sentence = False
        else:
            starts_sentence = bool(ending) and word not in ",;:" and (ending == "." or not word[0].islower())
            ending = word if word in _FINAL or word[0] in "?!" else ""
        if number and (starts_sentence or ("\n" in gap and _BLANK_LINE.search(gap))):
            yield number
