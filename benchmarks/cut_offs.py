"""Whether a run's figure and its advised cut-off hold on new rows. Writes a table of docs/evaluating.md.

Each draw takes some of Banking77's intents about transfers and top-ups, which are easily confused. It trains on some of
their rows with no flags, and is checked on all their other rows. Finished draws are skipped, so the command resumes.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd

import hf_quasitree

from .runs import read_results, write_results, write_table

INTENTS = {100: 9, 200: 9, 500: 9, 2000: 19}
"""For each number of rows to train on."""
DRAWS = 20
AIM, LEAST = 0.95, 0.94


def measure(rows: pd.DataFrame, size: int, draw: int) -> dict[str, Any]:
    random = np.random.default_rng([size, draw])
    intents = random.choice(rows["label"].unique(), INTENTS[size], replace=False)
    rows = rows[rows["label"].isin(intents)].sample(frac=1, random_state=random)
    train, new = rows[:size], rows[size:]
    with tempfile.TemporaryDirectory() as folder:
        results = hf_quasitree.train(train, output_dir=folder, skip_baselines=True, disable_tqdm=True)
        answers = pd.DataFrame(hf_quasitree.load(folder).predict(list(new["text"])))
    is_right = answers["label"].to_numpy() == new["label"].to_numpy()
    found = {"reported": results["test_accuracy"], "margin": results["margin"], "true": is_right.mean()}
    (advice,) = (row for row in results["abstaining"] if row["target"] == AIM)
    if advice["min_score"] is not None:
        is_kept = answers["score"] >= advice["min_score"]
        found |= {"kept": is_kept.mean(), "right_among_kept": is_right[is_kept].mean()}
    return found


def summary(size: int) -> list[str]:
    draws = list((read_results(f"cut-offs/{size}") or {}).values())
    advised = [draw for draw in draws if "kept" in draw]
    within_margin = sum(abs(draw["reported"] - draw["true"]) <= draw["margin"] for draw in draws)
    held = sum(draw["right_among_kept"] >= LEAST for draw in advised)
    kept = f"{mean(draw['kept'] for draw in advised):.0%}" if advised else ""
    accuracy = f"{mean(draw['true'] for draw in draws):.0%}"
    return [
        f"{size:,}",
        accuracy,
        f"{within_margin} of {len(draws)}",
        f"{len(advised)} of {len(draws)}",
        str(held),
        kept,
    ]


def write_tables() -> None:
    header = [
        "Rows",
        "Accuracy on new rows",
        "Within the run's margin",
        f"A cut-off advised for {AIM:.0%}",
        f"Of those, at least {LEAST:.0%} right",
        "New rows kept",
    ]
    write_table("cut-offs", header, map(summary, INTENTS), page="evaluating")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds tasks/.")
    parser.add_argument("--rows", type=int, nargs="+", choices=INTENTS, default=INTENTS, help="Only these sizes.")
    arguments = parser.parse_args()
    folder = arguments.data / "tasks" / "banking77"
    rows = pd.concat(pd.read_csv(folder / f"{split}.csv.gz") for split in ("train", "test"))
    rows = rows[rows["label"].str.contains("transfer|top_up|topping_up")]
    for size in arguments.rows:
        draws = read_results(f"cut-offs/{size}") or {}
        for draw in range(len(draws), DRAWS):
            draws[str(draw)] = measure(rows, size, draw)
            write_results(f"cut-offs/{size}", draws)
    write_tables()


if __name__ == "__main__":
    main()
