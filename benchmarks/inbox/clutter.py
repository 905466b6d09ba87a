"""What the clutter of mail costs a router that learned from clean rows. Writes the table of docs/mail.md."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random

import pandas as pd
import yaml

from ..runs import write_table
from .contenders import CONTENDERS, Figures, accuracies, cell, figure, read_rows, run_all, shuffled

FORMS = yaml.safe_load(Path(__file__).with_name("clutter_forms.yaml").read_bytes())
_ROWS = 2300
_TEST_ROWS = 1000
_CLEAN = "Clean"
_OTHER_TASKS = {"massive-de": "German", "massive-ja": "Japanese"}


def dressed(rows: pd.DataFrame, forms: Sequence[str]) -> pd.DataFrame:
    random = Random(0)
    texts = list(rows["text"])
    mails = [
        random.choice(forms).format(text=text, other=random.choice(texts), third=random.choice(texts)) for text in texts
    ]
    return rows.assign(text=mails)


def measure(contender: str, data: Path, task: str) -> Figures:
    train = shuffled(read_rows(data, task, "train")).head(_ROWS)
    test = shuffled(read_rows(data, task, "test")).head(_TEST_ROWS)
    tests = {_CLEAN: test} | {kind: dressed(test, forms) for kind, forms in FORMS.items()}
    return accuracies(contender, train, tests, "en")


def runs(data: Path) -> Iterator[tuple[str, Callable[[], Figures]]]:
    for contender in CONTENDERS:
        yield f"clutter.{contender}.banking77", partial(measure, contender, data, "banking77")
    for task in _OTHER_TASKS:
        yield f"clutter.ours.{task}", partial(measure, "ours", data, task)


def write_tables() -> None:
    columns = {title: f"clutter.{contender}.banking77" for contender, title in CONTENDERS.items()}
    columns |= {f"Ours, in {language}": f"clutter.ours.{task}" for task, language in _OTHER_TASKS.items()}
    rows = [[_CLEAN, *(cell(figure(run, _CLEAN)) for run in columns.values())]]
    for kind in FORMS:
        rows.append([kind, *(cell(figure(run, kind) - figure(run, _CLEAN), "+.1f") for run in columns.values())])
    write_table("clutter", ["", *columns], rows, page="mail")


if __name__ == "__main__":
    run_all(__doc__, runs)
    write_tables()
