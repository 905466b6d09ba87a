"""Train the tree models on SST and SICK, and write their tables into docs/results.md.

Finished runs are skipped, so the command resumes. Several copies of it share the work.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from statistics import mean, stdev
from typing import NamedTuple

import torch

from .runs import Data, Run, grid_arguments, read_results, train_all, write_results, write_table
from .timing import measure

FIRST_SEED = 42
TASKS = {
    "sst5": ("sst", "fine"),
    "sst2": ("sst", "binary"),
    "sick": ("sick", "entailment"),
    "sickr": ("sick", "relatedness"),
}


class Row(NamedTuple):
    name: str
    title: str
    tree: str
    flags: str
    tasks: dict[str, float | None]
    """The tasks to train, each with the paper's figure."""


def _paper(model: str, title: str, tree: str, *figures: float) -> Row:
    tasks: dict[str, float | None] = dict(zip(("sst5", "sst2", "sick"), figures, strict=True))
    return Row(f"{model}-{tree}", f"{title}, {tree}", tree, f"--recipe=paper --model={model}", tasks)


ROWS = (
    _paper("quasi", "Quasi-TreeLSTM", "constituency", 50.5, 87.3, 87.2),
    _paper("quasi", "Quasi-TreeLSTM", "dependency", 50.3, 87.0, 86.7),
    _paper("treelstm", "Tree-LSTM", "constituency", 50.8, 87.6, 87.5),
    _paper("treelstm", "Tree-LSTM", "dependency", 48.1, 85.4, 84.7),
    _paper("tbcnn", "TBCNN", "constituency", 50.0, 86.6, 85.2),
    _paper("tbcnn", "TBCNN", "dependency", 50.5, 87.1, 87.0),
    Row(
        "random-inner",
        "Quasi, constituency, random inner nodes",
        "constituency",
        "--recipe=paper --config_overrides=inner_nodes=random",
        {"sst5": 50.5},
    ),
    Row(
        "signed",
        "Quasi, dependency, signed difference",
        "dependency",
        "--recipe=paper --config_overrides=matching=signed",
        {"sick": 86.7},
    ),
    Row("balanced", "Quasi, balanced trees (no syntax)", "balanced", "--recipe=paper", {"sst5": None}),
    Row("best-sst", "**`best`, constituency**", "constituency", "--recipe=best", {"sst5": None}),
    Row("best-sick", "**`best`, dependency**", "dependency", "--recipe=best", {"sick": None, "sickr": None}),
)


def make_run(row: Row, task: str, seed: int, data: Path) -> Run:
    dataset, task_flag = TASKS[task]
    parser = "balanced" if row.tree == "balanced" else "spacy:en_core_web_sm"
    vectors = "spacy:en_core_web_lg" if dataset == "sst" else data / "vectors" / "glove.sick.300d.txt.gz"
    preparation = [
        f"--data={data / dataset}",
        f"--vectors={vectors}",
        f"--parser={parser}",
        f"--inference_parser={'builtin' if (task, row.tree) == ('sst5', 'constituency') else parser}",
    ]
    flags = [f"--task={task_flag}", f"--tree={'constituency' if row.tree == 'balanced' else row.tree}"]
    prepared = Data(f"{task}-{row.tree}", dataset, flags, preparation + ["--reparse"] * (row.tree == "balanced"))
    return Run(f"trees/{row.name}.{task}.seed{seed}", prepared, [*row.flags.split(), f"--seed={seed}"])


def summarize(runs: Sequence[Run], metric: str, *, percent: bool = True) -> str:
    """The mean, and with several seeds their standard deviation."""
    values = [results[metric] * (100 if percent else 1) for run in runs if (results := run.results)]
    digits = 1 if percent else 3
    if not values:
        return ""
    return f"{mean(values):.{digits}f}" + (f" ± {stdev(values):.{digits}f}" if len(values) > 1 else "")


def make_grid(data: Path, paper_seeds: int) -> dict[tuple[str, str], list[Run]]:
    return {
        (row.name, task): [
            make_run(row, task, FIRST_SEED + number, data)
            for number in range(3 if row.name.startswith("best") else paper_seeds)
        ]
        for row in ROWS
        for task in row.tasks
    }


def write_tables() -> None:
    grid = make_grid(Path(), paper_seeds=3)  # Of which only the runs that have results count.
    timings = read_results("trees/timings") or {}
    lines = []
    for row in ROWS:
        cells = []
        for task in ("sst5", "sst2", "sick"):
            cell = summarize(grid.get((row.name, task), []), "test_accuracy")
            if task == "sst2" and task not in row.tasks and "sst5" in row.tasks:
                cell = summarize(grid[row.name, "sst5"], "test_binary_accuracy") + " †"
            cells.append(cell + (f" ({figure})" if (figure := row.tasks.get(task)) else ""))
        seeds = min(sum(run.results is not None for run in grid[row.name, task]) for task in row.tasks)
        timed = (timings.get(f"{row.name}.{task}") for task in ("sst5", "sick"))
        lines.append(
            [
                row.title,
                str(seeds),
                *cells,
                *(f"{timing['seconds_per_epoch']:.1f}" if timing else "" for timing in timed),
            ]
        )
    write_table("trees", ["Model", "Seeds", "SST-5", "SST-2", "SICK", "SST s/epoch", "SICK s/epoch"], lines)
    scores = [
        [
            row.title,
            *(
                summarize(grid[row.name, "sickr"], f"test_{name}", percent=False)
                for name in ("pearson", "spearman", "mse")
            ),
        ]
        for row in ROWS
        if "sickr" in row.tasks
    ]
    write_table("relatedness", ["Model", "Pearson", "Spearman", "MSE"], scores)


def main() -> None:
    parser = grid_arguments(__doc__)
    parser.add_argument(
        "--paper_seeds", type=int, default=3 if torch.cuda.is_available() else 1, help="`best` always has 3."
    )
    arguments, flags = parser.parse_known_args()
    grid = make_grid(arguments.data, arguments.paper_seeds)
    train_all((run for runs in grid.values() for run in runs), arguments, flags)
    if arguments.time:
        timed = {f"{name}.{task}": runs[0] for (name, task), runs in grid.items() if task in ("sst5", "sick")}
        write_results(
            "trees/timings", {name: measure(run, arguments.work, flags, steps=100) for name, run in timed.items()}
        )
    write_tables()


if __name__ == "__main__":
    main()
