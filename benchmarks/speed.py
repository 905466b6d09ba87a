"""Training and inference speed beside the peers', in one run. Writes the tables and the plot of docs/performance.md.

Keep the machine otherwise idle.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from statistics import median
from typing import Any

import torch
import torch.nn.functional as F
from matplotlib.figure import Figure

from hf_quasitree import MCSMConfig, MCSMForSequenceClassification, QuasiTreeTokenizer, Tree, read_trees
from hf_quasitree.formats.tables import read_table
from hf_quasitree.inference.predictor import freeze_garbage_collector
from hf_quasitree.models.kernel_linear import linear
from hf_quasitree.models.parser_spacy import SpacyParser
from hf_quasitree.training.optimizers import LadderOptimizer

from .peers import WIDTH, DGLTreeLSTM, DistilBERT, Ours, PytorchTreeLSTM, SequenceLSTM
from .runs import ROOT, read_results, write_results, write_table
from .timing import PeakMemory, in_fresh_process

QUASI, PEERS = "**Quasi-TreeLSTM**", ("pytorch-tree-lstm", "Tree-LSTM on DGL")
CONTENDERS: dict[str, Any] = {
    QUASI: Ours,
    "Our Tree-LSTM": partial(Ours, encoder="treelstm", inner_nodes="zero"),
    "Our TBCNN": partial(Ours, encoder="tbcnn", inner_nodes="mean", pooling="max"),
    PEERS[0]: PytorchTreeLSTM,
    PEERS[1]: DGLTreeLSTM,
    "nn.LSTM": SequenceLSTM,
    "DistilBERT": DistilBERT,
}
SCALES = {"usual": (25, 1), "10 × batch": (250, 1), "10 × length": (25, 10)}
COLUMNS = list(product(("training", "inference"), ("dependency", "constituency")))
BATCHES = 40


def time_steps(step: Callable[[Any], Any], batches: Sequence[Any], seconds: float) -> list[float]:
    """The seconds a batch of each pass over the batches, the first of which is the warm-up."""
    freeze_garbage_collector()
    passes: list[float] = []
    while len(passes) < 4 or sum(passes[1:]) * len(batches) < seconds:
        start = time.perf_counter()
        for batch in batches:
            step(batch)
        passes.append((time.perf_counter() - start) / len(batches))
    return passes


def training_step(model: torch.nn.Module, logits: Callable[[Any], Any], algorithm: str) -> Callable[[Any], None]:
    """Everyone gets the same optimiser, which touches only the rows of a word table that a batch used."""
    tables = [part.weight for part in model.modules() if getattr(part, "sparse", False)]
    others = [weight for weight in model.parameters() if all(weight is not table for table in tables)]
    optimizer = LadderOptimizer([{"params": others}, {"params": tables, "by_rows": True}], [(algorithm, 1e-3)])

    def step(batch: Any) -> None:
        found = logits(batch)
        F.cross_entropy(found, torch.arange(len(found)) % found.shape[1]).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def measure_trees(name: str, work: str, trees: list[Tree], scale: str, seconds: float) -> dict[str, float]:
    size, length = SCALES[scale]
    model = CONTENDERS[name](QuasiTreeTokenizer([word for tree in trees for word in tree.words], tree=trees[0].kind))
    model.train(work == "training")
    step = training_step(model, model, "adagrad") if model.training else torch.inference_mode()(model)
    with torch.set_grad_enabled(model.training):
        step(model.prepare(trees[:2]))  # Loading kernels is no part of the peak.
    count = 1 if scale != "usual" else 2 if name == "DistilBERT" else 10 if model.training else BATCHES
    texts = [chain(trees[at : at + length]) for at in range(0, count * size * length, length)]
    batches = [model.prepare(texts[at : at + size]) for at in range(0, len(texts), size)]
    with PeakMemory(torch.device("cpu")) as memory:
        first, *passes = time_steps(step, batches, seconds)
    return {"rate": size / median(passes), "first_rate": size / first, "megabytes": memory.peak / 1e6}


def chain(trees: Sequence[Tree]) -> Tree:
    """One sentence of several, each hanging from the next one's root or, with constituents, from a new node."""
    joined = Tree.join(trees)
    parents, positions = list(joined.parents), list(joined.word_positions)
    top, *roots = [node for node, parent in enumerate(parents) if not parent]
    for root in roots:
        if joined.kind == "constituency":
            parents[root] = len(parents) + 1
            root = len(parents)
            parents.append(0)
            positions.append(0)
        parents[top], top = root + 1, root
    return Tree(joined.words, parents, positions, kind=joined.kind)


def measure_mcsm(pairs: list[tuple[str, str]], seconds: float) -> dict[str, float]:
    tokenizer = QuasiTreeTokenizer(tree=None, pairs=True, parser="builtin", noun_chunks=True)
    batches = [
        tokenizer(*zip(*pairs[at : at + 64], strict=True), padding=True, return_tensors="pt")
        for at in range(0, len(pairs), 64)
    ]
    model = MCSMForSequenceClassification(MCSMConfig())
    with PeakMemory(torch.device("cpu")) as memory:
        _, *passes = time_steps(training_step(model, lambda batch: model(**batch).logits, "adam"), batches, seconds)
    weights = sum(part.weight.numel() for part in model.model.modules() if isinstance(part, torch.nn.Linear))
    words = sum(int(batch["attention_mask"].sum()) for batch in batches) / len(pairs)
    return {"rate": 64 / median(passes), "megabytes": memory.peak / 1e6, "operations": 6 * weights * words}


