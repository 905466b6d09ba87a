"""`train custom`, with no flags, beside its peers on six everyday tasks. Writes docs/accuracy.md's tables and plot.

Finished runs are skipped, so the command resumes. Several copies of it share the work.
"""

from __future__ import annotations

import argparse
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import regex
from filelock import FileLock, Timeout
from matplotlib.figure import Figure
from transformers import set_seed

import hf_quasitree

from .peers import tasks as task_peers
from .peers.tasks import Classify, Problem
from .runs import ROOT, read_results, write_results, write_table

LANGUAGES = {
    "banking77-few": "en",
    "banking77": "en",
    "emotion": "en",
    "sst2-small": "en",
    "nusax-id": "id",
    "tweets-de": "de",
}
LONG_TASK, ON_THE_LONG_TASK = "imdb", ("ours", "tf-idf", "fasttext")
"""It is no part of the mean."""
SEEDS = (42, 43, 44)
# The first is built from phrases that training adds too. The others are of phrases that it never adds.
GREETINGS = (
    "Hi team. {} Thanks. John",
    "Good day to you. {} Much appreciated. Priya",
    "To whom it may concern,\n\n{}\n\nRespectfully,\nOlu Adeyemi",
    "Howdy people, {} Talk soon, Greta",
)


def ours(problem: Problem) -> Classify:
    with tempfile.TemporaryDirectory() as folder:
        train, test = (problem.folder / f"{split}.csv.gz" for split in ("train", "test"))
        hf_quasitree.train(train, test_file=test, output_dir=folder, seed=problem.seed)
        return _Ours(hf_quasitree.load(folder))


class _Ours:
    def __init__(self, model: Any) -> None:
        self.model, self.numbers = model, np.unique(model.labels).searchsorted(model.labels)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        return self.numbers[self.model.predict_proba(texts).argmax(1)]

    def calibration_error(self, texts: Sequence[str], labels: np.ndarray) -> float:
        probabilities = self.model.predict_proba(texts)
        scores, right = probabilities.max(1), self.numbers[probabilities.argmax(1)] == labels
        return float(np.abs(np.bincount((10 * scores).astype(int).clip(max=9), right - scores)).sum() / len(scores))


class Contender(NamedTuple):
    title: str
    train: Callable[[Problem], Classify]
    timed_as: str
    """Its row in `benchmarks.serving`."""
    seeds: Sequence[int] = SEEDS


CONTENDERS = {
    "ours": Contender("**hf_quasitree**", ours, "engine", seeds=SEEDS[:1]),
    "tf-idf": Contender("TF-IDF and SVM", task_peers.tf_idf, "tf-idf", SEEDS[:1]),
    "fasttext": Contender("fastText", task_peers.fast_text, "fasttext"),
    "model2vec": Contender("model2vec", task_peers.model2vec, "model2vec", SEEDS[:1]),
    "bert-tiny": Contender("BERT-Tiny, fine-tuned", task_peers.bert_tiny, "bert-tiny"),
    "teacher": Contender("MiniLM, frozen", task_peers.frozen_teacher, "minilm", SEEDS[:1]),
    "fine-tuned": Contender("MiniLM, fine-tuned", task_peers.fine_tuned_teacher, "minilm", SEEDS[:1]),
}


def with_typo(text: str, random: Random) -> str:
    """A letter of one word of five or more is dropped, doubled or swapped with the next."""
    if not (words := list(regex.finditer(r"\p{L}{5,}", text))):
        return text
    word = random.choice(words)
    at = random.randrange(word.start(), word.end() - 1)
    letter, following = text[at], text[at + 1]
    return text[:at] + random.choice((following, 2 * letter + following, following + letter)) + text[at + 2 :]


def read_task(data: Path, task: str) -> tuple[list[str], np.ndarray, list[str], np.ndarray]:
    train, test = (
        pd.read_csv(data / task / f"{split}.csv.gz", keep_default_na=False, dtype=str) for split in ("train", "test")
    )
    names = np.unique(train["label"])
    return (
        list(train["text"]),
        names.searchsorted(train["label"]),
        list(test["text"]),
        names.searchsorted(test["label"]),
    )


def measure(contender: Contender, data: Path, task: str, seed: int) -> dict[str, float]:
    texts, labels, test, truth = read_task(data, task)
    random = Random(0)
    variants = {
        "clean": test,
        "typo": [with_typo(text, random) for text in test],
        "greeting": [random.choice(GREETINGS).format(text) for text in test],
    }
    set_seed(seed)
    start = sum(os.times()[:4])
    classify = contender.train(
        Problem(
            texts, labels, LANGUAGES.get(task, "en"), seed, data / task, [t for ts in variants.values() for t in ts]
        )
    )
    results = {"seconds": sum(os.times()[:4]) - start}
    if isinstance(classify, _Ours):
        results["calibration_error"] = classify.calibration_error(test, truth)
    return results | {name: 100 * float((classify(variant) == truth).mean()) for name, variant in variants.items()}


