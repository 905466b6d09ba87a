"""`F.linear` for packed nodes, whose number changes with every batch.

On a CPU with AVX-512, oneDNN's products run up to twice as fast as the MKL ones that torch picks for float32. But
oneDNN compiles a kernel for every new shape, which takes longer than the product. So the rows are rounded up to one
of 16 sizes per doubling. `torch.backends.mkldnn.enabled = False` turns all this off.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .kernel_backend import is_static

_MIN_SIDE = 16
_MIN_MULTIPLICATIONS = 2**24  # Below this, oneDNN's cost for each call outweighs its speed.


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if type(weight) not in (Tensor, torch.nn.Parameter) or not _suits_onednn(inputs, weight.shape[0]):
        return F.linear(inputs, weight, bias)
    return _Linear.apply(autocast_input(inputs), autocast_input(weight), None if bias is None else autocast_input(bias))


def weight_gradient(grad: Tensor, inputs: Tensor) -> Tensor:
    """`grad.T @ inputs`."""
    if _suits_onednn(inputs, grad.shape[1]):
        return _product(_round_rows(grad).T, _round_rows(inputs).T)
    return grad.T @ inputs


def autocast_input(inputs: Tensor) -> Tensor:
    """Cast now what a matrix product would cast later, before it is copied several times over."""
    device = inputs.device.type
    is_on = device != "meta" and torch.is_autocast_enabled(device)
    return inputs.to(torch.get_autocast_dtype(device)) if is_on else inputs


def _suits_onednn(inputs: Tensor, outputs: int) -> bool:
    return (
        not torch.compiler.is_compiling()
        and inputs.numel() * outputs >= _MIN_MULTIPLICATIONS
        and not is_static(inputs.device)
        and inputs.ndim == 2
        and min(len(inputs), outputs) >= _MIN_SIDE
        and autocast_input(inputs[:0]).dtype in (torch.float32, torch.bfloat16)
        and bool(torch.backends.mkldnn.enabled)
        and _onednn_works()
    )


@cache
def _onednn_works() -> bool:
    """Its operator is private to torch, which may drop or change it. Products then go to `F.linear`."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    ones = torch.ones(2, 2, dtype=torch.float32, device="cpu")
    try:
        return bool((_product(ones, ones, ones[0]) == 3).all())
    except (AttributeError, RuntimeError, TypeError):
        return False


def _round_rows(matrix: Tensor) -> Tensor:
    step = max(4, 2 ** (len(matrix).bit_length() - 5))
    if not (missing := -len(matrix) % step):
        return matrix.contiguous()
    return torch.cat([matrix, matrix.new_zeros(missing, matrix.shape[1])])


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if inputs.dtype == torch.bfloat16:  # torch sends these to oneDNN itself.
        return F.linear(inputs, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        rounded = _round_rows(inputs)
        ctx.save_for_backward(rounded, weight)
        return _product(rounded, weight, bias).resize_(len(inputs), len(weight))  # Not a slice: callers add in place.

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), rounded = ctx.saved_tensors, _round_rows(grad)
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            _product(rounded, weight.T)[: len(grad)] if for_inputs else None,
            _product(rounded.T, inputs.T) if for_weight else None,
            grad.sum(0) if for_bias else None,
        )
