"""The scan on a GPU: one program walks one row, for one block of channels."""

from typing import Any

import torch
from torch import Tensor

try:  # Outside a `try`, transformers would demand Triton of everyone who loads a checkpoint.
    import triton
    import triton.language as tl
except ImportError as error:
    raise ImportError("The triton backend needs Triton: run `pip install triton`.") from error

_BLOCK = 128


def scan_triton(values: Tensor, gates: Tensor, parents: Tensor, reverse: bool) -> Tensor:
    if not (values.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(
            f"The triton backend takes CUDA tensors, and these are on {values.device}. Leave backend=None."
        )
    states = values.clone()
    batch, nodes, channels = states.shape
    grid: Any = (batch, triton.cdiv(channels, _BLOCK))
    if states.numel():
        with torch.cuda.device_of(states):
            _scan_in_place[grid](states, gates, parents, nodes, channels, REVERSE=reverse, BLOCK=_BLOCK, num_warps=1)
    return states


@triton.jit(do_not_specialize=["nodes"])
def _scan_in_place(states, gates, parents, nodes, channels, REVERSE: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    first = tl.program_id(0).to(tl.int64) * nodes
    channel = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    for step in range(nodes):
        child = nodes - 1 - step if REVERSE else step
        parent = tl.load(parents + first + child) - 1
        mask = channel < tl.where((child < parent) & (parent < nodes), channels, 0)
        at_child = (first + child) * channels + channel
        at_parent = (first + parent) * channels + channel
        source = states + (at_parent if REVERSE else at_child)
        target = states + (at_child if REVERSE else at_parent)
        carried = tl.load(gates + at_child, mask=mask) * tl.load(source, mask=mask)
        tl.store(target, tl.load(target, mask=mask) + carried, mask=mask)
        tl.debug_barrier()  # The next step may read what this one wrote.
