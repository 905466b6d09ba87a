"""What language a data set is in, and each of its texts."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Sequence
from functools import cache

import regex

from ..packaged import packaged_checkpoint
from ..text.markup import without_markup
from ..text.words import spellings

logger = logging.getLogger(__name__)

_FEWEST_WORDS = 8
_READ_CHARACTERS = 300
_MACROLANGUAGES = {"wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "pcm": "en"}
_CLEAR_LEAD = 12.0
"""How much likelier, as a logarithm, a text's language must be than the next one, for the text to prove it."""
_FEWEST_PROOFS = 3
_LEAST_SHARE_OF_PROOFS = 0.01
_SAMPLED_TEXTS = 1000


def detect_language(texts: Sequence[str]) -> str:
    text = " ".join(map(_opening, texts))
    if _english_share(text) >= 0.8:
        return "en"
    found = max(_likelihoods(text).items(), key=lambda item: item[1])[0]
    # Each script of Chinese has its own code page, which lacks the other's characters.
    is_traditional = found == "zh" and len(text.encode("big5", "ignore")) > len(text.encode("gb2312", "ignore"))
    return "zh-hant" if is_traditional else found


def languages_of(texts: Sequence[str]) -> list[str]:
    """Each text's language. A short text may pass for many, so it can only be one that several texts clearly are."""
    sample = list(map(_opening, texts[:: 1 + len(texts) // _SAMPLED_TEXTS]))
    if sum(_english_share(text) < 0.5 for text in sample) < max(_FEWEST_PROOFS, _LEAST_SHARE_OF_PROOFS * len(sample)):
        return ["en"] * len(texts)  # This spares most runs the second that py3langid takes to load.
    proofs = Counter(filter(None, map(_clear_language, sample)))
    enough = max(_FEWEST_PROOFS, _LEAST_SHARE_OF_PROOFS * proofs.total())
    present = [language for language, count in proofs.most_common() if count >= enough]
    if len(present) < 2:
        return [present[0] if present else detect_language(sample)] * len(texts)
    return [max(present, key=_likelihoods(_opening(text)).__getitem__) for text in texts]


def foreign_language(texts: Sequence[str]) -> str | None:
    """The language of texts that are clearly not English. Jargon and a few odd words pass for English."""
    text = " ".join(map(_opening, texts))
    if has_latin_letters(text):
        is_too_short = len(text.split()) < _FEWEST_WORDS
        if is_too_short or _english_share(text) >= 0.7:
            return None
    found = detect_language(texts)
    return None if found == "en" else found


def has_latin_letters(text: str) -> bool:
    """Whether at least half of the text's letters are Latin."""
    return text.isascii() or 2 * len(regex.findall(r"\p{Latin}", text)) >= sum(map(str.isalpha, text))


def _opening(text: str) -> str:
    return " ".join(without_markup(text).split(maxsplit=_READ_CHARACTERS))[:_READ_CHARACTERS].lower()


def _clear_language(text: str) -> str | None:
    (best, likelihood), (_, of_the_next) = Counter(_likelihoods(text)).most_common(2)
    return best if likelihood - of_the_next >= _CLEAR_LEAD else None


def _likelihoods(text: str) -> dict[str, float]:
    """The logarithm of the text's likelihood in each language."""
    import py3langid

    likelihoods: dict[str, float] = {}
    for language, likelihood in py3langid.rank(text):  # The likeliest come first.
        likelihoods.setdefault(_MACROLANGUAGES.get(language, language), likelihood)
    return likelihoods


def _english_share(text: str) -> float:
    """The share of the text's words that are among the base's English ones. It serves texts too short for n-grams."""
    known = _english_words()
    words = [word for word in spellings(text) if word.isalpha() or (word[0].isalpha() and not word.isascii())]
    return sum(word in known for word in words) / len(words) if words else 1.0


@cache
def _english_words() -> frozenset[str]:
    base = packaged_checkpoint("base")
    ids = json.loads((base / "tokenizer.json").read_bytes())["model"]["vocab"]
    english_ids = json.loads((base / "tokenizer_config.json").read_bytes())["word_rules"]["english_ids"]
    return frozenset(word for word, number in ids.items() if number < english_ids and word.isascii())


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
