"""Checks every backend, model and precision against the CPU, then times whole epochs through `Trainer`.

It makes its own data, and writes one results file. A failed check does not stop the others, but sets the exit status.
Beside torch, transformers, accelerate, triton and numba it needs what docs/performance.md installs.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import datasets
import torch
import transformers

from hf_quasitree import MCSMConfig, QuasiTreeConfig, QuasiTreeTokenizer, QuasiTreeTrainer, Tree
from hf_quasitree.distillation.bases import BASE
from hf_quasitree.kernels.dispatch import triton_works
from hf_quasitree.text.tree_building import split_at_gaps

from .peers.layers import CLASSES, PytorchTreeLSTM, training_step

TIME_LIMIT = 390
"""Seconds after which no further job starts, so that the whole takes under 8 minutes."""
WORDS = [f"w{rank}" for rank in range(18_000)]
MODELS: dict[str, dict[str, Any]] = {
    "default": BASE,
    "quasi": {},
    "quasi, dependency": {"tree": "dependency", "num_hidden_layers": 2, "layer_norm": True, "top_down": True},
    "quasi, pairs": {"tree": "dependency", "pairs": True, "alignment": True, "exact_match_size": 8, "pooling": "max"},
    "tbcnn": {"encoder": "tbcnn", "inner_nodes": "mean", "pooling": "slots"},
    "treelstm": {"encoder": "treelstm", "inner_nodes": "zero"},
    "mcsm": {},
}
PRECISIONS = {"fp32": (torch.float32, 1e-3), "bf16": (torch.bfloat16, 0.2), "fp16": (torch.float16, 0.08)}
"""Each with the error allowed in the loss and the gradient, as a share of their size."""


@dataclass(frozen=True)
class Bench:
    device: torch.device
    quick: bool

    def model(self, name: str) -> Any:
        """At the papers' widths, and with nothing random in a step."""
        transformers.set_seed(0)
        fields = MODELS[name] | {
            "vocab_size": len(tokenizer_for(name)),
            "num_labels": CLASSES,
            "unknown_word_rate": 0.0,
        }
        if self.quick:
            fields.update(embedding_size=8, hidden_size=8)
        config = MCSMConfig(**fields, dropout_decay=1.0) if name == "mcsm" else QuasiTreeConfig(**fields)
        return transformers.AutoModelForSequenceClassification.from_config(config)

    def trees(self, count: int, mean_words: int, seed: int = 0) -> list[Tree]:
        """Random binary trees over words of Zipf's law. SST's sentences have 19 words, and Quora's questions 12."""
        draw, trees = random.Random(seed), []
        for _ in range(count):
            size = 3 if self.quick else min(2 + round(draw.gammavariate(4, (mean_words - 2) / 4)), 48)
            words = [WORDS[int(len(WORDS) ** draw.random()) - 1] for _ in range(size)]
            splits = split_at_gaps([draw.random() for _ in words[1:]])
            chunks = [draw.random() < 0.5 for _ in words]
            trees.append(Tree(words, splits.parents, splits.positions, kind="constituency", noun_chunks=chunks))
        return trees

    def rows(self, name: str, count: int) -> datasets.Dataset:
        """A row's label follows from its first word, so it can be learned."""
        tokenizer = tokenizer_for(name)
        sides: list[Any] = [
            self.trees(count, 12 if tokenizer.pairs else 19, seed) for seed in range(1 + tokenizer.pairs)
        ]
        labels = [int(tree.words[0][1:]) % CLASSES for tree in sides[0]]
        if tokenizer.tree == "dependency":
            sides = [[" ".join(tree.words) for tree in side] for side in sides]
        return datasets.Dataset.from_dict({**tokenizer(*sides), "labels": labels})

    def batch(self, name: str, device: torch.device | str) -> Any:
        rows = self.rows(name, 2 if self.quick else 25)
        return transformers.DataCollatorWithPadding(tokenizer_for(name))(list(rows)).to(device)

    def trainer(self, name: str, folder: str, rows: Any, batch_size: int, **flags: Any) -> QuasiTreeTrainer:
        flags = {
            "num_train_epochs": 2,
            "learning_rate": 2e-3,
            "save_strategy": "no",
            "logging_strategy": "epoch",
        } | flags
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=batch_size,
            use_cpu=self.device.type == "cpu",
            disable_tqdm=True,
            **flags,
        )
        trainer = QuasiTreeTrainer(
            self.model(name), arguments, train_dataset=rows, processing_class=tokenizer_for(name)
        )
        trainer.remove_callback(transformers.PrinterCallback)
        return trainer

    def now(self) -> float:
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter()


