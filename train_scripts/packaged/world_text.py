"""What the base knows of other languages before it learns them: their text, and how common their words are."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random

import base_texts
from base_texts import Pair
from base_vocabulary import Shares, count_shares, spelling
from langcodes import Language
from quick_teachers import QuickEncoder

HELD_OUT_NEWS = 300
"""The last lines of NTREX are left for `benchmarks.inbox.languages` to measure each language on."""
_MOST_PAIRS = {"chromium": 5000, "wiktionary": 14_000, "tatoeba_anki": 20_000}  # Of a source, in one language.
_UNKNOWN_TO_THE_TEACHER = ("bn", "sw", "ta", "te", "tl")
_UNLIKE_ENGLISH = ("ar", "hi", "id", "ja", "ko", "ru", "th", "zh")  # These get more of the teacher's time.
_SENTENCES_ALONE = 1000
_LONGEST_ALONE = 70  # These two are in characters.
_LONGEST_ENTRY = 8


@dataclass
class World:
    """Each field is by language."""

    pairs: dict[str, list[Pair]]
    alone: dict[str, list[str]]
    """Some sentences that have no translation. The multilingual teacher says what they mean."""
    shares: dict[str, Shares]
    weights: dict[str, float]
    """A language's claim to pieces, which grows with its speakers and with the text that can teach them."""

    @classmethod
    def read(cls, data: Path, teacher: QuickEncoder) -> World:
        random = Random(0)
        sentences: dict[str, list[str]] = defaultdict(list)
        for (_, language), lines in base_texts.monolingual(data).items():
            sentences[language] += lines
        world = cls(parallel_text(data), {}, {}, {})
        for language, pairs in world.pairs.items():
            translations = [text for _, text in pairs]
            texts = translations + sentences[language]
            lexicon = [spelling(text) for text in translations if len(text) <= _LONGEST_ENTRY]
            if not base_texts.word_shares(language):
                lexicon += teacher.pieces
            world.shares[language] = count_shares(language, texts, lexicon)
            world.weights[language] = (len(texts) * Language.get(language).speaking_population()) ** 0.25
            if language not in _UNKNOWN_TO_THE_TEACHER:
                world.alone[language] = _to_ask(language, sentences[language], random)
        return world


def parallel_text(data: Path) -> dict[str, list[Pair]]:
    """Each language's translations of sentences and of words."""
    random = Random(0)
    pairs: dict[str, list[Pair]] = defaultdict(list)
    for folder in ("parallel", "dictionaries"):
        for (source, language), own in base_texts.translations(data / "world" / folder).items():
            own = own[:-HELD_OUT_NEWS] if source == "ntrex" else own
            pairs[language] += random.sample(own, min(len(own), _MOST_PAIRS.get(source, len(own))))
    return dict(pairs)


def _to_ask(language: str, sentences: list[str], random: Random) -> list[str]:
    short = [text for text in sentences if len(text) <= _LONGEST_ALONE]
    wanted = _SENTENCES_ALONE * (4 if language in _UNLIKE_ENGLISH else 1)
    return random.sample(short, min(len(short), wanted))
