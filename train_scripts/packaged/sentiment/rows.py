"""The labelled English rows that the sentiment model learns from."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd

import hf_quasitree
from hf_quasitree.text.words import is_blank, unescape
from sentiment.written_rows import NEUTRAL, Row, Writer

TURNS, PEOPLE = 30_000, 10_000
"""How many rows are written from each file of templates."""
_STARS = {star: star - 1 for star in range(1, 6)}
_POLARITIES = {"negative": 1, "neutral": 2, "positive": 3}


def training_rows(data: Path) -> list[Row]:
    """With the scarcer kinds repeated."""
    random = Random(0)
    labelled = dict(sst_rows(data / "sst" / "train.txt", phrases=True))
    phrases = list(labelled.items())
    # Most phrases are neutral, and the long ones differ little from the sentences that hold them.
    phrases = [(text, label) for text, label in phrases if random.random() < (0.5 if label == NEUTRAL else 1)]
    phrases = [(text, label) for text, label in phrases if random.random() < 12 / len(text.split())]
    sentences = list(sst_rows(data / "sst" / "train.txt", phrases=False))
    restaurants = _table_rows(data / "sentiment" / "cebab" / "train.csv.gz", _STARS)
    comments = _table_rows(data / "sentiment" / "goemotions" / "train.csv.gz", _POLARITIES)
    writer = Writer(random, labelled)
    real = list(writer.with_other_groups([*phrases, *3 * sentences, *2 * restaurants, *comments]))
    about_people = writer.people(PEOPLE, [*sentences, *restaurants, *comments])
    rows = [*real, *writer.everyday(), *writer.turns(TURNS), *about_people]
    return [(text, label) for text, label in rows if not is_blank(text)]


def dev_rows(data: Path) -> dict[str, list[Row]]:
    return {
        "films": list(sst_rows(data / "sst" / "dev.txt", phrases=False)),
        "restaurants": _table_rows(data / "sentiment" / "cebab" / "dev.csv.gz", _STARS)[::3],
    }


def sst_rows(file: Path, *, phrases: bool) -> Iterator[Row]:
    for tree in hf_quasitree.read_trees(file):
        words = list(map(unescape, tree.words))
        nodes = list(zip(tree.spans(), tree.labels, strict=True))
        for (start, end), label in nodes if phrases else nodes[-1:]:
            yield " ".join(words[start:end]), int(str(label))


def _table_rows(file: Path, classes: dict[Any, int]) -> list[Row]:
    table = pd.read_csv(file, keep_default_na=False)
    return list(zip(table["text"], table["label"].map(classes), strict=True))
