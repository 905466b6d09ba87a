"""What adding a queue to a router costs the other queues. Writes a table of docs/router.md."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

import hf_quasitree

from ..runs import write_table
from .contenders import SEED, Figures, cell, figure, read_rows, run_all

_DRAWS = range(6)
_ROWS_A_QUEUE = 30
_WAYS = {
    "10 rows": "Train anew, with 10 rows for the new queue",
    "30 rows": "Train anew, with 30",
    "from the old model": "Start from the old model, with 30",
    "another seed": "Train anew with no new queue, and another seed",
}
_COLUMNS = {
    "found": "The new queue's messages found",
    "taken": "Others that it takes",
    "broken": "Others broken",
    "fixed": "Others fixed",
}


def measure(data: Path, draw: int) -> Figures:
    """Each draw has other training rows, and another of Banking77's intents as the new queue."""
    rows = read_rows(data, "banking77", "train").sample(frac=1, random_state=draw).groupby("label").head(_ROWS_A_QUEUE)
    test = read_rows(data, "banking77", "test")
    queue = np.random.default_rng(0).permutation(np.unique(rows["label"]))[draw]
    of_queue = rows[rows["label"] == queue]
    others = rows.drop(of_queue.index)
    with tempfile.TemporaryDirectory() as folder:

        def answers(name: str, train: pd.DataFrame, seed: int = SEED, **flags: Any) -> np.ndarray:
            hf_quasitree.train(train, output_dir=Path(folder, name), seed=seed, skip_baselines=True, **flags)
            return np.array([answer["label"] for answer in hf_quasitree.load(Path(folder, name)).predict(test["text"])])

        old = answers("old", others)
        by_way = [
            answers("few", pd.concat([others, of_queue.head(10)])),
            answers("all", pd.concat([others, of_queue])),
            answers("further", pd.concat([others, of_queue]), model_name_or_path=Path(folder, "old")),
            answers("again", others, seed=SEED + 1),
        ]
    labels = test["label"].to_numpy(str)
    return {
        f"{way}, {name}": 100 * float(rows.mean())
        for way, new in zip(_WAYS, by_way, strict=True)
        for name, rows in _outcomes(labels, old, new, queue).items()
    }


def _outcomes(labels: np.ndarray, old: np.ndarray, new: np.ndarray, queue: str) -> dict[str, np.ndarray]:
    is_other = labels != queue
    return {
        "found": (new == queue)[~is_other],
        "taken": (new == queue)[is_other],
        "broken": ((old == labels) & (new != labels))[is_other],
        "fixed": ((old != labels) & (new == labels))[is_other],
    }


def runs(data: Path) -> Iterator[tuple[str, Callable[[], Figures]]]:
    for draw in _DRAWS:
        yield f"queues.draw{draw}", partial(measure, data, draw)


def write_tables() -> None:
    def mean(way: str, column: str) -> str:
        return cell(fmean([figure(f"queues.draw{draw}", f"{way}, {column}") for draw in _DRAWS]))

    rows = [[title, *(mean(way, column) for column in _COLUMNS)] for way, title in _WAYS.items()]
    write_table("queues", ["% of the test messages", *_COLUMNS.values()], rows, page="router")


if __name__ == "__main__":
    run_all(__doc__, runs)
    write_tables()
