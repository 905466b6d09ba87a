"""Training speed and peak memory, each measured in a fresh process."""

from __future__ import annotations

import multiprocessing
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import TrainerCallback

from hf_quasitree.loop.trainer import word_tables
from hf_quasitree.planning.planner import plan_from_command_line
from hf_quasitree.training.hooks import Hooks
from hf_quasitree.training.run import choose_run, prepare_data
from hf_quasitree.training.trainer_setup import make_trainer

from ..runs import Run, read_results, write_results

_WARM_UP_STEPS, _TIMED_STEPS = 10, 40


def in_fresh_process(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """So that memory which an earlier measurement freed cannot hide this one's."""
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    context.set_forkserver_preload([__name__, "numba"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments, **options).result()


def time_once(name: str, run: Run, work: Path, flags: Sequence[str]) -> None:
    """Keep what `measure` finds in a fresh process under this name, unless that is done."""
    if read_results(name) is None:
        write_results(name, in_fresh_process(measure, run, work, flags))


def measure(run: Run, work: Path, flags: Sequence[str]) -> dict[str, Any]:
    """Time whole `Trainer` steps, after some to warm up.

    Memory is the peak over what the process held with the model and data loaded: gradients, optimiser state and
    activations. It means something only in a fresh process.
    """
    clock = _Clock()
    with tempfile.TemporaryDirectory() as folder:
        only_steps = [
            "--eval_strategy=no",
            "--save_strategy=no",
            "--load_best_model_at_end=false",
            "--optimizer_ladder=",
            "--early_stopping_patience=0",
        ]
        length = [f"--max_steps={_WARM_UP_STEPS + _TIMED_STEPS}", f"--output_dir={folder}"]
        plan = plan_from_command_line(
            run.data.dataset, [*run.data.prepare(work), *run.flags, *flags, *only_steps, *length]
        )
        chosen = choose_run(plan, Hooks(run.build))
        prepared = prepare_data(chosen)
        trainer = make_trainer(plan, prepared, chosen.start_model(prepared))
        trainer.add_callback(clock)
        with PeakMemory(plan.training.device) as memory:
            trainer.train()
    rate = _TIMED_STEPS * plan.training.train_batch_size / clock.seconds
    return {
        "samples_per_second": rate,
        "seconds_per_epoch": len(prepared.splits["train"]) / rate,
        "peak_megabytes": memory.peak / 1e6,
        "parameters": trainer.model.num_parameters()
        - sum(table.weight.numel() for table in word_tables(trainer.model)),
        "steps": _TIMED_STEPS,
        "batch_size": plan.training.train_batch_size,
        "bf16": plan.training.bf16,
        "device": plan.training.device.type,
        "threads": torch.get_num_threads(),
    }


class _Clock(TrainerCallback):
    start = seconds = 0.0

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step in (_WARM_UP_STEPS, state.max_steps):
            if args.device.type == "cuda":
                torch.cuda.synchronize()
            self.start = self.start or time.perf_counter()
            self.seconds = time.perf_counter() - self.start


class PeakMemory:
    """Bytes gained inside the block: from torch on CUDA, and otherwise by watching the resident size."""

    def __init__(self, device: torch.device) -> None:
        self.on_gpu, self.peak, self.done = device.type == "cuda", 0, threading.Event()
        self.watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> PeakMemory:
        self.base = torch.cuda.memory_allocated() if self.on_gpu else psutil.Process().memory_info().rss
        self.watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.watcher.join()
        if self.on_gpu:
            self.peak = torch.cuda.max_memory_allocated() - self.base

    def _watch(self) -> None:
        process = psutil.Process()
        while not self.done.wait(0.01):
            self.peak = max(self.peak, process.memory_info().rss - self.base)
