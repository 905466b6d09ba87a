"""`F.linear` for packed nodes, whose number changes with every batch.

On a CPU with AVX-512, oneDNN's products run up to twice as fast as the MKL ones that torch picks for float32. But
oneDNN compiles a kernel for every new shape, which takes longer than the product. So the rows are rounded up to one
of 16 sizes per doubling. `torch.backends.mkldnn.enabled = False` turns all this off.
"""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_MIN_ROWS = 16


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    inputs = autocast_input(inputs)
    is_plain = type(weight) in (Tensor, torch.nn.Parameter)
    if not (is_plain and weight.shape[0] >= _MIN_ROWS and _suits_onednn(inputs)):
        return F.linear(inputs, weight, bias)
    return _Linear.apply(inputs, autocast_input(weight), None if bias is None else autocast_input(bias))


def weight_gradient(grad: Tensor, inputs: Tensor) -> Tensor:
    """`grad.T @ inputs`."""
    return _product(_round_rows(grad).T, _round_rows(inputs).T) if _suits_onednn(inputs) else grad.T @ inputs


def autocast_input(inputs: Tensor) -> Tensor:
    """Cast now what a matrix product would cast later, before it is copied several times over."""
    device = inputs.device.type
    return inputs.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else inputs


def _suits_onednn(inputs: Tensor) -> bool:
    return (
        _HAS_ONEDNN
        and inputs.is_cpu
        and inputs.ndim == 2
        and len(inputs) >= _MIN_ROWS
        and inputs.dtype in (torch.float32, torch.bfloat16)
        and bool(torch.backends.mkldnn.enabled)
        and not torch.compiler.is_compiling()
    )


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
