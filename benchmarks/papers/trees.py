"""Train the tree models on SST and SICK, and write their tables into docs/results.md.

Finished runs are skipped and unfinished ones resumed. Several copies of the command share the work.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import mean, stdev
from typing import Any, NamedTuple

from ..runs import Data, Run, grid_arguments, read_results, train_all, write_table
from . import sick_lessons, sst_lessons
from .timing import time_once

SEEDS = (42, 43, 44)
TASKS = {"sst5": ("sst", "fine"), "sick": ("sick", "entailment"), "sickr": ("sick", "relatedness")}
PATIENCE = {"sst": 3, "sick": 8}
"""The epochs with no gain on dev after which a `paper` run ends early."""
SPACY_VECTORS, GLOVE = "spacy:en_core_web_lg", "glove.sick.300d.txt.gz"
ACCURACIES = {"SST-5": ("sst5", "accuracy"), "SST-2": ("sst5", "binary_accuracy"), "SICK": ("sick", "accuracy")}
RULE_TREES = {"balanced": "constituency", "chain": "dependency"}
LESSONS = {"sst": sst_lessons.lesson_flags, "sick": sick_lessons.lesson_flags}
LESS_NOISE = "--config_overrides=hidden_dropout=0.15,output_dropout=0.1,unknown_word_rate=0.05"
LESS_WORD_DROPOUT = "--config_overrides=embedding_dropout=0.2"
DEEPER = "word_window=3,num_hidden_layers=2,layer_norm=true,top_down=true"


class Row(NamedTuple):
    name: str
    title: str
    tree: str
    tasks: Sequence[str]
    flags: str = ""
    recipe: str = "paper"
    vectors: str | None = None
    """Default: spaCy's for SST, and GloVe for SICK."""
    published: Sequence[float] = ()
    """The paper's accuracy on SST-5, SST-2 and SICK."""
    has_teacher: bool = False


def _paper(model: str, title: str, tree: str, *published: float) -> Row:
    return Row(f"{model}-{tree}", f"{title}, {tree}", tree, ("sst5", "sick"), f"--model={model}", published=published)


def _variant(name: str, title: str, flags: str = "") -> Row:
    return Row(name, title, "constituency", ("sst5",), flags)


def _taught(name: str, purpose: str, tree: str, task: str, flags: str) -> Row:
    return Row(name, f"With a teacher, for {purpose}", tree, (task,), flags, "best", has_teacher=True)


PAPER = (
    _paper("quasi", "Quasi-TreeLSTM", "constituency", 50.5, 87.3, 87.2),
    _paper("quasi", "Quasi-TreeLSTM", "dependency", 50.3, 87.0, 86.7),
    _paper("treelstm", "Tree-LSTM", "constituency", 50.8, 87.6, 87.5),
    _paper("treelstm", "Tree-LSTM", "dependency", 48.1, 85.4, 84.7),
    _paper("tbcnn", "TBCNN", "constituency", 50.0, 86.6, 85.2),
    _paper("tbcnn", "TBCNN", "dependency", 50.5, 87.1, 87.0),
)
BEST = (
    Row("best-sst", "`best`, constituency", "constituency", ("sst5",), recipe="best"),
    Row("best-sick", "`best`, dependency", "dependency", ("sick", "sickr"), recipe="best"),
    _taught("taught-sst", "sentiment", "constituency", "sst5", f"--augmented_copies=4 {LESS_WORD_DROPOUT}"),
    _taught("taught-sick", "entailment", "dependency", "sick", f"--num_train_epochs=6 {LESS_NOISE},{DEEPER}"),
    _taught("taught-sickr", "relatedness", "dependency", "sickr", f"--num_train_epochs=8 {LESS_NOISE}"),
)
VARIANTS = (
    PAPER[0]._replace(title="Nothing"),
    _variant("random-batches", "Random batches, not grouped by length", "--train_sampling_strategy=random"),
    _variant("random-inner", "Random inner nodes, as published", "--config_overrides=inner_nodes=random"),
    _variant("mean-inner", "Inner nodes are the mean of their words", "--config_overrides=inner_nodes=mean"),
    _variant("random-vectors", "Random word vectors")._replace(vectors="random"),
    _variant("balanced", "Balanced trees, with no syntax")._replace(tree="balanced"),
)
"""The constituency Quasi-TreeLSTM, with one thing changed."""
ROWS = (*PAPER, *BEST, *VARIANTS[1:])


