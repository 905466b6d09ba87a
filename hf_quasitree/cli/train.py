"""`hf-quasitree train`, which the scripts in train_scripts/ also run."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from ..training.recipes import TASKS


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="hf-quasitree train", epilog="Add --help after the data set for its flags.")
    parser.add_argument("dataset", choices=TASKS)
    dataset = parser.parse_args(argv[:1]).dataset

    from ..training.cards import HEADLINE_METRICS
    from ..training.plan import make_plan
    from ..training.run import run

    plan = make_plan(dataset, argv[1:])
    results = run(plan)
    if results and plan.training.should_save:
        split = "test" if "test_loss" in results else "eval"
        for name in HEADLINE_METRICS:
            if (key := f"{split}_{name}") in results:
                print(f"{key}: {results[key]:.4f}")
        print(f"The checkpoint is in {plan.training.output_dir}.")
