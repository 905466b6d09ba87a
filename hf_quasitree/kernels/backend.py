"""Which backend computes on a device.

`numba` drops a batch's padding and checks its values, which suits a CPU. `torch` and `triton` are static: their shapes
follow from the batch's shape alone and they read no value on the host, so a GPU never waits and a model compiles.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, cast, get_args

import torch

Backend = Literal["torch", "numba", "triton"]


def backend_for(device: torch.device) -> Backend:
    """What HF_QUASITREE_BACKEND names, or else numba on a CPU, triton on CUDA and torch anywhere else."""
    name = os.environ.get("HF_QUASITREE_BACKEND") or "auto"
    if name == "auto":
        name = {"cpu": "numba", "cuda": "triton"}.get(device.type, "torch")
    elif name not in get_args(Backend):
        raise ValueError(f"HF_QUASITREE_BACKEND is {name!r}; it must be auto, torch, numba or triton.")
    if name == "numba" and device.type != "cpu":
        raise ValueError(f"HF_QUASITREE_BACKEND is numba, which computes on a CPU, but the model is on {device}.")
    if torch.compiler.is_compiling() and (name == "numba" or torch.compiler.is_exporting()):
        return "torch"  # A graph cannot hold shapes that depend on values, nor an exported one our own operators.
    return cast("Backend", name)


def is_static(device: torch.device) -> bool:
    """Whether code for this device must keep its shapes fixed and read no value on the host."""
    return backend_for(device) != "numba"


def require(holds: torch.Tensor, problem: str, in_detail: Callable[[], str] | None = None) -> None:
    """Raise ValueError unless all of `holds` is true. A static backend leaves that to the device, which stops later.

    MPS and ONNX have no such assertion, so there nothing is checked. `in_detail` words the problem with the values,
    where they can be read.
    """
    if not is_static(holds.device):
        if not holds.all():
            raise ValueError(in_detail() if in_detail else problem)
    elif holds.device.type != "mps" and not torch.compiler.is_exporting():
        torch._assert_async(holds.all(), problem)


def autocast_input(inputs: torch.Tensor) -> torch.Tensor:
    """Cast now what a matrix product would cast later, before it is copied several times over."""
    return inputs.to(torch.get_autocast_dtype(inputs.device.type)) if _autocasts(inputs.device) else inputs


def without_autocast(device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, enabled=False) if _autocasts(device) else nullcontext()


def _autocasts(device: torch.device) -> bool:
    return device.type != "meta" and torch.is_autocast_enabled(device.type)


def full_precision(tensor: torch.Tensor) -> torch.Tensor:
    """Half precision widened to float32, for sums and losses."""
    return tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()