def quasi_operations(trees: Sequence[Tree]) -> float:
    """A training step's products for the mean tree, forward and twice back, leaving out those of constant inputs."""
    words = sum(len(tree.words) for tree in trees)
    if trees[0].kind == "constituency":
        squares = (3 + 5) * words  # Each word's own gates, and its share of its parent's.
    else:
        squares = (3 + 1) * (words + sum(len(set(tree.parents) - {0}) for tree in trees))
    return 6 * squares * WIDTH**2 / len(trees)


def matrix_rate() -> float:
    """Operations a second in large products, by the faster of torch's two libraries."""
    square = torch.randn(1024, 1024)
    steps = (partial(function, square) for function in (linear, F.linear))
    return 2 * 1024**3 / min(min(time_steps(step, [square], 1)) for step in steps)


def help_seconds() -> float:
    command = [sys.executable, "-c", "import hf_quasitree_launcher as launcher; launcher.main(['--help'])"]
    return median(time_steps(partial(subprocess.run, check=True, capture_output=True), [command], 0))


def measure(data: Path, seconds: float) -> dict[str, Any]:
    gold = list(islice(read_trees(data / "sst" / "test.txt"), 25 * BATCHES))
    trees = {"constituency": gold, "dependency": SpacyParser().parse([tree.words for tree in gold], "dependency")}
    results: dict[str, Any] = {"matrix_rate": matrix_rate(), "help_seconds": help_seconds()}
    results["operations"] = {kind: quasi_operations(found[:250]) for kind, found in trees.items()}
    for scale, (work, kind), name in product(SCALES, COLUMNS, CONTENDERS):
        if name != "DistilBERT" or (scale, work, kind) == ("usual", *COLUMNS[2]):
            key = f"{scale}/{work}/{kind}/{name}"
            results[key] = in_fresh_process(measure_trees, name, work, trees[kind], scale, seconds)
            print(key, results[key], flush=True)
    rows = islice(read_table(data / "qqp" / "dev.tsv").rows, 256)
    results["mcsm"] = in_fresh_process(
        measure_mcsm, [(r.cells["question1"], r.cells["question2"]) for r in rows], seconds
    )
    return results


def write_tables(results: dict[str, Any]) -> None:
    def cell(*key: str) -> str:
        found = results.get("/".join(key))
        return f"{found['rate']:,.0f} ({found['megabytes']:,.0f})" if found else ""

    def ratio(scale: str, work: str, kind: str) -> str:
        ours, *peers = (results[f"{scale}/{work}/{kind}/{name}"]["rate"] for name in (QUASI, *PEERS))
        return f"**{ours / max(peers):.1f}×**"

    for scale in SCALES:
        rows = [[name, *(cell(scale, *column, name) for column in COLUMNS)] for name in CONTENDERS]
        rows.append(["Quasi against the faster tree peer", *(ratio(scale, *column) for column in COLUMNS)])
        header = ["Trees/s (peak MB)", *(f"{work.title()}, {kind}" for work, kind in COLUMNS)]
        write_table(scale, header, [row for row in rows if any(row[1:])], page="performance")
    timed = {
        f"Quasi-TreeLSTM, {kind}": (operations, results[f"usual/training/{kind}/{QUASI}"]["rate"])
        for kind, operations in results["operations"].items()
    }
    timed["MCSM, 64 pairs a step"] = results["mcsm"]["operations"], results["mcsm"]["rate"]
    rate = results["matrix_rate"]
    write_table(
        "floor",
        ["Training", "MFLOP a row", f"Rows/s at {rate / 1e9:.0f} GFLOP/s", "Measured", "Share"],
        [
            [name, f"{n / 1e6:,.0f}", f"{rate / n:,.0f}", f"{r:,.0f}", f"{r * n / rate:.0%}"]
            for name, (n, r) in timed.items()
        ],
        page="performance",
    )
    print(f"hf-quasitree --help: {results['help_seconds']:.2f} s")


def plot(results: dict[str, Any]) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = dict(zip(("training", "inference"), figure.subplots(1, 2, sharey=True), strict=True))
    for (work, kind), (shift, colour) in zip(COLUMNS, cycle([(-0.2, "#2a6f9e"), (0.2, "#e0a030")]), strict=False):
        rates = [results.get(f"usual/{work}/{kind}/{name}", {"rate": 0})["rate"] for name in CONTENDERS]
        bars = panels[work].barh([row + shift for row in range(len(rates))], rates, 0.4, color=colour, label=kind)
        panels[work].bar_label(bars, [f"{rate:,.0f}" if rate else "" for rate in rates], fontsize=8, padding=2)
        panels[work].set(xlabel=f"{work.title()}: trees a second on one core", xmargin=0.15)
    panels["training"].set_yticks(range(len(CONTENDERS)), [name.strip("*") for name in CONTENDERS])
    panels["training"].invert_yaxis()
    panels["inference"].legend(loc="lower right")
    figure.savefig(ROOT / "docs" / "performance.png", dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="The folder that holds sst and qqp. Without it, only redraw.")
    parser.add_argument("--seconds", type=float, default=1.0, help="The least time to measure each figure for.")
    arguments = parser.parse_args()
    if arguments.data:
        write_results("speed", measure(arguments.data, arguments.seconds))
    results = read_results("speed") or {}
    write_tables(results)
    plot(results)


if __name__ == "__main__":
    main()
