"""`hf-quasitree train custom` with its defaults, on plain CSV files cut from the public data sets.

Writes a table of docs/accuracy.md.
"""

from __future__ import annotations

import argparse
import csv
import os
import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import datasets

import hf_quasitree
from hf_quasitree.data.labels.sst import LABELS
from hf_quasitree.formats.tables import read_table
from hf_quasitree.formats.text_files import TextFile

from .runs import read_results, typed, write_results, write_table

Rows = list[tuple[str, ...]]
TITLES = {"sst2": "SST-2 sentences", "sick": "SICK entailment pairs", "qqp": "Quora pairs"}
SEEDS = (42, 43, 44)


def columns(path: Path, *names: str) -> Rows:
    return [tuple(row.cells[name] for name in names) for row in read_table(TextFile.open(path)).rows]


def some(rows: Rows, size: int) -> Rows:
    return random.Random(0).sample(rows, size)


def cases(data: Path) -> Iterator[tuple[str, Rows, Rows]]:
    """Each one's name, the rows of the user's file, and the test rows."""
    trees = [list(hf_quasitree.read_trees(data / "sst" / f"{split}.txt")) for split in ("train", "test")]
    train, test = ([(typed(t), LABELS["fine"][int(str(t.labels[-1]))]) for t in split] for split in trees)
    polar: list[Rows] = [[(x, y.removeprefix("very ")) for x, y in rows if y != "neutral"] for rows in (train, test)]
    yield "sst2", some(polar[0], 5000), polar[1]
    names = ("sentence_a", "sentence_b", "entailment_judgment")
    sick = [columns(data / "sick" / f"SICK_{split}.txt", *names) for split in ("train", "trial", "test_annotated")]
    yield "sick", sick[0] + sick[1], sick[2]
    qqp = [
        columns(data / "qqp" / file, "question1", "question2", "is_duplicate") for file in ("train.tsv.gz", "test.tsv")
    ]
    yield "qqp", some(qqp[0], 5000), qqp[1]


def write_csv(path: Path, rows: Sequence[tuple[str, ...]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([[*("text", "text_pair")[: len(rows[0]) - 1], "label"], *rows])
    return path


def train(name: str, rows: Rows, test: Rows, seed: int) -> dict[str, Any]:
    """With an empty cache, so that the time includes reading and encoding the rows."""
    with tempfile.TemporaryDirectory() as folder:
        datasets.config.HF_DATASETS_CACHE = Path(folder, "cache")
        file, test_file = write_csv(Path(folder, f"{name}.csv"), rows), write_csv(Path(folder, "test.csv"), test)
        start = sum(os.times()[:4])
        results = hf_quasitree.train(file, test_file=test_file, output_dir=Path(folder, "out"), seed=seed)
        seconds = sum(os.times()[:4]) - start
    return {
        "accuracy": results["test_accuracy"],
        "tfidf": results["baselines"]["tfidf"]["accuracy"],
        "seconds": seconds,
    }


def write_tables() -> None:
    lines = []
    for name, title in TITLES.items():
        if runs := [found for seed in SEEDS if (found := read_results(f"own-data/{name}.seed{seed}"))]:
            accuracies = (f"{100 * mean(run[model] for run in runs):.1f}" for model in ("accuracy", "tfidf"))
            lines.append([title, str(len(runs)), *accuracies, f"{runs[0]['seconds']:.0f}"])
    write_table("own-data", ["5,000 rows of", "Seeds", "Accuracy", "TF-IDF", "Seconds"], lines, page="accuracy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds sst, sick and qqp.")
    parser.add_argument("--only", default="", help="Only the runs whose names match this regular expression.")
    arguments = parser.parse_args()
    for seed, (name, rows, test) in product(SEEDS, list(cases(arguments.data))):
        if re.search(arguments.only, run := f"own-data/{name}.seed{seed}") and read_results(run) is None:
            write_results(run, train(name, rows, test, seed))
    write_tables()


if __name__ == "__main__":
    main()
