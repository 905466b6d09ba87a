"""`hf-quasitree train`, which the scripts in train_scripts/ also run."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from ..training.recipes import TASKS


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="hf-quasitree train", epilog="Add --help after the data set for its flags.")
    parser.add_argument("dataset", choices=TASKS)
    dataset = parser.parse_args(argv[:1]).dataset

    from ..training.run import run
    from ..training.settings import Settings

    run(Settings.from_command_line(dataset, argv[1:]))
