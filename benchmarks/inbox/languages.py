"""The packaged models in other languages, beside their peers. Writes docs/languages.md's tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import hf_quasitree

from ..peers import tasks as peers
from ..runs import write_table
from .contenders import CONTENDERS, Figures, accuracies, cell, figure, read_rows, run_all, shuffled

NAMES = {
    **{"ar": "Arabic", "bg": "Bulgarian", "bn": "Bengali", "ca": "Catalan", "cs": "Czech"},
    **{"da": "Danish", "de": "German", "el": "Greek", "es": "Spanish", "et": "Estonian"},
    **{"fa": "Persian", "fi": "Finnish", "fr": "French", "gu": "Gujarati", "he": "Hebrew"},
    **{"hi": "Hindi", "hr": "Croatian", "hu": "Hungarian", "id": "Indonesian", "it": "Italian"},
    **{"ja": "Japanese", "ko": "Korean", "lt": "Lithuanian", "lv": "Latvian", "mr": "Marathi"},
    **{"ms": "Malay", "nb": "Norwegian", "nl": "Dutch", "pl": "Polish", "pt": "Portuguese"},
    **{"ro": "Romanian", "ru": "Russian", "sk": "Slovak", "sl": "Slovene", "sr": "Serbian"},
    **{"sv": "Swedish", "sw": "Swahili", "ta": "Tamil", "te": "Telugu", "th": "Thai"},
    **{"tl": "Tagalog", "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu", "vi": "Vietnamese"},
    **{"zh": "Chinese"},
}
IN_MASSIVE = ("ar", "de", "es", "hi", "id", "ja", "ru", "sw", "th", "tr", "zh")
COMPARED = ("de", "ja", "ru", "th", "hi")
"""The languages in which the peers' classifiers are trained too."""
IN_REVIEWS = ("ar", "de", "es", "hi", "ja", "ru", "zh")
_MANY = "mul"
_ROWS_A_CLASS = 10
_INDEXED = 1000
_HELD_OUT_NEWS = 300  # As in train_scripts/packaged/world_text.py.

Embed = Callable[[list[str]], np.ndarray]


def few_rows(data: Path, language: str) -> pd.DataFrame:
    """The same rows in every language."""
    english = shuffled(read_rows(data, "massive-en", "train")).groupby("label").head(_ROWS_A_CLASS)
    rows = read_rows(data, f"massive-{language}", "train")
    return rows[rows["id"].isin(english["id"])]


def own_rows(contender: str, data: Path, language: str) -> Figures:
    test = read_rows(data, f"massive-{language}", "test")
    return accuracies(contender, few_rows(data, language), {language: test}, _MANY)


def english_rows(contender: str, data: Path) -> Figures:
    languages = ("en", *(IN_MASSIVE if contender == "ours" else COMPARED))
    tests = {language: read_rows(data, f"massive-{language}", "test") for language in languages}
    return accuracies(contender, few_rows(data, "en"), tests, _MANY)


def originals_first(contender: str, data: Path) -> Figures:
    """How often a translation finds its English original first, among a thousand distinct ones."""
    english = shuffled(read_rows(data, "massive-en", "test")).drop_duplicates("text").head(_INDEXED)
    search = _searcher(contender, list(english["text"]))
    figures = {}
    for language in IN_MASSIVE:
        queries = read_rows(data, f"massive-{language}", "test").set_index("id").loc[english["id"], "text"]
        figures[language] = 100 * float(np.mean(search(list(queries)) == np.arange(_INDEXED)))
    return figures


def news_first(data: Path) -> Figures:
    """The same for sentences of news whose translations the base never saw, by its embeddings alone."""
    embed = hf_quasitree.load("base").embed
    figures = {}
    for language in NAMES:
        file = data / "world" / "parallel" / f"ntrex.{language}.tsv.gz"
        pairs = pd.read_csv(file, sep="\t", header=None, quoting=3, keep_default_na=False, lineterminator="\n")
        found = _nearest(embed, list(pairs[0]))(list(pairs[1].tail(_HELD_OUT_NEWS)))
        figures[language] = 100 * float(np.mean(found == pairs.index[-_HELD_OUT_NEWS:]))
    return figures


def polarity(contender: str, data: Path) -> Figures:
    """The packaged sentiment model has seen no such reviews. The peers learn from 2,000 English ones."""
    tests = {language: _polar(read_rows(data, f"reviews-{language}", "test")) for language in ("en", *IN_REVIEWS)}
    if contender != "ours":
        return accuracies(contender, _polar(read_rows(data, "reviews-en", "train")), tests, _MANY)
    model = hf_quasitree.load()
    figures = {}
    for language, test in tests.items():
        is_positive = model.predict_proba(list(test["text"])) @ [-1, -1, 0, 1, 1] > 0
        figures[language] = 100 * float(np.mean(is_positive == (test["label"] == "positive")))
    return figures


def _polar(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["label"].isin(["positive", "negative"])]


def _searcher(contender: str, texts: list[str]) -> Callable[[list[str]], np.ndarray]:
    if contender == "ours":
        index = hf_quasitree.Index(texts)
        return lambda queries: np.array([hits[0]["id"] for hits in index.search(queries, k=1)])
    if contender == "tf-idf":
        vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5)).fit(texts)
        return _nearest(lambda some: vectorizer.transform(some).toarray(), texts)
    return _nearest(
        peers.static_model(_MANY).encode if contender == "model2vec" else peers.teacher(_MANY).answers, texts
    )


def _nearest(embed: Embed, texts: list[str]) -> Callable[[list[str]], np.ndarray]:
    stored = normalize(embed(texts).astype(np.float32))
    return lambda queries: (embed(queries).astype(np.float32) @ stored.T).argmax(axis=1)


def runs(data: Path) -> Iterator[tuple[str, Callable[[], Figures]]]:
    yield "news.ours", partial(news_first, data)
    for contender in CONTENDERS:
        yield f"from-english.{contender}", partial(english_rows, contender, data)
        yield f"polarity.{contender}", partial(polarity, contender, data)
        if contender != "fasttext":  # Its vectors are only for the classes that it was trained on.
            yield f"index.{contender}", partial(originals_first, contender, data)
    for contender, language in product(CONTENDERS, IN_MASSIVE):
        if contender == "ours" or language in COMPARED:
            yield f"own-rows.{contender}.{language}", partial(own_rows, contender, data, language)


def _figures(contender: str, language: str) -> list[float]:
    names = (
        f"own-rows.{contender}.{language}",
        f"from-english.{contender}",
        f"index.{contender}",
        f"polarity.{contender}",
    )
    return [figure(name, language) for name in names]


def write_tables() -> None:
    header = ["Intents, own rows", "Intents, English rows", "Original first", "Polarity"]
    averaged: Sequence[Sequence[str]] = (COMPARED, COMPARED, IN_MASSIVE, IN_REVIEWS)
    rows = [
        [
            title,
            *(cell(mean(_figures(contender, code)[column] for code in codes)) for column, codes in enumerate(averaged)),
        ]
        for contender, title in CONTENDERS.items()
    ]
    write_table("peers", ["", *header], rows, page="languages")
    rows = [
        [f"{name} (`{code}`)", cell(figure("news.ours", code), ".0f"), *map(cell, _figures("ours", code))]
        for code, name in sorted(NAMES.items(), key=lambda item: item[1])
    ]
    write_table("each", ["", "News", *header], rows, page="languages")


if __name__ == "__main__":
    run_all(__doc__, runs)
    write_tables()
