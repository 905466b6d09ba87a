"""`hf-quasitree train`, which the scripts in train_scripts/ also run."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from ..papers.recipes import PAPERS_TASKS


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="hf-quasitree train", epilog="Add --help after the data set for its flags.")
    parser.add_argument("dataset", choices=[*PAPERS_TASKS, "custom", "retriever", "reranker"])
    dataset = parser.parse_args(argv[:1]).dataset
    if dataset == "retriever":
        from ..training.for_search.retriever import train_retriever

        train_retriever(argv[1:])
        return

    from ..planning.planner import flag_parser
    from ..training.api import train_with

    train_with(dataset, flag_parser(dataset).read_command_line(argv[1:]))
