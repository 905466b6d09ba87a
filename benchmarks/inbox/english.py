"""`train custom` beside its peers on nine further English tasks, with up to 1,000 rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean

from ..runs import write_table
from .contenders import CONTENDERS, Figures, accuracies, cell, figure, read_rows, run_all, shuffled

TASKS = {
    "dstc11_finance-en": "Bank calls",
    "email_request-en": "Requests",
    "github_issues-en": "Bug reports",
    "hint3_curekart-en": "Shop 1",
    "hint3_sofmattress-en": "Shop 2",
    "massive-en": "MASSIVE",
    "reviews-en": "Reviews",
    "stackoverflow-en": "Stack Overflow",
    "tweet_irony-en": "Irony",
}
_MOST_ROWS = 1000
_OFF_TOPIC = "NO_NODES_DETECTED"


def measure(contender: str, data: Path, task: str) -> Figures:
    train = shuffled(read_rows(data, task, "train")).head(_MOST_ROWS)
    test = read_rows(data, task, "test")
    return accuracies(contender, train, {"accuracy": test[test["label"] != _OFF_TOPIC]}, "en")


def runs(data: Path) -> Iterator[tuple[str, Callable[[], Figures]]]:
    for contender, task in product(CONTENDERS, TASKS):
        yield f"english.{contender}.{task}", partial(measure, contender, data, task)


def write_tables() -> None:
    rows = []
    for contender, title in CONTENDERS.items():
        figures = [figure(f"english.{contender}.{task}", "accuracy") for task in TASKS]
        rows.append([title, *map(cell, [mean(figures), *figures])])
    write_table("more-tasks", ["", "Mean", *TASKS.values()], rows, page="accuracy")


if __name__ == "__main__":
    run_all(__doc__, runs)
    write_tables()