@cache
def tokenizer_for(name: str) -> QuasiTreeTokenizer:
    if name == "mcsm":
        return QuasiTreeTokenizer(WORDS, tree=None, pairs=True, parser="builtin", noun_chunks=True)
    config = QuasiTreeConfig(**MODELS[name])
    if name == "default":
        return QuasiTreeTokenizer(WORDS, tree=config.tree, parser="chain", open_words=True)
    return QuasiTreeTokenizer(WORDS, tree=config.tree, pairs=config.pairs, parser="balanced")


def on_backend(backend: str) -> Any:
    return mock.patch.dict(os.environ, HF_QUASITREE_BACKEND=backend)


def relative_error(found: torch.Tensor, expected: torch.Tensor, allowed: float) -> float:
    error = float((found.cpu() - expected.cpu()).norm() / expected.norm())
    if not error <= allowed:
        raise AssertionError(f"The relative error is {error:.2g}, and {allowed:g} is allowed.")
    return error


def weights_of(model: Any) -> torch.Tensor:
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


def check_kernels(bench: Bench) -> dict[str, Any]:
    if not all(triton_works(bench.device, dtype) for dtype, _ in PRECISIONS.values()):
        raise AssertionError("The Triton kernels failed their check, so what is called triton below ran on torch.")
    return {}


