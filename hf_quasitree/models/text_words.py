"""Splitting text into sentences and words, such that typed and treebank spellings come out the same."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import regex

BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPES = {**BRACKETS, "\\/": "/", "\\*": "*"}
_ESCAPE = regex.compile("|".join(map(regex.escape, _ESCAPES)))
_PLAIN = str.maketrans({"‘": "'", "’": "'", "`": "'", "“": '"', "”": '"', "„": '"', "–": "--", "—": "--"})

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_CLITIC = r"['’](?i:s|re|ve|ll|d|m)(?!\w)"
_NOT = r"[nN]['’][tT](?!\w)"
_LETTERS = rf"(?:[a-mo-zA-MO-Z0-9]++|(?!{_NOT})[\w--[{_UNSPACED}]])++"
_JOINER = rf"(?:-(?![LR][RSC]B-)|\\?/|[&.@]|(?<=\d)[,:](?=\d)|(?!{_CLITIC})['’])"
_TITLES = "Mrs?|Ms|Dr|Prof|St|Jr|Sr|Inc|Ltd|Co|Corp|Bros|Pvt|Sept|[vV]s|etc|al"
_WORD = regex.compile(
    rf"""
      (?i:can(?=not\b)|gon(?=na\b)|wan(?=na\b)|got(?=ta\b))
    | [a-zA-Z]++(?=\s|,\s|$)                                    # Most words: a short cut.
    | -[LR][RSC]B- | `` | ''
    | {_NOT} | {_CLITIC} | ['’](?:\d0s|em|til)\b
    | (?:[a-zA-Z]\.){{2,8}}(?!\w) | (?:{_TITLES}|[A-HJ-Z])\.(?=\s+\S|[,;:?!)]) | No\.(?=\s\d)
    | [a-zA-Z](?:\+\+|\#)(?!\w)
    | (?=[\p{{L}}\p{{N}}_]){_LETTERS}(?:{_JOINER}{_LETTERS})*+
    | \.{{2,}} | -{{2,}} | [?!]+ | (?:\\?\*)+ | \\/
    | (?![\s\p{{Cc}}\p{{Cf}}\p{{Cs}}])\X                        # A symbol, an emoji, a character of an unspaced script.
    """,
    regex.VERBOSE | regex.V1,
)
_FINAL = frozenset(".?!。？！।؟")
_CLOSING = frozenset(("''", "”", "’", ")", "]", "」", "』", "）", "-RRB-", "-RSB-"))
_BLANK_LINE = regex.compile(r"\n[^\S\n]*\n")


class Sentence(NamedTuple):
    words: list[str]
    offsets: list[tuple[int, int]] | None = None


def unescape(word: str) -> str:
    """Undo a treebank's escapes for brackets, slashes and stars."""
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], word) if "B-" in word or "\\" in word else word


def normalize(word: str, *, lower: bool = False) -> str:
    """The spelling under which a word is looked up: unescaped, NFKC, with plain quotes and dashes."""
    if not (word.isascii() and word.isalnum()):
        word = unicodedata.normalize("NFKC", unescape(word).translate(_PLAIN)).replace("''", '"')
    return word.lower() if lower else word


def split_sentences(text: str, max_words: int | None = None) -> Iterator[Sentence]:
    """Split by the Penn Treebank's conventions, and into characters where a script has no spaces.

    A sentence ends at a blank line, or at a full stop, question mark or exclamation mark with its closing quotes.
    Reading stops after `max_words`, so that an enormous text costs nothing.
    """
    words: list[str] = []
    offsets: list[tuple[int, int]] = []
    ending, previous_end = "", 0
    for count, match in enumerate(_WORD.finditer(text)):
        if count == max_words:
            break
        word, span = match[0], match.span()
        gap = span[0] - previous_end
        if ending and (word in _CLOSING or word in _FINAL or (word in "\"'" and not gap)):
            starts_sentence = False
        else:
            starts_sentence = bool(ending) and word not in ",;:" and (ending == "." or not word[0].islower())
            ending = word if word in _FINAL or word[0] in "?!" else ""
        if words and (starts_sentence or (gap > 1 and _BLANK_LINE.search(text, previous_end, span[0]))):
            yield Sentence(words, offsets)
            words, offsets = [], []
        words.append(word)
        offsets.append(span)
        previous_end = span[1]
    if words:
        yield Sentence(words, offsets)


def spellings(text: str) -> list[str]:
    """A text's words, normalised and in lower case."""
    return [normalize(word, lower=True) for word in _WORD.findall(text)]
