"""Training and inference speed beside the peers', on SST's training sentences. Writes docs/performance.md's table.

No sentence is timed twice. Keep the machine otherwise idle, and set OMP_NUM_THREADS=1 for one core.
"""

from __future__ import annotations

import argparse
import gc
import random
import time
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from hf_quasitree import QuasiTreeTokenizer, Tree, load, read_trees
from hf_quasitree.parsers.registry import make_parser

from .peers.layers import DGLTreeLSTM, Ours, PytorchTreeLSTM, SequenceLSTM, training_step
from .runs import read_results, write_results, write_table

QUASI, ENGINE = "Quasi-TreeLSTM", "Quasi-TreeLSTM through `load().predict`"
PEERS = {"pytorch-tree-lstm": PytorchTreeLSTM, "Tree-LSTM on DGL": DGLTreeLSTM}
CONTENDERS: dict[str, Any] = {
    QUASI: Ours,
    **PEERS,
    "Our Tree-LSTM": partial(Ours, encoder="treelstm", inner_nodes="zero"),
    "Our TBCNN": partial(Ours, encoder="tbcnn", inner_nodes="mean", pooling="max"),
    "`nn.LSTM` on the words": SequenceLSTM,
}
COLUMNS = list(product(("training", "inference"), ("dependency", "constituency")))
BATCH_SIZE = 25


def trees_a_second(
    name: str, work: str, tokenizer: QuasiTreeTokenizer, trees: Sequence[Tree], warm_up: Sequence[Tree], seconds: float
) -> float:
    """Over one pass through `trees`, or as much as fits in `seconds`. Making batches is not timed."""
    model = CONTENDERS[name](tokenizer).train(work == "training")
    step = training_step(model) if model.training else torch.inference_mode()(model)
    for batch in batches_of(warm_up):
        step(model.prepare(batch))
    gc.collect()
    gc.freeze()  # Or the collector would walk all the trees now and then.
    done, spent = 0, 0.0
    for batch in batches_of(trees):
        prepared, start = model.prepare(batch), time.perf_counter()
        step(prepared)
        done, spent = done + len(batch), spent + time.perf_counter() - start
        if spent > seconds:
            break
    return done / spent


def engine_rate(tokenizer: QuasiTreeTokenizer, trees: Sequence[Tree], warm_up: Sequence[Tree]) -> float:
    """Over the whole pass, with all the work from `Tree` objects to answers."""
    with TemporaryDirectory() as folder:
        for part in (Ours(tokenizer).model, tokenizer):
            part.save_pretrained(folder)
        model = load(folder)
    model.predict(warm_up)
    start = time.perf_counter()
    model.predict(trees)
    return len(trees) / (time.perf_counter() - start)


def batches_of(trees: Sequence[Tree]) -> list[Sequence[Tree]]:
    return [trees[at : at + BATCH_SIZE] for at in range(0, len(trees), BATCH_SIZE)]


def measure(data: Path, seconds: float) -> dict[str, Any]:
    train, dev = (list(read_trees(data / "sst" / f"{split}.txt")) for split in ("train", "dev"))
    random.Random(0).shuffle(train)
    gold = train + dev[: 6 * BATCH_SIZE]
    parsed = make_parser("builtin").parse([tree.words for tree in gold], "dependency")
    results: dict[str, Any] = {"instruction_set": torch.backends.cpu.get_cpu_capability()}
    for trees in (parsed, gold):
        kind = trees[0].kind
        tokenizer = QuasiTreeTokenizer([word.lower() for tree in train for word in tree.words], tree=kind)
        results["vocabulary"] = len(tokenizer)
        for work, name in product(("training", "inference"), CONTENDERS):
            rate = trees_a_second(name, work, tokenizer, trees[: len(train)], trees[len(train) :], seconds)
            results[f"{work}/{kind}/{name}"] = round(rate)
        results[f"inference/{kind}/{ENGINE}"] = round(engine_rate(tokenizer, trees[: len(train)], trees[len(train) :]))
    return results


def write_tables() -> None:
    results = read_results("speed") or {}

    def cell(name: str, work: str, kind: str) -> str:
        if not (rate := results.get(f"{work}/{kind}/{name}")):
            return ""
        ratio = rate / max(results[f"{work}/{kind}/{peer}"] for peer in PEERS)
        return f"{rate:,} (**{ratio:.1f}×**)" if name in (QUASI, ENGINE) else f"{rate:,}"

    header = [f"Trees a second ({results['instruction_set']})", *(f"{work.title()}, {kind}" for work, kind in COLUMNS)]
    rows = [
        [name, *(cell(name, *column) for column in COLUMNS)] for name in dict.fromkeys([QUASI, ENGINE, *CONTENDERS])
    ]
    write_table("speed", header, rows, page="performance")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="The folder that holds sst. Without it, only rewrite the table.")
    parser.add_argument("--seconds", type=float, default=2.0, help="The most time to measure each figure for.")
    arguments = parser.parse_args()
    if arguments.data:
        write_results("speed", measure(arguments.data, arguments.seconds))
    write_tables()


if __name__ == "__main__":
    main()
