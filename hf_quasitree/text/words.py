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
PLAIN = str.maketrans({"‘": "'", "’": "'", "`": "'", "“": '"', "”": '"', "„": '"', "–": "--", "—": "--"})
VARIANTS = str.maketrans("أإآٱىیکёѝ", "ااااييكеи") | dict.fromkeys(
    [*range(0x5B0, 0x5BE), 0x5BF, 0x5C1, 0x5C2, *range(0x64B, 0x653), 0x640, 0x670, 0x307, 0x200C, 0x200D]
)
"""Letters that are typed for one another. Then Hebrew and Arabic vowel marks, the dot of a Turkish İ, and joiners."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ーｰ"
UNSPACED = regex.compile(f"[{_UNSPACED}]")
"""A character of a script that has no spaces between its words."""
CLITICS = ("s", "re", "ve", "ll", "d", "m")
AUXILIARIES = (
    *("is", "are", "was", "were", "do", "does", "did", "has", "have", "had"),
    *("ca", "wo", "ai", "could", "would", "should", "must"),
)
TITLES = (
    *("Mrs", "Mr", "Ms", "Dr", "Prof", "St", "Jr", "Sr"),
    *("Inc", "Ltd", "Co", "Corp", "Bros", "Pvt", "Sept", "vs", "Vs", "etc", "al"),
)
"""The abbreviations that keep their full stop."""
ENDINGS = (
    *("com", "org", "net", "edu", "gov", "io", "co", "de", "uk", "fr", "ru", "ca"),
    *("js", "py", "txt", "csv", "pdf", "doc", "docx", "xls", "xlsx", "htm", "html", "php"),
    *("png", "jpg", "jpeg", "exe", "zip"),
)
"""Of addresses and of files' names."""
SKIPPED = r"[\s\p{Cc}\p{Cf}\p{Cs}]"
ATTACHES = r"[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]"


