"""Splitting text into sentences and words, such that typed and treebank spellings come out the same."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import islice, pairwise
from operator import or_
from typing import Any, NamedTuple

import regex

BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPES = {**BRACKETS, "\\/": "/", "\\*": "*"}
_ESCAPE = regex.compile("|".join(map(regex.escape, _ESCAPES)))
_PLAIN = str.maketrans({"‘": "'", "’": "'", "`": "'", "“": '"', "”": '"', "„": '"', "–": "--", "—": "--"})
_VARIANTS = str.maketrans("أإآٱىیکёѝ", "ااااييكеи") | dict.fromkeys(
    [*range(0x5B0, 0x5BE), 0x5BF, 0x5C1, 0x5C2, *range(0x64B, 0x653), 0x640, 0x670, 0x307, 0x200C, 0x200D]
)
"""Letters that are typed for one another. Then Hebrew and Arabic vowel marks, the dot of a Turkish İ, and joiners."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
UNSPACED = regex.compile(f"[{_UNSPACED}]")
"""A character of a script that has no spaces between its words."""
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
"""The abbreviations that keep their full stop. The engine assumes that none has more than four letters."""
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
_BLANK_LINE = regex.compile(r"\n[^\S\n]*\n")
_MAY_END_SENTENCE = re.compile(r"[.?!。？！।؟\n]")  # Each call to `regex` costs more than this whole search.
_QUOTES = frozenset("\"'")
_LONGEST_REMEMBERED = 30
_MOST_MARKS = 30  # As in Unicode's stream-safe format.
_MARK = r"[\p{M}\uff9e\uff9f]"  # The last two are half-width kana's, which NFKC turns into marks.
_TOO_MANY_MARKS = regex.compile(rf"({_MARK}{{{_MOST_MARKS}}}){_MARK}+")
SHAPE_FLAGS = ("a capital first", "a capital later", "a small letter", "a digit", "any other character")
_FIRST_CAPITAL, _LATER_CAPITAL, _SMALL, _DIGIT, _OTHER = (2**bit for bit in range(len(SHAPE_FLAGS)))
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
    if "B-" in word or "\\" in word:
        return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], word)
    return word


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


def fold(spelling: str) -> str:
    """A word's spelling without the marks and variants that writers use or leave out at will."""
    if spelling.isascii() or not spelling[0].isalpha():
        return spelling
    return spelling.translate(_VARIANTS) or spelling


def split_sentences(text: str, max_words: int | None = None) -> Iterator[Sentence]:
    """Split by the Penn Treebank's conventions, and into characters where a script has no spaces.

    A sentence ends at a blank line, or at a full stop, question mark or exclamation mark with its closing quotes.
    Reading stops after `max_words`, so that an enormous text costs nothing.
    """
    text, places = _tidy(text)
    matches = list(islice(_WORD.finditer(text), max_words))
    if not matches:
        return
    words = list(map(regex.Match.group, matches))
    spans = list(map(regex.Match.span, matches))
    offsets = spans if places is None else [(places[start], places[end - 1] + 1) for start, end in spans]
    starts = []
    if _MAY_END_SENTENCE.search(text, 0, spans[-1][0]):
        starts = _starts_after_marks(words, spans)
        if "\n" in text:
            starts = sorted({*starts, *_starts_after_blank_lines(text, spans)})
    for start, end in pairwise([0, *starts, len(words)]):
        yield Sentence(words[start:end], offsets[start:end])


def is_blank(text: str) -> bool:
    """Whether the text has no word, as one of spaces and invisible characters has none."""
    if text[:1].isalnum() and text[0].isascii():
        return False
    return not split_words(text, 1)


def or_stand_in(text: Any) -> Any:
    """Where a text with no words must have an answer, as for LIME and SHAP, it is read as a full stop."""
    return "." if isinstance(text, str) and is_blank(text) else text


def split_without_offsets(text: str, max_words: int) -> list[Sentence]:
    """The words of `split_sentences`, several times as fast: the words of each run between spaces are remembered.

    The few texts in which it matters where a word stands go the slow way, and keep their offsets.
    """
    words = _remembered_words(text) if len(text) <= max_words else []
    if words and not _MAY_END_SENTENCE.search("".join(words[:-1])):
        return [Sentence(words)]
    if words and _QUOTES.isdisjoint(words):  # A quote ends a sentence only if it touches the full stop.
        bounds = [0, *_starts_after_marks(words, ()), len(words)]
        return [Sentence(words[start:end]) for start, end in pairwise(bounds)]
    return list(split_sentences(text, max_words))


