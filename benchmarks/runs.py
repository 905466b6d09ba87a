"""Named training runs whose results are kept, so that a grid can stop, resume, and be shared between processes."""

from __future__ import annotations

import argparse
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout
from nltk.tokenize.treebank import TreebankWordDetokenizer
from transformers import TrainerCallback

from hf_quasitree import Tree
from hf_quasitree.planning.planner import plan_from_command_line
from hf_quasitree.training.hooks import Hooks
from hf_quasitree.training.new_model import build_model
from hf_quasitree.training.run import run

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
RESULTS = ROOT / "benchmarks" / "results"
_RESUMING = ("--overwrite_output_dir", "--resume_from_checkpoint=latest")


@dataclass(frozen=True)
class Data:
    """One way of preparing a data set, which many runs share."""

    name: str
    dataset: str
    flags: Sequence[str]
    """Those that every run must repeat."""
    preparation: Sequence[str]

    def folder(self, work: Path) -> Path:
        return work / "data" / self.name

    def prepare(self, work: Path) -> list[str]:
        """Prepare it unless that is done, and return the flags that train on it."""
        folder = self.folder(work)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / "prepared.json").exists():
                run(
                    plan_from_command_line(
                        self.dataset, [*self.flags, *self.preparation, "--prepare_only", f"--output_dir={folder}"]
                    )
                )
        return [*self.flags, f"--data={folder}"]


@dataclass(frozen=True)
class Run:
    name: str
    """Its results are in `results/NAME.json`."""
    data: Data
    flags: Sequence[str]
    build: Callable[[Any, Any], Any] = build_model
    lessons: Callable[[Path, Path, bool], list[str]] | None = None
    """From the prepared data, a folder to keep things in, and `--bf16`: makes a teacher, and gives its flags."""

    @property
    def results(self) -> dict[str, Any] | None:
        return read_results(self.name)

    def train(self, work: Path, extra_flags: Sequence[str]) -> None:
        """Train or resume, unless the results exist or another process is at it."""
        folder = work / self.name
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout), FileLock(f"{folder}.lock", timeout=0):
            if self.results is None:
                print(f"== {self.name}", flush=True)
                flags = [*self.data.prepare(work), *self.flags, *extra_flags, f"--output_dir={folder}", *_RESUMING]
                if self.lessons:
                    flags += self.lessons(self.data.folder(work), work / "teachers", "--bf16" in flags)
                curve = _DevCurve()
                results = run(plan_from_command_line(self.data.dataset, flags), Hooks(self.build, [curve]))
                write_results(self.name, {**results, "dev_curve": curve.figures})
                for checkpoint in folder.glob("checkpoint-*"):
                    shutil.rmtree(checkpoint)


class _DevCurve(TrainerCallback):
    """The deciding metric at each evaluation, which shows whether a run had stopped gaining."""

    figures: list[float]

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        name = f"eval_{args.metric_for_best_model}"
        self.figures = [round(line[name], 4) for line in state.log_history if name in line]


def grid_arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, epilog="Other flags, such as --bf16, go to every run.", allow_abbrev=False
    )
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds sst, sick, qqp and vectors.")
    parser.add_argument("--work", type=Path, default=ROOT / "runs", help="For prepared data and checkpoints.")
    parser.add_argument("--only", default="", help="Train only the runs whose names match this regular expression.")
    parser.add_argument("--time", action="store_true", help="Then measure speed. Keep the machine otherwise idle.")
    return parser


def train_all(runs: Iterable[Run], arguments: argparse.Namespace, extra_flags: Sequence[str]) -> None:
    for each in runs:
        if re.search(arguments.only, each.name):
            each.train(arguments.work, extra_flags)


def typed(tree: Tree) -> str:
    """The sentence as a person would type it: "don't", straight quotes, no space before a comma."""
    return TreebankWordDetokenizer().detokenize(tree.words)


def lines_of(folder: Path, pattern: str) -> Iterator[str]:
    """Of the compressed files that match."""
    for file in sorted(folder.glob(pattern)):
        yield from gzip.decompress(file.read_bytes()).decode().split("\n")


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    """Seconds by the clock."""
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def new_process(*arguments: Any, cores: int | None = None, **environment: str) -> dict[str, float]:
    """Python's seconds by the clock, and its peak resident memory. Only Linux can hold it to some `cores`."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, *map(str, arguments)], env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    if cores:
        process.cpu_affinity(process.cpu_affinity()[-cores:])
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)  # `ru_maxrss` would start from this process's own.
        time.sleep(0.005)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return {"seconds": time.perf_counter() - start, "megabytes": peak / 1e6}


def read_results(name: str) -> dict[str, Any] | None:
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else None


def write_results(name: str, results: dict[str, Any]) -> None:
    path = RESULTS / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")


def write_table(name: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, page: str = "results") -> None:
    """Print a table, and put it between its markers in a page of the docs."""
    table = "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
    print(table)
    write_section(name, table, page=page)


def write_section(name: str, content: str, *, page: str) -> None:
    path = DOCS / f"{page}.md"
    before, start, rest = path.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
    _, end, after = rest.partition(f"<!-- /{name} -->")
    if not end:
        raise ValueError(f"{path} has no pair of markers for {name!r}.")
    path.write_text(before + start + content + end + after, encoding="utf-8")
