"""From typed text to label on one core: the packaged model, the same behind spaCy, and DistilBERT.

Writes a table into docs/results.md and a plot beside it. Keep the machine otherwise idle.
"""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from nltk.tokenize.treebank import TreebankWordDetokenizer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hf_quasitree import Tree, read_trees
from hf_quasitree.data.corpora.sst import LABELS
from hf_quasitree.data.examples import Example
from hf_quasitree.evaluation import metrics
from hf_quasitree.inference.predictor import Predictor, freeze_garbage_collector
from hf_quasitree.models.task import Task

from .peers import DISTILBERT
from .runs import ROOT, write_results, write_table

Classify = Callable[[Sequence[Any]], np.ndarray]


def typed(tree: Tree) -> str:
    """The sentence as a person would type it: "don't", straight quotes, no space before a comma."""
    return TreebankWordDetokenizer().detokenize(tree.words)


def ours(predictor: Predictor) -> Classify:
    return lambda texts: np.array([logits for _, logits in predictor.predict(Example("", (text,)) for text in texts)])


def distilbert() -> Classify:
    tokenizer, model = (
        AutoTokenizer.from_pretrained(DISTILBERT),
        AutoModelForSequenceClassification.from_pretrained(DISTILBERT),
    )

    @torch.inference_mode()
    def classify(texts: Sequence[str]) -> np.ndarray:
        """In batches of nearly equal length, so that little is spent on padding."""
        rows = tokenizer(list(texts))["input_ids"]
        order = np.argsort(list(map(len, rows)))
        batches = (
            tokenizer.pad({"input_ids": [rows[row] for row in order[at : at + 32]]}, return_tensors="pt")
            for at in range(0, len(rows), 32)
        )
        return torch.cat([model(**batch).logits for batch in batches]).numpy()[order.argsort()]

    return classify


def accuracies(logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    if logits.shape[1] == 2:
        return {"sst2": float((logits.argmax(1) == (labels > 2))[labels != 2].mean())}
    scores = metrics.measure(Task("classification", LABELS["fine"]), logits, labels)
    return {"sst5": scores["accuracy"], "sst2": scores["binary_accuracy"]}


def measure(classify: Classify, texts: list[str], labels: np.ndarray, *, passes: int) -> dict[str, float]:
    classify(texts[:64])
    freeze_garbage_collector()  # As `hf-quasitree predict` does.
    seconds = []
    for _ in range(passes):
        start = time.perf_counter()
        logits = classify(texts)
        seconds.append(time.perf_counter() - start)
    return {**accuracies(logits, labels), "texts_per_second": len(texts) / median(seconds)}


def plot(results: dict[str, dict[str, float]]) -> None:
    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, found in results.items():
        point = (found["texts_per_second"], 100 * found["sst2"])
        axes.plot(*point, "o", color="#2a6f9e")
        axes.annotate(name.replace("`", ""), point, xytext=(0, 7), textcoords="offset points", ha="center", fontsize=8)
    axes.set(xscale="log", xlabel="Texts a second on one core", ylabel="SST-2 accuracy (%)")
    axes.margins(0.18)
    axes.grid(alpha=0.3)
    figure.savefig(ROOT / "docs" / "speed.png", dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds sst.")
    parser.add_argument("--checkpoint", help="Also measure this `best` checkpoint from `hf-quasitree train sst`.")
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)
    trees = list(read_trees(arguments.data / "sst" / "test.txt"))
    texts, labels = list(map(typed, trees)), np.array([int(str(tree.labels[-1])) for tree in trees])

    results = {}
    for name, checkpoint in {"Packaged": None, "`best`": arguments.checkpoint}.items():
        if checkpoint or name == "Packaged":
            classify = ours(Predictor.load(checkpoint, device="cpu"))
            gold = {f"gold_{task}": value for task, value in accuracies(classify(trees), labels).items()}
            results[name] = {**measure(classify, texts, labels, passes=5), **gold}
    behind_spacy = Predictor.load(None, parser="spacy:en_core_web_sm", device="cpu")
    results["Packaged, behind spaCy"] = measure(ours(behind_spacy), texts, labels, passes=3)
    results["DistilBERT"] = measure(distilbert(), texts, labels, passes=1)
    write_results("serving", results)

    def percents(found: dict[str, float], prefix: str) -> str:
        return " / ".join(
            f"{100 * found[key]:.1f}" if (key := prefix + task) in found else "-" for task in ("sst5", "sst2")
        )

    slowest = results["DistilBERT"]["texts_per_second"]
    rows = [
        [
            name,
            f"{found['texts_per_second']:,.0f}",
            f"{found['texts_per_second'] / slowest:.0f}×",
            percents(found, ""),
            percents(found, "gold_"),
        ]
        for name, found in results.items()
    ]
    write_table("serving", ["Model", "Texts/s", "Against DistilBERT", "SST-5 / SST-2, typed", "With gold trees"], rows)
    plot(results)


if __name__ == "__main__":
    main()