def speeds() -> dict[str, float]:
    """Texts a second in bulk, from the results of `benchmarks.serving`."""
    rates = (read_results("serving") or {})["rates"]
    return {name: rates[contender.timed_as]["bulk"] for name, contender in CONTENDERS.items()}


def average(name: str, task: str, figure: str) -> float:
    runs = (read_results(f"tasks/{name}.{task}.seed{seed}") for seed in CONTENDERS[name].seeds)
    return mean([run[figure] for run in runs if run] or [float("nan")])


def write_tables() -> None:
    def table(marker: str, cell: Callable[[str, str], str]) -> None:
        rows = [[each.title, *(cell(name, task) for task in LANGUAGES)] for name, each in CONTENDERS.items()]
        write_table(marker, ["", *LANGUAGES], rows, page="accuracy")

    def change(figure: str) -> Callable[[str, str], str]:
        return lambda name, task: f"{average(name, task, figure) - average(name, task, 'clean'):+.1f}"

    table("clean", lambda name, task: f"{average(name, task, 'clean'):.1f}")
    table("typo", change("typo"))
    table("greeting", change("greeting"))
    table("seconds", lambda name, task: f"{average(name, task, 'seconds'):.0f}")
    errors = [f"{average('ours', task, 'calibration_error'):.3f}" for task in LANGUAGES]
    write_table("calibration", ["", *LANGUAGES], [["Calibration error", *errors]], page="accuracy")
    rows = [[CONTENDERS[name].title, f"{average(name, LONG_TASK, 'clean'):.1f}"] for name in ON_THE_LONG_TASK]
    write_table("long", ["", LONG_TASK], rows, page="accuracy")
    rates = speeds()
    rows = [
        [
            each.title,
            *(f"{overall(name, figure):.1f}" for figure in ("clean", "typo", "greeting")),
            f"{rates[name]:,.0f}",
        ]
        for name, each in CONTENDERS.items()
    ]
    write_table("overall", ["", "Accuracy", "With a typo", "With a greeting", "Texts a second"], rows, page="../README")


def overall(name: str, figure: str) -> float:
    return mean(average(name, task, figure) for task in LANGUAGES)


def plot() -> None:
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, rate in speeds().items():
        colour = "#c8551b" if name == "ours" else "#2a6f9e"
        clean, typed = overall(name, "clean"), mean(overall(name, kind) for kind in ("typo", "greeting"))
        axes.plot([rate, rate], [clean, typed], color=colour, linewidth=1)
        axes.scatter([rate, rate], [clean, typed], color=[colour, "white"], edgecolors=colour, zorder=3)
        offset, side = ((-7, -3), "right") if name in ("tf-idf", "fasttext") else ((0, 7), "center")
        axes.annotate(CONTENDERS[name].title.strip("*"), (rate, clean), offset, textcoords="offset points", ha=side)
    for label, fill in (("clean text", "grey"), ("with a typo or a greeting", "white")):
        axes.scatter([], [], color=fill, edgecolors="grey", label=label)
    axes.set(xscale="log", xlabel="Texts a second on one core", ylabel="Mean accuracy on six tasks (%)")
    axes.margins(0.13)
    axes.legend(loc="lower left", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "accuracy.png", dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="The folder that holds tasks/. Without it, only redraw.")
    parser.add_argument("--only", default="", help="Only the runs whose names match this regular expression.")
    arguments = parser.parse_args()
    (locks := ROOT / "runs").mkdir(exist_ok=True)
    for seed, (name, contender), task in product(SEEDS, CONTENDERS.items(), [*LANGUAGES, LONG_TASK]):
        is_wanted = seed in contender.seeds if task in LANGUAGES else seed == SEEDS[0] and name in ON_THE_LONG_TASK
        if arguments.data and is_wanted and re.search(arguments.only, run := f"{name}.{task}.seed{seed}"):
            with suppress(Timeout), FileLock(locks / f"{run}.lock", timeout=0):
                if not read_results(f"tasks/{run}"):
                    write_results(f"tasks/{run}", results := measure(contender, arguments.data / "tasks", task, seed))
                    print(run, results, flush=True)
    write_tables()
    plot()


if __name__ == "__main__":
    main()