def make_run(row: Row, task: str, seed: int, data: Path) -> Run:
    dataset, task_flag = TASKS[task]
    vectors = row.vectors or (SPACY_VECTORS if dataset == "sst" else GLOVE)
    preparation = [
        f"--data={data / dataset}",
        f"--vectors={vectors.replace(GLOVE, str(data / 'vectors' / GLOVE))}",
        *[f"--parser={row.tree}", "--reparse"] * (row.tree in RULE_TREES),
        *["--parser=spacy", "--inference_parser=spacy"] * (dataset == "sst" and row.tree == "dependency"),
    ]
    shared = [f"--task={task_flag}", f"--tree={RULE_TREES.get(row.tree, row.tree)}"]
    prepared = Data("-".join(filter(None, (task, row.tree, row.vectors))), dataset, shared, preparation)
    flags = [f"--recipe={row.recipe}", *row.flags.split(), f"--seed={seed}"]
    flags += [f"--early_stopping_patience={PATIENCE[dataset]}"] * (row.recipe == "paper")
    flags += ["--skip_baselines"] * (seed != SEEDS[0])
    lessons = partial(LESSONS[dataset], data) if row.has_teacher else None
    return Run(f"trees/{row.name}.{task}.seed{seed}", prepared, flags, lessons=lessons)


def finished(row: Row, task: str) -> list[dict[str, Any]]:
    """The results of each seed that has some."""
    return [results for seed in SEEDS if (results := make_run(row, task, seed, Path()).results)]


def spread(figures: Sequence[float], *, percent: bool = True) -> str:
    """The mean, and with several seeds their standard deviation."""
    parts = [mean(figures), stdev(figures)] if len(figures) > 1 else figures
    return " ± ".join(f"{100 * part:.1f}" if percent else f"{part:.3f}" for part in parts)


def summarize(row: Row, task: str, metric: str) -> str:
    return spread([results[f"test_{metric}"] for results in finished(row, task)], percent=task != "sickr")


def count_seeds(row: Row) -> int:
    return min(len(finished(row, task)) for task in row.tasks)


def paper_line(row: Row) -> list[str]:
    ours = (summarize(row, *column) for column in ACCURACIES.values())
    timings = (read_results(f"trees/timings/{row.name}.{task}") for task in row.tasks)
    return [
        *(row.title, " / ".join(str(len(finished(row, task))) for task in row.tasks)),
        *(f"{figure} ({theirs})" for figure, theirs in zip(ours, row.published, strict=True)),
        *(f"{timing['seconds_per_epoch']:.0f}" if timing else "" for timing in timings),
    ]


def variant_line(row: Row) -> list[str]:
    curves = [results["dev_curve"] for results in finished(row, "sst5")]
    best, settled = spread(list(map(max, curves))), spread([mean(curve[-PATIENCE["sst"] - 1 :]) for curve in curves])
    return [row.title, str(len(curves)), best, settled]


def write_tables() -> None:
    header = ["Model", "Seeds, SST / SICK", *ACCURACIES, "SST s/epoch", "SICK s/epoch"]
    write_table("trees", header, map(paper_line, PAPER))
    columns = ACCURACIES | {name: ("sickr", name.lower()) for name in ("Pearson", "Spearman", "MSE")}
    lines = (
        [row.title, str(count_seeds(row)), *(summarize(row, *column) for column in columns.values())]
        for row in filter(count_seeds, BEST)
    )
    write_table("best", ["Model", "Seeds", *columns], lines)
    header = ["What changes", "Seeds", "Best epoch", "Mean of the last four"]
    write_table("variants", header, map(variant_line, filter(count_seeds, VARIANTS)))


def main() -> None:
    arguments, flags = grid_arguments(__doc__).parse_known_args()
    runs = (make_run(row, task, seed, arguments.data) for seed in SEEDS for row in ROWS for task in row.tasks)
    train_all(runs, arguments, flags)
    if arguments.time:
        firsts = (make_run(row, task, SEEDS[0], arguments.data) for row in PAPER for task in row.tasks)
        for run in firsts:
            name = run.name.replace("/", "/timings/").removesuffix(f".seed{SEEDS[0]}")
            time_once(name, run, arguments.work, flags)
    write_tables()


if __name__ == "__main__":
    main()
