"""`topics` beside MiniLM with k-means and BERTopic. Writes the tables of docs/topics.md.

The runs called `topics-time` need an idle machine with Linux.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

import hf_quasitree
from hf_quasitree.planning.recipes import ENGLISH_ENCODER, MULTILINGUAL_ENCODER

from ..duplicates import many_texts
from ..runs import new_process, write_table
from .clutter import FORMS, dressed
from .contenders import SEED, Figures, cell, figure, read_rows, run_all

_MIXED = "massive-mixed"
_TASKS = {"banking77": "Banking77", "stackoverflow-en": "Stack Overflow", _MIXED: "MASSIVE, mixed"}
_LANGUAGES = ("en", "ar", "de", "es", "hi", "id", "ja", "ru", "sw", "th", "tr", "zh")
_SEEDS = 5
_LINES = {
    ("ours", "count"): "**`topics`**, given the count",
    ("ours", "no count"): "with no count",
    ("ours", "mail, count"): "as mail, given the count",
    ("ours", "mail, no count"): "as mail, with no count",
    ("minilm", "count"): "MiniLM and k-means, given the count",
    ("minilm", "mail, count"): "as mail, given the count",
    ("bertopic", "default"): "BERTopic on MiniLM, with its defaults",
    ("bertopic", "no outliers"): "with its outliers assigned",
    ("bertopic", "count"): "with k-means, given the count",
}

_SIZES = (10_000, 100_000, 1_000_000)
_PEERS_SIZE = 100_000
_READ = "import sys, json; texts = json.load(open(sys.argv[1]))"
_CLUSTER = "from sklearn.cluster import KMeans; KMeans(50, random_state=0).fit_predict(embeddings)"
_PROGRAMS = {
    "ours": "import hf_quasitree; hf_quasitree.topics(texts)",
    "minilm-int8": f"""
from benchmarks.peers.encoders import minilm; from sklearn.preprocessing import normalize
embeddings = normalize(minilm()(texts)); {_CLUSTER}""",
    "minilm": f"""
from sentence_transformers import SentenceTransformer
embeddings = SentenceTransformer("{ENGLISH_ENCODER}").encode(texts); {_CLUSTER}""",
}
_TIMED = {
    "ours": "**`topics`**",
    "minilm-int8": "MiniLM in int8 on ONNX Runtime, and k-means",
    "minilm": "MiniLM in Sentence Transformers, and k-means",
}


def inbox_of(data: Path, task: str) -> pd.DataFrame:
    """The test rows. Each of MASSIVE's commands occurs once, in one of its languages."""
    if task != _MIXED:
        return read_rows(data, task, "test")
    translations = [read_rows(data, f"massive-{language}", "test").set_index("id") for language in _LANGUAGES]
    random = Random(0)
    return pd.DataFrame(random.choice(translations).loc[command] for command in translations[0].index)


def as_mail(rows: pd.DataFrame) -> pd.DataFrame:
    return dressed(rows, [form for forms in FORMS.values() for form in forms])


def agreement(rows: pd.DataFrame, found: Any) -> float:
    """The messages that got no topic count as one more."""
    return 100 * float(adjusted_mutual_info_score(rows["label"], list(map(str, found))))


def ours(data: Path, task: str) -> Figures:
    rows = inbox_of(data, task)
    figures = {}
    for prefix, texts in (("", rows["text"]), ("mail, ", as_mail(rows)["text"])):
        for name, count in (("count", rows["label"].nunique()), ("no count", None)):
            figures[prefix + name] = agreement(rows, hf_quasitree.topics(texts, count).labels)
    return figures


def minilm(data: Path, task: str) -> Figures:
    rows = inbox_of(data, task)
    return {
        name: _with_k_means(rows, _encoder(task).encode(list(texts), normalize_embeddings=True))
        for name, texts in (("count", rows["text"]), ("mail, count", as_mail(rows)["text"]))
    }


def bertopic(data: Path, task: str) -> Figures:
    from bertopic import BERTopic
    from umap import UMAP

    rows = inbox_of(data, task)
    texts = list(rows["text"])
    encoder = _encoder(task)
    embeddings = encoder.encode(texts, normalize_embeddings=True)
    runs = []
    for seed in range(_SEEDS):
        umap = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=seed)  # Its default.
        model = BERTopic(embedding_model=encoder, umap_model=umap)
        found, _ = model.fit_transform(texts, embeddings)
        assigned = model.reduce_outliers(texts, found, strategy="embeddings", embeddings=embeddings)
        runs.append([agreement(rows, found), agreement(rows, assigned), _with_k_means(rows, umap.embedding_)])
    return dict(zip(("default", "no outliers", "count"), np.mean(runs, axis=0).tolist(), strict=True))


def _encoder(task: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MULTILINGUAL_ENCODER if task == _MIXED else ENGLISH_ENCODER, device="cpu")


def _with_k_means(rows: pd.DataFrame, vectors: np.ndarray) -> float:
    """The best of ten starts, by k-means' own measure."""
    return agreement(rows, KMeans(rows["label"].nunique(), n_init=10, random_state=SEED).fit_predict(vectors))


def timing(data: Path, contender: str, size: int) -> Figures:
    """From the start of a new process, on one core. Ours is the median of three, after one that compiles."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "texts.json")
        pd.Series(many_texts(data, size)).to_json(file, orient="values")
        program = f"{_READ}\n{_PROGRAMS[contender]}"
        run = partial(new_process, "-c", program, file, cores=1, OMP_NUM_THREADS="1")
        if contender != "ours":
            return run()
        run()
        runs = [run() for _ in range(3)]
    return {name: median(own[name] for own in runs) for name in runs[0]}


def runs(data: Path) -> Iterator[tuple[str, Callable[[], Figures]]]:
    for measure in (ours, minilm, bertopic):
        for task in _TASKS:
            yield f"topics.{measure.__name__}.{task}", partial(measure, data, task)
    for contender in _TIMED:
        for size in _SIZES if contender == "ours" else [_PEERS_SIZE]:
            yield f"topics-time.{contender}.{size}", partial(timing, data, contender, size)


def write_tables() -> None:
    rows = [
        [title, *(cell(figure(f"topics.{contender}.{task}", name)) for task in _TASKS)]
        for (contender, name), title in _LINES.items()
    ]
    write_table("topics", ["", *_TASKS.values()], rows, page="topics")
    rows = [
        [title, *(cell(figure(f"topics-time.{contender}.{size}", "seconds")) for size in _SIZES)]
        for contender, title in _TIMED.items()
    ]
    write_table("topics-time", ["Seconds for this many messages", *map("{:,}".format, _SIZES)], rows, page="topics")


if __name__ == "__main__":
    run_all(__doc__, runs)
    write_tables()
