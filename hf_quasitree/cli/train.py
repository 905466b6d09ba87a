"""`hf-quasitree train`, which the scripts in train_scripts/ also run."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from ..training.recipes import TASKS


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="hf-quasitree train", epilog="Add --help after the data set for its flags.")
    parser.add_argument("dataset", choices=TASKS)
    dataset = parser.parse_args(argv[:1]).dataset

    from ..training.plan import make_plan
    from ..training.run import run

    run(make_plan(dataset, argv[1:]))
