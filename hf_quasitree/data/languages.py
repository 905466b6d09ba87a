"""What language a data set is in."""

from __future__ import annotations

import logging
from collections.abc import Sequence

logger = logging.getLogger(__name__)

_MACROLANGUAGES = {"wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "pcm": "en"}


def detect_language(texts: Sequence[str]) -> str:
    import py3langid

    text = " ".join(text[:300] for text in texts).lower()
    found = py3langid.classify(text)[0]
    found = _MACROLANGUAGES.get(found, found)
    # Each script of Chinese has its own code page, which lacks the other's characters.
    is_traditional = found == "zh" and len(text.encode("big5", "ignore")) > len(text.encode("gb2312", "ignore"))
    return "zh-hant" if is_traditional else found


def warn_if_not_english(texts: Sequence[str], english_flags: Sequence[str]) -> None:
    """`english_flags` are those whose value serves English only."""
    if english_flags and (found := detect_language(texts)) != "en":
        logger.warning(
            f"WARNING: the texts read as {found!r}, but English is the language of {' and '.join(english_flags)}, so "
            f"the model will be poor. Pass --language {found}, with a parser and vectors for it."
        )
