"""What language a data set is in."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from functools import cache

import regex

from ..packaged import packaged_checkpoint
from ..text.words import spellings

logger = logging.getLogger(__name__)

_FEWEST_WORDS = 8
_MACROLANGUAGES = {"wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "pcm": "en"}


def detect_language(texts: Sequence[str]) -> str:
    text = " ".join(text[:300] for text in texts).lower()
    if _english_share(text) >= 0.8:
        return "en"
    import py3langid

    found = py3langid.classify(text)[0]
    found = _MACROLANGUAGES.get(found, found)
    # Each script of Chinese has its own code page, which lacks the other's characters.
    is_traditional = found == "zh" and len(text.encode("big5", "ignore")) > len(text.encode("gb2312", "ignore"))
    return "zh-hant" if is_traditional else found


def foreign_language(texts: Sequence[str]) -> str | None:
    """The language of texts that are clearly not English. Jargon and a few odd words pass for English."""
    text = " ".join(text[:300] for text in texts)
    if has_latin_letters(text):
        is_too_short = len(text.split()) < _FEWEST_WORDS
        if is_too_short or _english_share(text) >= 0.7:
            return None
    found = detect_language(texts)
    return None if found == "en" else found


def has_latin_letters(text: str) -> bool:
    """Whether at least half of the text's letters are Latin."""
    return text.isascii() or 2 * len(regex.findall(r"\p{Latin}", text)) >= sum(map(str.isalpha, text))


def _english_share(text: str) -> float:
    """The share of the text's words that the base's vocabulary has. This works on texts too short for n-grams."""
    known = _english_words()
    words = [word for word in spellings(text) if word.isalpha()]
    return sum(word in known for word in words) / len(words) if words else 1.0


@cache
def _english_words() -> frozenset[str]:
    vocabulary = json.loads((packaged_checkpoint("base") / "tokenizer.json").read_bytes())["model"]["vocab"]
    return frozenset(filter(str.isascii, vocabulary))


def warn_if_not_english(texts: Sequence[str], english_flags: Sequence[str]) -> None:
    """Warns if the texts are in another language, and there are flags whose values serve English only."""
    if not english_flags:
        return
    found = detect_language(texts)
    if found != "en":
        logger.warning(
            f"WARNING: the texts read as {found!r}, but English is the language of {' and '.join(english_flags)}, so "
            f"the model will be poor. Pass --language {found}, with a parser and vectors for it."
        )
