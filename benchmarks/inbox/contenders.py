"""What the benchmarks of this folder compare, and how their runs are kept."""

from __future__ import annotations

import argparse
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout
from transformers import set_seed

import hf_quasitree

from ..peers import tasks as peers
from ..peers.tasks import Problem
from ..runs import ROOT, read_results, write_results

SEED = 42
Figures = dict[str, float]

CONTENDERS = {
    "ours": "**hf_quasitree**",
    "tf-idf": "TF-IDF and SVM",
    "fasttext": "fastText",
    "model2vec": "model2vec",
    "minilm": "MiniLM, frozen",
}
_PEERS = {
    "tf-idf": peers.tf_idf,
    "fasttext": peers.fast_text,
    "model2vec": peers.model2vec,
    "minilm": peers.frozen_teacher,
}


def read_rows(data: Path, task: str, split: str) -> pd.DataFrame:
    """`task` is a folder of `more-tasks`, or else of `tasks`."""
    folder = next(folder for kind in ("more-tasks", "tasks") if (folder := data / kind / task).is_dir())
    return pd.read_csv(folder / f"{split}.csv.gz", keep_default_na=False, dtype=str)


def shuffled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(frac=1, random_state=0)


def accuracies(contender: str, train: pd.DataFrame, tests: Mapping[str, pd.DataFrame], language: str) -> Figures:
    """Trains once with the defaults, and gives the percentage that is right in each of `tests`.

    `language` chooses the peers' encoder: the English MiniLM for "en", and otherwise the multilingual one.
    """
    set_seed(SEED)
    if contender == "ours":
        classify = _ours(train)
    else:
        later_texts = [text for test in tests.values() for text in test["text"]]
        classify = _peer(contender, train, language, later_texts)
    return {
        name: 100 * float(np.mean(classify(list(test["text"])) == test["label"].to_numpy()))
        for name, test in tests.items()
    }


def _ours(train: pd.DataFrame) -> Callable[[Sequence[str]], np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        hf_quasitree.train(train[["text", "label"]], output_dir=folder, seed=SEED)
        model = hf_quasitree.load(folder)
    return lambda texts: np.array([answer["label"] for answer in model.predict(texts)])


def _peer(
    name: str, train: pd.DataFrame, language: str, later_texts: list[str]
) -> Callable[[Sequence[str]], np.ndarray]:
    names, labels = np.unique(train["label"].to_numpy(str), return_inverse=True)
    classify = _PEERS[name](Problem(list(train["text"]), labels, language, SEED, Path(), later_texts))
    return lambda texts: names[classify(texts)]


def run_all(description: str | None, runs_of: Callable[[Path], Iterator[tuple[str, Callable[[], Figures]]]]) -> None:
    """Measures each named run that has no results yet. Several copies of the command share the work."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds tasks, more-tasks and world.")
    parser.add_argument("--only", default="", help="Only the runs whose names match this regular expression.")
    arguments = parser.parse_args()
    locks = ROOT / "runs"
    locks.mkdir(exist_ok=True)
    for name, measure in runs_of(arguments.data):
        if re.search(arguments.only, name):
            with suppress(Timeout), FileLock(locks / f"{name}.lock", timeout=0):
                if not read_results(f"inbox/{name}"):
                    figures = measure()
                    write_results(f"inbox/{name}", figures)
                    print(name, figures, flush=True)


def figure(run: str, name: str) -> float:
    """NaN if it was not measured."""
    return (read_results(f"inbox/{run}") or {}).get(name, float("nan"))


def cell(value: float, form: str = ".1f") -> str:
    return "" if np.isnan(value) else format(value, form)
