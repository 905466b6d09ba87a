"""The parts of words that a tagger's spans leave out, such as Korean particles. Its tokenizer then cuts those off."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ...formats.rows import harmless
from ...tasks.spans import Span
from ...text.segmenting import Segmenter, WordRules
from ...text.words import split_sentences
from ..privacy import FEWEST_TEXTS

logger = logging.getLogger(__name__)

_LEAST_SHARE = 0.05
"""An affix must be left out of this share of the words that have it. A stray "s" would otherwise cut every plural."""
_LONGEST_PUBLIC = 2  # A longer affix could give a word away, and so must be in three texts.


def with_affixes(segmenter: Segmenter, rows: Iterable[tuple[str, Sequence[Span]]]) -> WordRules:
    """The segmenter's rules, with the affixes that the texts' spans need. Any other cut word is learned whole."""
    words: Counter[str] = Counter()
    prefixes: Counter[str] = Counter()
    suffixes: Counter[str] = Counter()
    for text, spans in rows:
        sentences = map(segmenter.segment, split_sentences(segmenter.visible(text)))
        places = [place for sentence in sentences for place in sentence.offsets or ()]
        words.update(text[first:last].lower() for first, last in places)
        prefixes.update(
            {text[first : span.start].lower() for span in spans for first, last in places if first < span.start < last}
        )
        suffixes.update(
            {text[span.end : last].lower() for span in spans for first, last in places if first < span.end < last}
        )

    kept_prefixes = _worth_cutting(prefixes, words, str.startswith, segmenter.knows)
    kept_suffixes = _worth_cutting(suffixes, words, str.endswith, segmenter.knows)
    left = sorted({*prefixes} - {*kept_prefixes} | {*suffixes} - {*kept_suffixes})
    if left:
        logger.warning(
            f'Some spans cut a word in a way too rare to learn, as when "{harmless(left[0])[:30]}" is left out. '
            "The tagger learns to mark those words whole."
        )
    rules = segmenter.rules
    return replace(
        rules,
        prefixes=tuple(sorted({*rules.prefixes, *kept_prefixes})),
        suffixes=tuple(sorted({*rules.suffixes, *kept_suffixes})),
    )


def _worth_cutting(
    cuts: Counter[str], words: Counter[str], has: Callable[[str, str], bool], knows: Callable[[str], bool]
) -> list[str]:
    """`cuts` has the number of texts in which a span leaves out each affix."""
    kept = []
    for affix, texts in cuts.items():
        is_public = texts >= FEWEST_TEXTS or len(affix) <= _LONGEST_PUBLIC or knows(affix.strip("-'"))
        having = sum(count for word, count in words.items() if word != affix and has(word, affix))
        if is_public and texts >= _LEAST_SHARE * having:
            kept.append(affix)
    return kept