def split_words(text: str, max_words: int) -> list[str]:
    """The words that `split_sentences` finds, with no sentences and no offsets."""
    return list(map(regex.Match.group, islice(_WORD.finditer(_tidy(text)[0]), max_words)))


def spellings(text: str) -> list[str]:
    """A text's words, normalised and in lower case."""
    return [normalize(word, lower=True) for word in _WORD.findall(_tidy(text)[0])]


def shape_of(word: str) -> int:
    """What lower case loses of a word, as a number whose bits are `SHAPE_FLAGS`."""
    if word.isascii() and word.isalpha() and word.islower():  # Most words are such.
        return _SMALL
    first, *later = map(character_flag, word or " ")
    if first == _LATER_CAPITAL:
        first = _FIRST_CAPITAL
    return reduce(or_, later, first)


def character_flag(character: str) -> int:
    """The bit of `shape_of` that this character sets, unless it is the first of its word."""
    if character.isupper():
        return _LATER_CAPITAL
    if character.islower():
        return _SMALL
    if character.isdigit():
        return _DIGIT
    return _OTHER


def distinct_spellings(text: str) -> set[str]:
    """The set of `spellings`, several times as fast, but with no regard for what follows a run between spaces."""
    return set().union(*map(spellings_of_run, set(text.split())))


def spellings_of_run(run: str) -> Sequence[str]:
    return _remembered_spellings(run) if len(run) <= _LONGEST_REMEMBERED else spellings(run)


_remembered_spellings = lru_cache(maxsize=2**17)(spellings)


def _tidy(text: str) -> tuple[str, list[int] | None]:
    """The text with plain apostrophes and no invisible characters and, if any were dropped, where the others stood."""
    if text.isascii() and "`" not in text:
        return text, None
    places = None
    dropped = {place for match in _INVISIBLE.finditer(text) for place in range(*match.span())}
    if dropped:
        places = [place for place in range(len(text)) if place not in dropped]
        text = _INVISIBLE.sub("", text)
    return _APOSTROPHE.sub("'", text), places


def _remembered_words(text: str) -> list[str]:
    """The text's words, found run by run. There are none if they depend on their places, or if a run is too long."""
    if "No." in text or not text.isprintable():
        return []
    runs = _tidy(text)[0].split()
    if not runs or len(runs[-1]) > _LONGEST_REMEMBERED:
        return []
    last_run = runs.pop()
    words: list[str] = []
    for run in runs:
        if len(run) > _LONGEST_REMEMBERED:
            return []
        words += _words_of_inner_run(run)
    words += _words_of_run(last_run)
    return words


@lru_cache(maxsize=2**16)
def _words_of_run(run: str) -> list[str]:
    return _WORD.findall(run)


@lru_cache(maxsize=2**16)
def _words_of_inner_run(run: str) -> list[str]:
    """The words of a run that more text follows. Only there does "Dr." keep its full stop."""
    return _WORD.findall(f"{run} more")[:-1]


def _starts_after_marks(words: list[str], spans: Sequence[tuple[int, int]]) -> list[int]:
    """The numbers of the words that start a sentence after a full stop, a question mark or an exclamation mark.

    `spans` are read only to tell whether a straight quote touches the word before it, and so closes its sentence.
    """
    marks = [number for number, word in enumerate(words) if word in _FINAL or word[0] in "?!"]
    starts = []
    following = 0
    for mark in marks:
        if mark < following:  # This mark only went on with the end of the sentence before.
            continue
        for following in range(mark + 1, len(words)):
            word = words[following]
            is_closing_quote = word in _QUOTES and spans[following - 1][1] == spans[following][0]
            if word in _CLOSING or word in _FINAL or is_closing_quote:
                continue
            if word not in ",;:" and (words[mark] == "." or not word[0].islower()):
                starts.append(following)
            break
        else:
            break
    return starts


def _starts_after_blank_lines(text: str, spans: Sequence[tuple[int, int]]) -> list[int]:
    """The numbers of the words, but for the first, that follow a blank line."""
    blank_lines = _BLANK_LINE.finditer(text, spans[0][1], spans[-1][0])
    return [bisect(spans, blank_line.span()) for blank_line in blank_lines]