def _any_case(*words: str) -> str:
    """A pattern for any of these, in ASCII letters alone."""
    patterns = ("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words)
    return f"(?:{'|'.join(patterns)})"


_CLITIC = rf"['’]{_any_case(*CLITICS)}(?!\w)"
_NOT = r"[nN]['’][tT](?!\w)"
_LETTERS = rf"(?:[a-mo-zA-MO-Z0-9]++|(?!{_NOT})[\w--[{_UNSPACED}]])++"
_NOT_BETWEEN_WORDS = r"(?!(?<=\p{L}{2}.)\p{L})"  # As the last marks of "good.Loved" and "card/pin" are.
_JOINER = rf"""(?:
    -(?![LR][RSC]B-) | [&@] | (?<=\d)[,:](?=\d) | (?!{_CLITIC})['’]
  | [./]{_NOT_BETWEEN_WORDS} | \\/(?!(?<=\p{{L}}{{2}}..)\p{{L}}) | \.(?=(?:{"|".join(ENDINGS)})\b) | (?<=\b(?:www|Ph))\.
)"""
_CLUSTER = rf"""(?:\p{{RI}}{{2}}|.)(?:
    {ATTACHES}
  | \p{{ExtPict}}(?<=\p{{ExtPict}}\p{{GCB=Extend}}*\u200d.)
  | \p{{InCB=Consonant}}(?<=\p{{InCB=Linker}}\p{{InCB=Extend}}*.)
)*+"""
"""A flag, a symbol, an emoji or a letter with its marks. `regex` has a short form, which changes with its version."""
_WORD = regex.compile(
    rf"""
      {_any_case("can")}(?={_any_case("not")}\b) | {_any_case("gon", "wan")}(?={_any_case("na")}\b)
    | {_any_case("got")}(?={_any_case("ta")}\b) | {_any_case(*AUXILIARIES)}(?={_any_case("nt")}\b)
    | -[LR][RSC]B- | `` | ''
    | {_NOT} | {_CLITIC} | ['’](?:\d0s|em|til)\b
    | (?:[a-zA-Z]\.){{2,8}}(?!\w) | (?:{"|".join(TITLES)}|[A-HJ-Z])\.(?=\s+\S|[,;:?!)]) | (?:Mrs?|Ms|Dr)\.(?=[A-Z])
    | No\.(?=\s\d)
    | [a-zA-Z](?:\+\+|\#)(?!\w)
    | (?=[\p{{L}}\p{{N}}_]){_LETTERS}(?:{_JOINER}{_LETTERS})*+
    | \.{{2,}} | -{{2,}} | [?!]+ | (?:\\?\*)+ | \\/
    | (?!{SKIPPED}){_CLUSTER}
    """,
    regex.VERBOSE | regex.V1,
)
"""`engine/words/matching.py` is its compiled twin."""
_FINAL = frozenset(".?!。？！।؟")
_CLOSING = frozenset(("''", "”", "’", ")", "]", "」", "』", "）", "-RRB-", "-RSB-"))
_BLANK_LINE = regex.compile(r"\n[^\S\n]*\n")
_MAY_END_SENTENCE = re.compile(r"[.?!。？！।؟\n]")  # Each call to `regex` costs more than this whole search.
_QUOTES = frozenset("\"'")
_LONGEST_REMEMBERED = 30
MOST_MARKS = 30  # As in Unicode's stream-safe format.
MARK = r"[\p{M}\uff9e\uff9f]"  # The last two are half-width kana's, which NFKC turns into marks.
_TOO_MANY_MARKS = regex.compile(rf"({MARK}{{{MOST_MARKS}}}){MARK}+")
SHAPE_FLAGS = ("a capital first", "a capital later", "a small letter", "a digit", "any other character")
FIRST_CAPITAL, LATER_CAPITAL, _SMALL, _DIGIT, _OTHER = (2**bit for bit in range(len(SHAPE_FLAGS)))
APOSTROPHES = "[`´ʼ′＇‘]"
_APOSTROPHE = regex.compile(rf"(?<=\p{{Latin}}){APOSTROPHES}(?=\p{{Latin}})")
INVISIBLE = r"[\p{Cf}--[\u200c\u200d\U000e0020-\U000e007f]]"
NEEDS_NO_IGNORABLE = r"[\p{Latin}\p{ASCII}\p{DI}]"
"""Joiners and variation selectors are part of emoji and of some scripts. After one of these they are stray."""
_INVISIBLE = regex.compile(rf"(?:{INVISIBLE}|(?<=^|{NEEDS_NO_IGNORABLE})\p{{DI}})+", regex.V1)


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
    if len(text) > MOST_MARKS and not text.isascii():
        text = _TOO_MANY_MARKS.sub(r"\1", text)
    return unicodedata.normalize("NFKC", text)


def normalize(word: str, *, lower: bool = False) -> str:
    """The spelling under which a word is looked up: unescaped, NFKC, with plain quotes and dashes."""
    if not (word.isascii() and word.isalnum()):
        word = nfkc(unescape(word).translate(PLAIN)).replace("''", '"')
    elif word in ("nt", "NT"):  # The end of "isnt".
        word = f"{word[0]}'{word[1]}"
    return word.lower() if lower else word


def fold(spelling: str) -> str:
    """A word's spelling without the marks and variants that writers use or leave out at will."""
    if spelling.isascii() or not spelling[0].isalpha():
        return spelling
    return spelling.translate(VARIANTS) or spelling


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
    if first == LATER_CAPITAL:
        first = FIRST_CAPITAL
    return reduce(or_, later, first)


def character_flag(character: str) -> int:
    """The bit of `shape_of` that this character sets, unless it is the first of its word."""
    if character.isupper():
        return LATER_CAPITAL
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


def _starts_after_marks(words: list[str], spans: Sequence[tuple[int, int]]) -> list[int]:
    """The numbers of the words that start a sentence after a full stop, a question mark or an exclamation mark."""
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
