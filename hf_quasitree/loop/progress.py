"""Showing how training is going."""

from __future__ import annotations

import logging
import sys
from typing import Any

from tqdm.auto import tqdm
from transformers import TrainerCallback

logger = logging.getLogger(__name__)


class Progress(TrainerCallback):
    """One bar with the latest loss and dev metric or, with `--disable_tqdm`, a line for each evaluation."""

    def __init__(self) -> None:
        self.bar: Any = None
        self.figures: dict[str, str] = {}

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar = tqdm(
            desc="Training",
            total=state.max_steps,
            initial=state.global_step,
            unit="step",
            dynamic_ncols=True,
            mininterval=0.2 if sys.stderr.isatty() else 30,  # A log file keeps every redrawing.
            maxinterval=30,
            disable=args.disable_tqdm or not state.is_world_process_zero,
        )

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_log(self, args: Any, state: Any, control: Any, *, logs: dict[str, float], **_: Any) -> None:
        metric = (args.metric_for_best_model or "loss").removeprefix("eval_")
        names = {"loss": "loss", f"eval_{metric}": f"dev {metric}"}
        self.figures.update({shown: f"{logs[name]:.4g}" for name, shown in names.items() if name in logs})
        line = ", ".join(f"{name} {figure}" for name, figure in self.figures.items())
        self.bar.set_postfix_str(line, refresh=False)
        if args.disable_tqdm and ("loss" if args.eval_strategy == "no" else "eval_loss") in logs:
            logger.info(f"Step {state.global_step} of {state.max_steps}: {line}")

    def close(self, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    on_train_end = close