def check_step(bench: Bench, name: str, precision: str) -> dict[str, Any]:
    """The loss and the gradient, against the numba backend's in float32."""

    def step(device: torch.device, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
        model, batch = bench.model(name).to(device), bench.batch(name, device)
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            loss = model(**batch).loss
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        gradients = torch.autograd.grad(1024 * loss, trained, materialize_grads=True)  # Scaled, as fp16 needs.
        return loss.detach(), torch.cat([gradient.flatten() for gradient in gradients])

    dtype, allowed = PRECISIONS[precision]
    with on_backend("numba"):
        expected = step(torch.device("cpu"), torch.float32)
    found = step(bench.device, dtype)
    return {"error": max(relative_error(*pair, allowed) for pair in zip(found, expected, strict=True))}


def check_no_waiting(bench: Bench, name: str) -> dict[str, Any]:
    model, batch = bench.model(name).to(bench.device).train(), bench.batch(name, bench.device)
    model(**batch).loss.backward()
    torch.cuda.set_sync_debug_mode("error")
    try:
        model(**batch).loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return {}


def check_run(bench: Bench, name: str) -> dict[str, Any]:
    """Train deterministically, resume from the first epoch to the same weights, and answer as the CPU does."""
    size, steps = (2, 1) if bench.quick else (25, 8)
    rows, flags = bench.rows(name, size * steps), {"save_strategy": "epoch", "full_determinism": True}
    try:
        with tempfile.TemporaryDirectory() as folder:
            whole = bench.trainer(name, folder, rows, size, **flags)
            whole.train()
            resumed = bench.trainer(name, folder, rows, size, **flags)
            resumed.train(f"{folder}/checkpoint-{steps}")
            relative_error(weights_of(resumed.model), weights_of(whole.model), 0)
            found = torch.from_numpy(whole.predict(rows).predictions)
            loaded = type(whole.model).from_pretrained(f"{folder}/checkpoint-{2 * steps}")
    finally:
        torch.use_deterministic_algorithms(False)
    first, last = (entry["loss"] for entry in whole.state.log_history if "loss" in entry)
    if not last < first:
        raise AssertionError(f"The loss went from {first} to {last}.")
    with on_backend("numba"), torch.no_grad():
        expected = loaded(**whole.data_collator(list(rows))).logits
    return {"error": relative_error(found, expected, 1e-3), "losses": [first, last]}


def time_epoch(bench: Bench, name: str, batch_size: int, *, compiled: bool = False) -> dict[str, Any]:
    """The second of two epochs, so that compiling is left out. On a GPU it is in bf16."""
    rows, ends = bench.rows(name, batch_size * (1 if bench.quick else min(160, 25_000 // batch_size))), []

    class Clock(transformers.TrainerCallback):
        def on_epoch_end(self, *_: Any, **__: Any) -> None:
            ends.append(bench.now())

    flags: dict[str, Any] = {"bf16": bench.device.type == "cuda"}
    if compiled:
        torch.compiler.reset()
        flags |= {"torch_compile_backend": "aot_eager"} if bench.quick else {"torch_compile_mode": "reduce-overhead"}
    with tempfile.TemporaryDirectory() as folder:
        trainer = bench.trainer(name, folder, rows, batch_size, **flags)
        trainer.add_callback(Clock)
        loss = trainer.train().training_loss
    return {"rows_a_second": len(rows) / (ends[1] - ends[0]), "loss": loss}


def time_peer(bench: Bench, batch_size: int) -> dict[str, Any]:
    """In a bare loop, on batches that are on the device already."""
    peer, count = PytorchTreeLSTM(tokenizer_for("quasi")).to(bench.device), 1 if bench.quick else 20
    peer.table.sparse = bench.device.type == "cpu"
    step = training_step(peer)
    prepared = (peer.prepare(bench.trees(batch_size, 19, seed)) for seed in range(1 + count))
    warm_up, *batches = ([field.to(bench.device) for field in batch] for batch in prepared)
    step(warm_up)
    start = bench.now()
    for batch in batches:
        step(batch)
    return {"rows_a_second": count * batch_size / (bench.now() - start)}


def jobs(bench: Bench, results: dict[str, Any]) -> Iterator[tuple[str, str, Callable[[], dict[str, Any]]]]:
    """Each one's title, its backend, and the job. The slowest come last."""

    def time_compiled(name: str, size: int) -> dict[str, Any]:
        found, eager = time_epoch(bench, name, size, compiled=True), results[f"time {name} at {size}, {backends[-1]}"]
        return found | {"error": relative_error(torch.tensor(found["loss"]), torch.tensor(eager["loss"]), 0.03)}

    backends = ["torch"] if bench.device.type == "mps" else ["torch", "triton"]
    if "triton" in backends:
        yield "check the kernels", "triton", partial(check_kernels, bench)
    for name, backend, precision in product(MODELS, backends, PRECISIONS):
        yield f"check {name}, {backend}, {precision}", backend, partial(check_step, bench, name, precision)
    for name in ("default", "quasi", "tbcnn", "mcsm"):
        if bench.device.type == "cuda":
            yield f"check that {name} never waits", backends[-1], partial(check_no_waiting, bench, name)
        yield f"train, resume and predict {name}", backends[-1], partial(check_run, bench, name)
    timed = [("quasi", 2)] if bench.quick else [("default", 32), ("quasi", 25), ("quasi", 256), ("mcsm", 512)]
    for name, size in timed:
        if name == "quasi":
            yield f"time pytorch-tree-lstm at {size}", "auto", partial(time_peer, bench, size)
        for backend in backends:
            yield f"time {name} at {size}, {backend}", backend, partial(time_epoch, bench, name, size)
    for name, size in timed:
        yield f"time {name} at {size}, compiled", backends[-1], partial(time_compiled, name, size)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "mps", "cpu"])
    parser.add_argument("--quick", action="store_true", help="Tiny sizes, whose timings mean nothing. A CPU needs it.")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "results" / "gpu.json")
    arguments = parser.parse_args(argv)
    if arguments.device == "cpu" and not arguments.quick:
        parser.error("On a CPU, Triton's kernels are interpreted, which is very slow. Add --quick.")
    if not torch.get_device_module(arguments.device).is_available():
        parser.error(f"There is no {arguments.device} device here. To try the command, pass --device cpu --quick.")
    transformers.logging.disable_progress_bar()
    bench, start = Bench(torch.empty(0, device=arguments.device).device, arguments.quick), time.monotonic()
    machine = torch.cuda.get_device_name() if arguments.device == "cuda" else arguments.device
    about = {
        "device": machine,
        "quick": bench.quick,
        "torch": torch.__version__,
        "transformers": transformers.__version__,
    }
    results: dict[str, Any] = {}
    for title, backend, job in jobs(bench, results):
        if time.monotonic() - start > TIME_LIMIT:
            results[title] = {"status": "out of time"}
        else:
            try:
                with on_backend(backend):
                    results[title] = {"status": "passed", **job()}
            except Exception:
                results[title] = {"status": "failed", "cause": traceback.format_exc()}
        print(f"{title}:", *(f"{name} {value}" for name, value in results[title].items()), flush=True)
        arguments.output.write_text(json.dumps({**about, "results": results}, indent=2) + "\n", encoding="utf-8")
    passed = sum(result["status"] == "passed" for result in results.values())
    print(f"{passed} of {len(results)} passed in {time.monotonic() - start:.0f} s. See {arguments.output}.")
    return int(passed < len(results))


if __name__ == "__main__":
    sys.exit(main())
