"""Which texts are copies of others, so that they can be thrown away with nothing lost. No model has a say in this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import regex

from ..text.words import nfkc
from .documents import near_copies
from .spelling import corrections, is_a_word

_INVISIBLE = regex.compile(r"[\p{Cf}\ufe0f]")
_NOT_SUPERSCRIPTS = regex.compile(r"\P{No}+")  # NFKC would make 102 of 10².
_PLAIN = str.maketrans("‘’ʼ`´“”„‐‑–—−", "'''''\"\"\"-----")
_APOSTROPHE = regex.compile(r"(?<=\p{L})'(?=\p{L})")
_OPERATOR = regex.compile(r"[\p{Sm}*^]")
_TOKEN = regex.compile(
    r"""
      (?<![\w.+-]) \w[\w.+-]*+ (?: @ | :// ) \S*[\w/]     # An address, in which every mark counts.
    | [\p{L}\p{M}]+
    | \d+ (?: [.,:] \d+ )*
    | (?<![\w.]) \. \d+                                   # As in ".5".
    | \( \d[\d.,]*+ \)                                    # A loss, as accounts write it.
    | (?<!\d) [:;] ['-]? [()]                             # A smile or a frown.
    | (?<![\w!?.]) ! (?=\w) | ! (?==)                     # As in "!done" and "!=".
    | (?<=\d) ['"]                                        # Feet and inches.
    | (?<=\d\s?) - (?=\s?\d) | (?<![\w-]) -++ (?=\s?[\p{Sc}.]?\d|\p{L}) | (?<=\w) - (?![\w-])    # A range or a sign.
    | [^\s\p{Terminal_Punctuation}\p{Quotation_Mark}\p{Ps}\p{Pe}¿¡-]        # Any other symbol.
    """,
    regex.VERBOSE,
)
_TOKEN_OF_A_FORMULA = regex.compile(rf"{_TOKEN.pattern} | [\p{{Ps}}\p{{Pe}}-]", regex.VERBOSE)
_PREFIXES = frozenset(("a", "in", "no", "not", "now", "re", "the"))
"""The space after one of these can change the meaning, as in "not able", "a typical" and "the rapist"."""
_PLAIN_WORD = regex.compile(r"""(?<![^\s("])[a-z]++(?=[,.;:!?)"]*+(?!\S))""")
"""A word that may be a slip. One with a capital may be a name, and one with other marks a file or a code."""
_LONGEST_WITH_A_SLIP = 2000
"""The most characters in a text that is searched for a slip. A longer text is compared as a document."""


def find_originals(texts: Sequence[str], *, english: bool) -> list[int]:
    """For each text, the number of the first text of which it is a copy, or else its own number.

    Copies differ in case, spacing and punctuation. English ones may also differ in one slip of the keyboard or, if they
    are long documents, in a few words. A blank text is a copy of nothing.
    """
    first_with_key: dict[str, int] = {}
    originals = []
    for number, text in enumerate(texts):
        key = _key(_tokens(text)) or _tidy(text).strip()
        if key:
            originals.append(first_with_key.setdefault(key, number))
        else:
            originals.append(number)
    if english:
        originals = _merged(originals, _slips(texts, first_with_key))
        distinct = sorted(set(originals))
        originals = _merged(originals, near_copies({number: texts[number] for number in distinct}, _tokens))
    return originals


def _tidy(text: str) -> str:
    if not text.isascii():
        text = _INVISIBLE.sub("", text).translate(_PLAIN)
        text = _NOT_SUPERSCRIPTS.sub(lambda part: nfkc(part[0]), text)
    return _APOSTROPHE.sub("", " ".join(text.split()))


def _tokens(text: str) -> list[str]:
    """A text's words, numbers and symbols, without the marks that only punctuate it."""
    text = _tidy(text)
    pattern = _TOKEN_OF_A_FORMULA if _OPERATOR.search(text) else _TOKEN
    return pattern.findall(text)


def _key(tokens: Sequence[str]) -> str:
    """The tokens in lower case, with a space only where it can matter: "top up" and "topup" have one key."""
    words = [token if "://" in token else token.lower() for token in tokens]
    pieces = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        are_letters = word.isalpha() and following.isalpha()
        space_matters = not are_letters or (word in _PREFIXES and is_a_word(word + following))
        pieces.append(f"{word} " if space_matters else word)
    return "".join(pieces)


def _slips(texts: Sequence[str], first_with_key: dict[str, int]) -> dict[int, int]:
    """For each text that has a slip, the number of the one text that it becomes when the slip is corrected.

    A text that could be a slip for two others is left alone, so that it never joins them.
    """
    intended = {}
    for number in first_with_key.values():
        keys = _corrected_keys(texts[number])
        matches = {first_with_key[key] for key in keys if key in first_with_key}
        if len(matches) == 1:
            intended[number] = matches.pop()
    return {number: other for number, other in intended.items() if other not in intended}


def _corrected_keys(text: str) -> Iterator[str]:
    text = _tidy(text)
    if len(text) > _LONGEST_WITH_A_SLIP:
        return
    for word in _PLAIN_WORD.finditer(text):
        for correction in corrections(word[0]):
            yield _key(_tokens(text[: word.start()] + correction + text[word.end() :]))


def _merged(originals: list[int], links: dict[int, int]) -> list[int]:
    """The originals once each key of `links` has joined its value. The earliest of joined texts is their original."""
    firsts: dict[int, int] = {}
    return [firsts.setdefault(links.get(original, original), original) for original in originals]
