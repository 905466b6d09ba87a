"""Fitting `TrainingArguments` to the machine, and to models whose step takes a millisecond or two."""

from __future__ import annotations

import logging
from collections.abc import Collection
from typing import Any

import torch
from transformers import TrainingArguments
from transformers.trainer_utils import HubStrategy

logger = logging.getLogger(__name__)

_BF16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16", "bf16")  # The last is Arm's.


def device_flags(given: Collection[str]) -> dict[str, Any]:
    """A run's defaults for its device. `given` has the names of the flags that the user set."""
    a_day = 24 * 3600  # The other processes wait while the first one parses the data, or asks a teacher.
    return {"use_cpu": "use_cpu" not in given and _prefers_cpu(), "ddp_timeout": a_day}


def _prefers_cpu() -> bool:
    """Whether a run that names no device takes the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator and accelerator.type == "mps":
        logger.info("Training on the CPU, since a Mac's GPU is untested. To try it, pass --use_cpu false.")
        return True
    return accelerator is None


def adapt(arguments: TrainingArguments) -> None:
    """Change, in place, the stock behaviour that would slow these models down or change their results."""
    accelerator = arguments.accelerator_config
    arguments.logging_nan_inf_filter = False  # The filter reads the loss on the host at every step.
    accelerator.non_blocking = arguments.dataloader_pin_memory and arguments.device.type == "cuda"
    if accelerator.dispatch_batches is None:  # Dispatching a stream needs batches of one width.
        accelerator.dispatch_batches = False
    arguments.hub_strategy = HubStrategy.END  # Unfinished checkpoints hold local paths and the token.
    if arguments.n_gpu > 1:  # `DataParallel` would multiply the batch, and copy the model at every step.
        logger.warning(f"Using one of {arguments.n_gpu} GPUs. To use them all, start with `accelerate launch`.")
        arguments._n_gpu = 1
    on_cpu = arguments.device.type == "cpu"
    if arguments.bf16 and on_cpu and not any(map(torch.cpu.get_capabilities().get, _BF16_INSTRUCTIONS)):
        logger.warning("This processor has no bf16 instructions, so --bf16 is several times slower. Leave it out.")
