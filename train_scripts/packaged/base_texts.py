"""The text that the base learns from: English of many kinds, its translations, and other languages alone."""

from __future__ import annotations

import csv
import gzip
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random

import wordfreq
from near_misses import negated

Pair = tuple[str, str]
"""An English text and its translation."""

_WORDS_A_SOURCE = 90_000  # So that the large sources do not drown the small ones.
_LARGER_SOURCES = {"goemotions": 3, "tatoeba": 2, "stackoverflow_titles": 1.5, "sgd": 1.5}
_SOURCES_WITH_OPINIONS = ("cebab", "goemotions", "product_reviews", "dstc11_reviews_faq", "topical_chat")
_IN_WORDFREQ = {"hr": "sh", "tl": "fil"}
_COMMON_WORDS = 40_000
_JOINS = 2500
_CROPS = 30_000
_NEGATIONS = 12_000
WORDS_TO_RATE = 25_000
_TEXTS_TO_RATE = 14_000
_LONGEST_TO_RATE = 18  # In words.


def english(data: Path) -> dict[str, list[str]]:
    """The texts of each source, by its name: sentences, and then words, phrases and paragraphs made from those."""
    sources = {}
    for file in sorted([*data.glob("unlabelled/*.txt.gz"), *data.glob("world/english/*.txt.gz")]):
        sources[file.name.removesuffix(".txt.gz")] = _lines(file)
    for name in ("cebab", "goemotions"):
        sources[name] = _text_column(data / "sentiment" / name / "train.csv.gz")
    for (name, _), pairs in translations(data / "world" / "parallel").items():
        sources.setdefault(name, []).extend(original for original, _ in pairs)
    sources = {name: _share_of(texts, _LARGER_SOURCES.get(name, 1)) for name, texts in sources.items()}

    random = Random(0)
    kinds = list(sources.values())
    sentences = [text for texts in kinds for text in texts]
    entries = [word for pairs in translations(data / "world" / "dictionaries").values() for word, _ in pairs]
    negations = filter(None, map(negated, random.sample(sentences, len(sentences))))
    return sources | {
        "words": list(dict.fromkeys([*common_words("en", _COMMON_WORDS), *entries])),
        "crops": [_crop(random.choice(sentences), random) for _ in range(_CROPS)],
        "joins": [" ".join(random.sample(random.choice(kinds), random.randint(2, 8))) for _ in range(_JOINS)],
        "negations": list(negations)[:_NEGATIONS],
    }


def to_rate(sources: dict[str, list[str]]) -> list[str]:
    """The few English texts that the slow sentiment teacher reads: common words, and short opinions."""
    texts = [text for name in _SOURCES_WITH_OPINIONS for text in sources[name]]
    short = [text for text in texts if len(text.split()) <= _LONGEST_TO_RATE]
    return sources["words"][:WORDS_TO_RATE] + Random(0).sample(short, _TEXTS_TO_RATE)


def translations(folder: Path) -> dict[tuple[str, str], list[Pair]]:
    """The pairs of each `SOURCE.LANGUAGE.tsv.gz`, by source and language."""
    pairs = {}
    for file in sorted(folder.glob("*.tsv.gz")):
        rows = (line.partition("\t") for line in _lines(file))
        pairs[_source_and_language(file)] = [(original, translation) for original, _, translation in rows]
    return pairs


def monolingual(data: Path) -> dict[tuple[str, str], list[str]]:
    """The sentences that have no translation, by source and language."""
    return {_source_and_language(file): _lines(file) for file in sorted(data.glob("world/monolingual/*.txt.gz"))}


def common_words(language: str, count: int) -> list[str]:
    return [word for word in wordfreq.top_n_list(language, count) if not any(map(str.isdigit, word))]


def word_shares(language: str, wordlist: str = "small") -> dict[str, float]:
    """Each word's share of a language, the commonest first. It is empty for a language that wordfreq lacks."""
    listed = _IN_WORDFREQ.get(language, language)
    if listed not in wordfreq.available_languages():
        return {}
    return {word: share for word, share in wordfreq.get_frequency_dict(listed, wordlist).items() if word[0].isalpha()}


def _source_and_language(file: Path) -> tuple[str, str]:
    source, language, *_ = file.name.split(".")
    return source, language


def _lines(file: Path) -> list[str]:
    return gzip.decompress(file.read_bytes()).decode().removesuffix("\n").split("\n")


def _text_column(file: Path) -> list[str]:
    with gzip.open(file, "rt", encoding="utf-8", newline="") as rows:
        return [" ".join(row["text"].split()) for row in csv.DictReader(rows)]


def _share_of(texts: Iterable[str], shares: float) -> list[str]:
    """A random part of the distinct texts, which has about `shares` times the usual number of words."""
    distinct = list(dict.fromkeys(texts))
    count = round(shares * _WORDS_A_SOURCE / _mean_words(distinct))
    return Random(0).sample(distinct, min(count, len(distinct)))


def _mean_words(texts: Sequence[str]) -> float:
    return sum(len(text.split()) for text in texts) / len(texts)


def _crop(text: str, random: Random) -> str:
    """A few words, as a search or the name of a label has."""
    words = text.split()
    length = random.randint(2, 5)
    first = random.randrange(max(1, len(words) - length + 1))
    return " ".join(words[first : first + length])
