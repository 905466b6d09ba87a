"""Several labels, calibration and the search for wrong labels, through `train custom` with its defaults.

Each run's results are kept, and the table of docs/evaluating.md is written from those that exist.
"""

from __future__ import annotations

import argparse
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hf_quasitree

from .runs import read_results, write_results, write_table

CHANGED_SHARE = 0.03


def train(task: Path, folder: Path) -> dict[str, Any]:
    files = {"train_file": "train.csv.gz", "validation_file": "dev.csv.gz", "test_file": "test.csv.gz"}
    flags: dict[str, Any] = {flag: task / name for flag, name in files.items() if (task / name).exists()}
    start, start_cpu = time.perf_counter(), sum(os.times()[:4])
    results = hf_quasitree.train(flags.pop("train_file"), **flags, output_dir=folder)
    return {
        **{name: results[f"test_{name}"] for name in ("macro_f1", "calibration_error")},
        "tfidf_macro_f1": results["baselines"]["tfidf"]["macro_f1"],
        "seconds": time.perf_counter() - start,
        "cpu_seconds": sum(os.times()[:4]) - start_cpu,
    }


def find_changed_labels(task: Path, folder: Path) -> dict[str, Any]:
    """Give some rows another class at random, and count those among as many rows of `mislabelled.csv`."""
    rows, random = pd.read_csv(task / "train.csv.gz"), np.random.default_rng(0)
    changed, classes = random.choice(len(rows), round(CHANGED_SHARE * len(rows)), replace=False), set(rows.label)
    rows.loc[changed, "label"] = [random.choice(sorted(classes - {label})) for label in rows.label[changed]]
    rows["text"] = [" ".join(text.split()) for text in rows.text]  # So that row n is on line n + 2.
    rows.to_csv(folder / "changed.csv", index=False)
    # The search does not use the network, so one step of training will do.
    hf_quasitree.train(folder / "changed.csv", max_steps=1, linear_path=False, output_dir=folder / "out")
    listed = pd.read_csv(folder / "out" / "mislabelled.csv").line[: len(changed)]
    return {"changed": len(changed), "found": int(listed.isin(changed + 2).sum())}


def table() -> Iterator[list[str]]:
    if found := read_results("classifiers/goemotions"):
        figures = f"{100 * found['macro_f1']:.1f} (TF-IDF: {100 * found['tfidf_macro_f1']:.1f})"
        yield ["Macro-F1 on goemotions, 28 labels", f"{figures}, in {found['cpu_seconds'] / 60:.1f} processor-minutes"]
        yield ["Calibration error on goemotions", f"{found['calibration_error']:.3f}"]
    if found := read_results("classifiers/mislabelled"):
        what = f"Of {found['changed']} changed labels in banking77, those in a list as long"
        yield [what, f"{found['found']} ({found['found'] / found['changed']:.0%})"]


def write_tables() -> None:
    write_table("classifiers", ["Measure", "Figure"], table(), page="evaluating")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds tasks/.")
    parser.add_argument("--only", default="", help="Do only the runs whose names match this regular expression.")
    arguments = parser.parse_args()
    runs = {"goemotions": (train, "goemotions"), "mislabelled": (find_changed_labels, "banking77")}
    for name, (measure, task) in runs.items():
        if re.search(arguments.only, name) and read_results(f"classifiers/{name}") is None:
            with tempfile.TemporaryDirectory() as folder:
                write_results(f"classifiers/{name}", measure(arguments.data / "tasks" / task, Path(folder)))
    write_tables()


if __name__ == "__main__":
    main()
