"""A router from few rows, and its off-topic messages, beside MiniLM's class means. Writes docs/router.md's tables.

Finished runs are skipped, so the command resumes.
"""

from __future__ import annotations

import argparse
import json
import re
import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

import hf_quasitree

from .peers.encoders import minilm
from .runs import read_results, write_results, write_table

DRAWS = (0, 1, 2)
SIZES = {"banking77": (0, 1, 3, 5, 10, 19, 20), "massive": (0, 1, 3, 5)}
"""Rows a class. From 20, rows are held out in place of cross-validation."""
NONE = "none of these"


@cache
def read(data: Path, name: str, split: str) -> pd.DataFrame:
    if name == "banking77":
        return pd.read_csv(data / "tasks" / name / f"{split}.csv.gz")
    rows = pd.read_json(data / "words" / "massive-en" / f"{split}.jsonl.gz", lines=True)
    return rows.rename(columns={"utt": "text", "intent": "label"})[["text", "label"]]


@cache
def minilm_embeddings(*texts: str) -> np.ndarray:
    return normalize(minilm()(list(texts)))


def few_rows(data: Path, name: str, size: int, draw: int) -> dict[str, Any]:
    train, test = read(data, name, "train"), read(data, name, "test")
    rows, names = train.sample(frac=1, random_state=draw).groupby("label").head(size), sorted(set(train.label))
    with tempfile.TemporaryDirectory() as folder:
        results = hf_quasitree.train(rows if size else None, labels=names, output_dir=folder, skip_baselines=True)
        figures = {"ours": _accuracy(hf_quasitree.load(folder), test), "estimate": results.get("test_accuracy")}
    by_name = minilm_embeddings(*(name.replace("_", " ").lower() for name in names))
    by_rows = (rows.label.to_numpy() == np.c_[names]) @ minilm_embeddings(*rows.text) if size else 0 * by_name
    for title, means in {"minilm": by_rows, "minilm with names": by_rows + 1.5 * by_name}.items():
        found = np.array(names)[(minilm_embeddings(*test.text) @ normalize(means).T).argmax(axis=1)]
        figures[title] = float(np.mean(found == test.label)) if means.any() else None
    return figures


def off_topic(data: Path, draw: int) -> dict[str, float]:
    """Every fourth intent is left out of training, starting from another in each draw."""
    train, test = read(data, "banking77", "train"), read(data, "banking77", "test")
    left_out = sorted(set(train.label))[draw::4]
    on_topic = test[~test.label.isin(left_out)]
    others = {"commands": read(data, "massive", "test").text, "intents": test.text[test.label.isin(left_out)]}
    figures = {}
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), train[~train.label.isin(left_out)]
        hf_quasitree.train(rows, output_dir=folder / "plain", seed=draw, skip_baselines=True)
        hf_quasitree.train(rows, output_dir=folder / "none", seed=draw, skip_baselines=True, none_label=NONE)
        models = {"ours": hf_quasitree.load(folder / "plain")}
        config = folder / "plain" / "config.json"
        config.write_text(json.dumps(json.loads(config.read_bytes()) | {"familiar_width": 0}))
        models["softmax"] = hf_quasitree.load(folder / "plain")
        with_none = hf_quasitree.load(folder / "none")
    means = normalize(pd.DataFrame(minilm_embeddings(*rows.text)).groupby(rows.label.to_numpy()).mean())
    scorers: dict[str, Callable[..., np.ndarray]] = {title: partial(_scores, model) for title, model in models.items()}
    scorers["minilm"] = lambda texts: (minilm_embeddings(*texts) @ means.T).max(axis=1)
    for (title, score), (kind, texts) in product(scorers.items(), others.items()):
        figures[f"{title} {kind}"] = float(np.mean(score(texts) < np.quantile(score(on_topic.text), 0.05)))
    for kind, texts in others.items():
        figures[f"none {kind}"] = mean(answer["label"] == NONE for answer in with_none.predict(texts))
    accuracies = {title: _accuracy(model, on_topic) for title, model in {**models, "none": with_none}.items()}
    return figures | {f"{title} accuracy": accuracy for title, accuracy in accuracies.items()}


def _scores(model: Any, texts: pd.Series) -> np.ndarray:
    return model.predict_proba(texts).max(axis=1)


def _accuracy(model: Any, rows: pd.DataFrame) -> float:
    return float(np.mean([answer["label"] for answer in model.predict(rows.text)] == rows.label))


def _mean(run: str, figure: str) -> str:
    found = [results.get(figure) for draw in DRAWS if (results := read_results(f"router/{run}.draw{draw}"))]
    return f"{100 * mean(found):.1f}" if found and None not in found else ""  # type: ignore[type-var,operator]


def write_tables() -> None:
    titles = {
        "ours": "**hf_quasitree**",
        "estimate": "*Its own estimate*",
        "minilm": "MiniLM's class means",
        "minilm with names": "The same, with the names",
    }
    for name, sizes in SIZES.items():
        lines = ([title, *(_mean(f"{name}.{size}", key) for size in sizes)] for key, title in titles.items())
        write_table(name, [f"Rows a class, of {name}", *map(str, sizes)], lines, page="router")
    titles = {
        "ours": "**The score**, at the cut-off that keeps 95%",
        "softmax": "The same, without the centres",
        "minilm": "The cosine to MiniLM's class means",
        "none": "**`--none_label`**, with no cut-off",
    }
    kinds = ("commands", "intents", "accuracy")
    lines = ([title, *(_mean("off-topic", f"{key} {kind}") for kind in kinds)] for key, title in titles.items())
    write_table("off-topic", ["", "Commands caught", "Other intents caught", "On-topic accuracy"], lines, page="router")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds tasks and words.")
    parser.add_argument("--only", default="", help="Only the runs whose names match this regular expression.")
    arguments = parser.parse_args()
    runs: dict[str, Callable[..., dict[str, float]]] = {
        f"{name}.{size}": partial(few_rows, arguments.data, name, size) for name in SIZES for size in SIZES[name]
    }
    for draw, (run, measure) in product(DRAWS, (runs | {"off-topic": partial(off_topic, arguments.data)}).items()):
        if re.search(arguments.only, name := f"router/{run}.draw{draw}") and not read_results(name):
            write_results(name, measure(draw))
    write_tables()


if __name__ == "__main__":
    main()
