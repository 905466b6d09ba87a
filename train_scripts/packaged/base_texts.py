"""The text that the English base learns from: sentences of many kinds, documents, and short runs of words."""

from __future__ import annotations

import csv
import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

_LINES_A_SOURCE = 14_000  # So that the large sources do not drown the small ones.
_DEFINITIONS, _EXAMPLES, _COMMENTS, _JOINS, _CROPS = 36_000, 20_000, 30_000, 5_000, 40_000


def gather(data: Path, wordnet: Path, summaries: Path) -> dict[str, list[str]]:
    """The texts of each source, by its name."""
    random = Random(0)

    def some(texts: list[str], count: int) -> list[str]:
        return random.sample(texts, min(count, len(texts)))

    files = sorted((data / "unlabelled").glob("*.txt.gz"))
    sentences = {file.name.removesuffix(".txt.gz"): some(_lines(file), _LINES_A_SOURCE) for file in files}
    sentences["cebab"] = _column(data / "sentiment" / "cebab" / "train.csv.gz")
    sentences["goemotions"] = some(_column(data / "sentiment" / "goemotions" / "train.csv.gz"), _COMMENTS)
    kinds = list(sentences.values())
    glosses = list(_glosses(wordnet))
    return {
        **sentences,
        "wordnet_definitions": some([definition for definition, _ in glosses], _DEFINITIONS),
        "wordnet_examples": some([example for _, examples in glosses for example in examples], _EXAMPLES),
        "wikipedia_summaries": [article["extract"] for article in json.loads(summaries.read_bytes()).values()],
        "joins": [" ".join(some(random.choice(kinds), random.randint(2, 10))) for _ in range(_JOINS)],
        "crops": [_crop(random.choice(random.choice(kinds)), random) for _ in range(_CROPS)],
    }


def write(sources: dict[str, list[str]], folder: Path) -> list[Path]:
    """A file for each source, with one text a line."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, texts in sources.items():
        (folder / f"{name}.txt").write_text("".join(" ".join(text.split()) + "\n" for text in texts), encoding="utf-8")
    return sorted(folder / f"{name}.txt" for name in sources)


def _lines(file: Path) -> list[str]:
    return gzip.decompress(file.read_bytes()).decode().splitlines()


def _column(file: Path) -> list[str]:
    with gzip.open(file, "rt", encoding="utf-8", newline="") as rows:
        return [row["text"] for row in csv.DictReader(rows)]


def _glosses(wordnet: Path) -> Iterator[tuple[str, list[str]]]:
    """For each of WordNet's senses, "word: definition", and its example sentences."""
    for file in sorted(wordnet.glob("data.*")):
        for line in file.read_text(encoding="utf-8").splitlines():
            fields, has_gloss, gloss = line.partition(" | ")
            if has_gloss:
                word = fields.split()[4].partition("(")[0].replace("_", " ")
                definition = gloss.partition('"')[0].strip("; ")
                yield f"{word}: {definition}", re.findall('"([^"]+)"', gloss)


def _crop(text: str, random: Random) -> str:
    """A few words, as a search or the name of a label has."""
    words, length = text.split(), random.randint(1, 5)
    first = random.randrange(max(1, len(words) - length + 1))
    return " ".join(words[first : first + length])
